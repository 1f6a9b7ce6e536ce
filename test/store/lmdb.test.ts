import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { DAY } from '../../src/clock.ts';
import { LmdbBackend } from '../../src/store/lmdb.ts';
import { spawnScript, spawnToolpin, tempFolder, until } from '../support/process.ts';
import { startUpstream } from '../support/upstream.ts';
import { storeContract } from './contract.ts';
import { openAt } from './setup.ts';

const INCREMENTER = fileURLToPath(new URL('incrementer.ts', import.meta.url));

const contents = (folder) => fs.readdirSync(folder).map((name) => [name, fs.readFileSync(join(folder, name), 'hex')]);

async function usedFolder(t) {
  const folder = join(tempFolder(t), 'my.state');
  const { store } = await openAt(t, folder);
  await store.set('scope/s', 'k', 'the value', DAY);
  await store.set('grants', 'k', 'spent', DAY);
  await store.close();
  return folder;
}

storeContract(t, (t, limits) => openAt(t, tempFolder(t), limits));

t.test('only the owner can read it', async (t) => {
  const folder = await usedFolder(t);
  await openAt(t, folder);
  t.equal(fs.statSync(folder).mode & 0o777, 0o700);
  for (const name of fs.readdirSync(folder)) t.equal(fs.statSync(join(folder, name)).mode & 0o777, 0o600, name);
});

t.test('a newer format is refused untouched, and so is a file in place of a folder', async (t) => {
  const folder = await usedFolder(t);
  fs.writeFileSync(join(folder, 'toolpin-format'), '2\n');
  const before = contents(folder);
  await t.rejects(openAt(t, folder), { name: 'ConfigError', message: /in format 2 and this toolpin reads format 1/ });
  await t.rejects(openAt(t, join(folder, 'kept.mdb')), { name: 'ConfigError', message: /cannot keep state in/ });
  t.strictSame(contents(folder), before);
});

t.test('the sweeper deletes what has expired', async (t) => {
  const folder = await usedFolder(t);
  const { store, advance } = await openAt(t, folder);
  await store.set('grants', 'live', 'v', 3 * DAY);
  advance(2 * DAY);
  await store.sweeper.catchUp();
  await store.close();
  const backend = new LmdbBackend(folder);
  await backend.probe();
  const names: string[] = [];
  for await (const page of backend.scan('')) names.push(...page.map(({ name }) => name));
  await backend.close();
  t.strictSame(names, ['grants:live']);
});

t.test('a record past a limit is refused, and the store stays up', async (t) => {
  const { store } = await openAt(t, tempFolder(t));
  await store.set('s', '€'.repeat(598), 'v', DAY);
  await t.rejects(store.set('s', 'k'.repeat(599), 'v', DAY), /over the store's limit/);
  await t.rejects(store.set('s', 'k', 'v'.repeat(2 ** 23 + 1), DAY), /over the store's limit/);
  await t.rejects(store.set('s', 'k', 'v', NaN), /lifetime/);
  t.ok(store.health.up);
});

for (const [damage, inflict] of Object.entries({
  'a corrupt record': (file) =>
    fs.writeFileSync(file, fs.readFileSync(file, 'latin1').replace('the value', 'the vXlue'), 'latin1'),
  'a file of something else': (file) => fs.writeFileSync(file, 'junk'.repeat(5000)),
  'a power cut': (file) => {
    const mark = join(file, '../toolpin-writer-old');
    fs.writeFileSync(mark, '');
    fs.utimesSync(mark, 0, 0);
  },
})) {
  t.test(`${damage} costs a scope's record and nothing else`, async (t) => {
    const folder = await usedFolder(t);
    inflict(join(folder, 'scopes.mdb'));
    const { store } = await openAt(t, folder);
    t.strictSame(await store.get('scope/s', ['k']), [undefined]);
    t.ok(await store.swap('scope/s', 'k', undefined, 'new', DAY));
    t.strictSame(await store.get('scope/s', ['k']), ['new']);
    t.strictSame(await store.get('grants', ['k']), ['spent']);
  });
}

/** Both meta pages stay whole, so the file still opens. */
const cutShort = (file) => fs.truncateSync(file, 8192);

t.test('damaged pages that kill the process cost one restart', async (t) => {
  const folder = await usedFolder(t);
  const upstream = await startUpstream();
  t.teardown(() => upstream.close());
  const start = () => spawnToolpin(t, `${upstream.url}/v1`, { TOOLPIN_STORE: folder });
  const ask = ({ url }) => fetch(`${url}/v1/responses`, { method: 'POST', body: '{"model":"m","input":"Hi"}' });
  cutShort(join(folder, 'scopes.mdb'));
  const first = await start();
  ask(first).catch(() => undefined);
  t.same(await first.closed, [null, 'SIGBUS'], 'it does not hang');

  upstream.next((response) => response.end('{}'));
  t.equal((await ask(await start())).status, 200);
  t.strictSame(await (await openAt(t, folder)).store.get('grants', ['k']), ['spent']);
});

t.test('damaged pages that only fail reads are found at the next start', async (t) => {
  const folder = await usedFolder(t);
  const file = join(folder, 'scopes.mdb');
  fs.writeFileSync(file, fs.readFileSync(file).fill(0, 8192));
  const first = await openAt(t, folder);
  await t.rejects(first.store.get('scope/s', ['k']));
  await until(() => first.store.health.up);
  await first.store.close();
  t.strictSame(await (await openAt(t, folder)).store.get('scope/s', ['k']), [undefined]);
});

t.test('damaged grants are left for the operator, and scopes go on', async (t) => {
  const folder = await usedFolder(t);
  cutShort(join(folder, 'kept.mdb'));
  fs.writeFileSync(join(folder, 'toolpin-writer-crashed'), '');
  const { store, logs } = await openAt(t, folder);
  t.match(logs, [/kept.mdb is damaged: move it away/]);
  await t.rejects(store.get('grants', ['k']));
  t.strictSame(await store.get('scope/s', ['k']), ['the value']);
  fs.renameSync(join(folder, 'kept.mdb'), join(folder, 'old'));
  await until(() => store.health.up);
  t.strictSame(await store.get('grants', ['k']), [undefined]);
});

t.test('swaps are atomic across processes, and survive kill -9', async (t) => {
  const folder = tempFolder(t);
  const { store } = await openAt(t, folder);
  const racers = [1, 2].map(() => spawnScript(t, INCREMENTER, [folder, 'scope/s', '1000']));
  const victim = spawnScript(t, INCREMENTER, [folder, 'grants', 'Infinity']);
  await until(() => [...racers, victim].every(({ lines }) => lines.length > 0));
  for (const { child } of [...racers, victim]) child.stdin.end();
  await Promise.all(racers.map(({ closed }) => closed));
  t.strictSame(await store.get('scope/s', ['n']), ['2000']);

  await until(() => victim.lines.length > 5);
  await victim.kill();
  const [count] = await store.get('grants', ['n']);
  t.ok(Number(count) >= Number(victim.lines.at(-1)));
  // A commit that the kill cut short shows only once the next writer has taken over the lock.
  const swapFrom = (expected: number) => store.swap('grants', 'n', String(expected), 'next', DAY);
  t.ok((await swapFrom(Number(count))) || (await swapFrom(Number(count) + 1)), 'its lock does not outlive it');
});

t.test('a full disk fails writes, not reads or the process, until there is room', async (t) => {
  const disk = tempFolder(t);
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'tmpfs', disk]).status !== 0) {
    return void t.pass('a full disk', { skip: 'this user cannot mount a tmpfs' });
  }
  t.teardown(() => void spawnSync('umount', ['-l', disk]));
  const { store, logs } = await openAt(t, join(disk, 'a'));
  await store.set('scope/s', 'k', 'v', DAY);
  t.throws(() => fs.writeFileSync(join(disk, 'filler'), Buffer.alloc(2 ** 22)), { code: 'ENOSPC' });

  const big = 'x'.repeat(100_000);
  for (const space of ['scope/s', 'scope/s', 'grants']) await t.rejects(store.set(space, 'big', big, DAY));
  t.strictSame(await store.get('scope/s', ['k', 'big']), ['v', undefined]);
  const late = await openAt(t, join(disk, 'b'));
  t.match([store.health, late.store.health], [{ up: false, errors: 3 }, { up: false }]);

  fs.rmSync(join(disk, 'filler'));
  await until(() => store.health.up && late.store.health.up);
  for (const each of [store, late.store]) await each.set('scope/s', 'big', big, DAY);
  t.match(logs, { length: 2, 0: /store is down/, 1: /store is back/ });
});
