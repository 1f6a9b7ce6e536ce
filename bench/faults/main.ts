import { Command } from 'commander';
import { redisProgram } from '../../test/support/redis.ts';
import { positive, wholeFrom } from '../options.ts';
import { runFaults } from './run.ts';

const command = new Command('npm run faults --')
  .description('Break what is around three replicas, and check that no request is lost, repeated or miscounted.')
  .option('--seed <n>', 'picks the requests and the faults', wholeFrom(1), 1)
  .option('--callers <n>', 'callers at once', wholeFrom(1), 16)
  .option('--seconds <n>', 'the length of each phase', positive, 3)
  .option('--laps <n>', 'rounds of the faults, with a look at each replica after each', wholeFrom(1), 3)
  .parse();
const { seed, callers, seconds, laps } = command.opts<Record<'seed' | 'callers' | 'seconds' | 'laps', number>>();
if (redisProgram.skip) command.error('This needs Redis or Valkey on PATH.');

const { phases, tokens, rests, problems, hasSmallDisk } = await runFaults({
  seed,
  callers,
  phaseMs: seconds * 1000,
  laps,
  restarts: 3,
});
console.table(phases);
console.table(tokens);
console.log('Each replica at rest: before the laps, and after each.');
console.table(
  rests.map((replicas) => ({
    'requests in memory': replicas.map(({ requests }) => requests).join(' '),
    'buffered bytes': replicas.map(({ buffered }) => buffered).join(' '),
    descriptors: replicas.map(({ descriptors }) => descriptors).join(' '),
    'heap MB': replicas.map(({ heap }) => (heap / 2 ** 20).toFixed(1)).join(' '),
  })),
);
if (!hasSmallDisk) console.log('The disk did not fill: this user cannot mount a tmpfs.');
for (const problem of problems.slice(0, 20)) console.log(problem);
console.log(`${problems.length} problems.`);
process.exitCode = problems.length > 0 ? 1 : 0;
