import { basename, dirname } from 'node:path';
import t from 'tap';
import { findProgram, startProgram } from '../support/programs.ts';

const node = process.execPath;

t.test('finds a program by its variable or on PATH', async (t) => {
  t.same(findProgram('absent', 'SERVER', { SERVER: node }), { path: node, skip: false });
  t.same(findProgram(['absent', basename(node)], 'SERVER', { PATH: dirname(node) }), { path: node, skip: false });
  t.throws(() => findProgram('absent', 'SERVER', { SERVER: dirname(node) }), /SERVER is .* not a program/);
});

t.test('a missing program skips loudly, and fails when CI is set', async (t) => {
  const printed = t.capture(console, 'error');
  t.match(findProgram('absent', 'SERVER', {}).skip, /absent is not on PATH/);
  t.match(printed.args(), [[/^SKIPPED: absent/]]);
  t.throws(() => findProgram('absent', 'SERVER', { CI: '1' }), /may not be skipped/);
});

t.test('starts a server and stops it', async (t) => {
  const serve = (port) =>
    `http.createServer((_, r) => r.end('up')).listen(${port}, '127.0.0.1', () => console.log('on'))`;
  const { url, pid, stop } = await startProgram(t, node, { args: (port) => ['-e', serve(port)], ready: /on/ });
  t.equal(await (await fetch(url)).text(), 'up');
  await stop();
  t.throws(() => process.kill(pid, 0), { code: 'ESRCH' });
});

t.test('a server that dies at its start is reported', async (t) => {
  await t.rejects(startProgram(t, node, { args: () => ['-e', 'process.exit(3)'], ready: /on/ }), /did not start \(3\)/);
});
