import { Argument, Command } from 'commander';
import { positive, wholeFrom } from '../options.ts';
import { fuzzRequests } from './requests.ts';
import { fuzzScanner } from './scanner.ts';
import { fuzzStreams, STREAM_CASES } from './streams.ts';

const FUZZERS = {
  scanner: () => fuzzScanner(seed, 200_000 * scale),
  requests: () => fuzzRequests(seed, 20_000 * scale),
  streams: () => fuzzStreams(seed, 2 * STREAM_CASES * scale),
};
const command = new Command('npm run fuzz --')
  .description('Split and break bodies and streams, and stop at the first failure.')
  .addArgument(new Argument('[fuzzers...]', 'all, if none is named').choices(Object.keys(FUZZERS)))
  .option('--seed <n>', 'picks the cases', wholeFrom(0), 1)
  .option('--scale <factor>', 'multiplies the number of cases', positive, 1)
  .parse();
const { seed, scale } = command.opts<Record<'seed' | 'scale', number>>();

for (const [name, fuzz] of Object.entries(FUZZERS)) {
  if (command.args.length > 0 && !command.args.includes(name)) continue;
  const started = performance.now();
  const { counts } = await fuzz();
  console.log(`${name}: no failure with seed ${seed}, in ${Math.round((performance.now() - started) / 1000)} s`);
  console.table(counts);
}
