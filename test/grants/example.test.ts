import { resolve } from 'node:path';
import t from 'tap';
import { spawnScript } from '../support/process.ts';

const { lines, closed } = spawnScript(t, resolve('examples/code-review/main.ts'), [], { PATH: process.env.PATH });
const [code] = await closed;
const output = lines.join('\n');

t.equal(code, 0, 'the example runs', { output });
t.same(
  lines.filter((line) => /DENIED|failed|open_pull_request/.test(line)).map((line) => line.trim()),
  [
    'run_tests worktree: allowed, and failed',
    'edit_file checkout/total.mjs: DENIED resource_not_granted',
    'edit_file worktree/../checkout/total.mjs: DENIED unsafe_resource',
    'open_pull_request remote.git#fix/total: DENIED not_approved',
    'edit_file worktree/total.mjs: DENIED wrong_phase',
    'open_pull_request remote.git#fix/total: allowed',
    'open_pull_request remote.git#fix/total: DENIED used_up',
  ],
);
const shares = [...output.matchAll(/read (\d+) of (\d+)/g)].map(([, read, all]) => Number(read) / Number(all) > 0.9);
t.same(shares, [false, true, true, true], 'the cache is warm at the start of each later phase');
t.match(output, 'The pull request holds: Add the prices in total\nThe checkout is untouched.');
