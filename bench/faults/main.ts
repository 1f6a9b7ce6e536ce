// npm run faults -- [--seed N] [--callers N] [--seconds N] [--laps N]
import { parseArgs } from 'node:util';
import { redisProgram } from '../../test/support/redis.ts';
import { runFaults } from './run.ts';

const number = (fallback: number) => ({ type: 'string', default: String(fallback) }) as const;
const { values } = parseArgs({
  options: { seed: number(1), callers: number(16), seconds: number(3), laps: number(3) },
});
const [seed, callers, seconds, laps] = [values.seed, values.callers, values.seconds, values.laps].map(Number);
if (redisProgram.skip || ![seed, callers, seconds, laps].every((value) => value > 0)) {
  console.error(
    'Usage: npm run faults -- [--seed N] [--callers N] [--seconds N] [--laps N], with Redis or Valkey on PATH',
  );
  process.exit(2);
}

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
