// npm run fuzz -- [--seed N] [--scale N] [scanner] [requests] [streams]
import { parseArgs } from 'node:util';
import { fuzzRequests } from './requests.ts';
import { fuzzScanner } from './scanner.ts';
import { fuzzStreams, STREAM_CASES } from './streams.ts';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seed: { type: 'string', default: '1' }, scale: { type: 'string', default: '1' } },
});
const [seed, scale] = [Number(values.seed), Number(values.scale)];
const FUZZERS = {
  scanner: () => fuzzScanner(seed, 200_000 * scale),
  requests: () => fuzzRequests(seed, 20_000 * scale),
  streams: () => fuzzStreams(seed, 2 * STREAM_CASES * scale),
};
if (!Number.isInteger(seed) || !(scale > 0) || positionals.some((name) => !Object.hasOwn(FUZZERS, name))) {
  console.error(`Usage: npm run fuzz -- [--seed N] [--scale N] [${Object.keys(FUZZERS).join('] [')}]`);
  process.exit(2);
}

for (const [name, fuzz] of Object.entries(FUZZERS)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  const started = performance.now();
  const { counts } = await fuzz();
  console.log(`${name}: no failure with seed ${seed}, in ${Math.round((performance.now() - started) / 1000)} s`);
  console.table(counts);
}
