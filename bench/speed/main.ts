import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { Command, type Option } from 'commander';
import { startRedis } from '../../test/support/redis.ts';
import { listOption, positive, wholeFrom } from '../options.ts';
import { withOwner } from '../owner.ts';
import { type Contender, startFloor, startPortkey, startToolpin } from './contenders.ts';
import { type FormatName, FORMATS } from './formats.ts';
import { cpuPerRequest, drive, type Load, median } from './load.ts';
import { chart, type Row, table } from './print.ts';
import { startProvider } from './provider.ts';
import { makeTraffic, type Pattern, PATTERNS, type SizeName, SIZES } from './traffic.ts';

const CONNECTIONS = 16;
/** V8 goes on compiling for several thousand requests, which on large bodies takes more than a few seconds. */
const WARM_UP_REQUESTS = 10_000;

interface Options {
  api: FormatName[];
  size: SizeName[];
  pattern: Pattern[];
  with: string[];
  warmUp: number;
  seconds: number;
  rounds: number;
  scale: number;
  seed: number;
  paced?: boolean;
  chart?: string;
  profile?: string;
  against?: string;
}

const among = (flag: string, names: readonly string[], usual: readonly string[]): Option =>
  listOption(`${flag} <a,b>`, names).default(usual, usual.join());

const options = new Command('npm run bench --')
  .description("Measure toolpin's CPU per request beside other proxies, in front of a stub.")
  .addOption(among('--api', Object.keys(FORMATS), ['chat']))
  .addOption(listOption('--size <a,b>', Object.keys(SIZES)))
  .addOption(among('--pattern', PATTERNS, ['repeat', 'growing']))
  .addOption(among('--with', ['floor', 'portkey', 'redis', 'warm', 'none'], ['floor', 'portkey']))
  .option(
    '--warm-up <seconds>',
    `the longest that a proxy gets for its first ${WARM_UP_REQUESTS} requests`,
    positive,
    30,
  )
  .option('--seconds <n>', 'the length of a round', positive, 2)
  .option('--rounds <n>', 'interleaved rounds, of which the median counts', wholeFrom(1), 3)
  .option('--scale <factor>', 'multiplies the size of a request', positive, 1)
  .option('--seed <n>', 'picks the tools and the words', wholeFrom(1), 1)
  .option('--paced', 'send each event in a packet of its own')
  .option('--chart <file>', 'draw the first API as SVG')
  .option('--profile <folder>', "write toolpin's CPU profiles")
  .option('--against <file>', "also time another build's dist/cli/main.js")
  .parse()
  .opts<Options>();

const provider = await startProvider(options.paced === true);

/** Nine turns in ten drop a tool, and the last may pass the cap. A WebSocket's events name no plan. */
function checkPlans(row: string, plan: string, plans: ReadonlyMap<string, number>): void {
  const all = [...plans.values()].reduce((sum, count) => sum + count);
  if (plans.has('-') || (plans.get(plan) ?? 0) >= 0.75 * all) return;
  throw new Error(`${row} is to time ${plan} requests, but its plans were ${JSON.stringify([...plans])}`);
}

/** Fresh processes for each row, so that no row gains from the warm-up of another or pays for its garbage. */
function measure(api: FormatName, size: SizeName, pattern: Pattern): Promise<Row> {
  return withOwner(async (owner) => {
    const format = FORMATS[api];
    const stream = 'events' in SIZES[size];
    const traffic = makeTraffic(format, SIZES[size], pattern, options.scale, options.seed);
    const load: Load = { format, traffic, stream, connections: CONNECTIONS, seconds: options.seconds };
    provider.answerWith(format, traffic.answer, stream);

    const env = format.env?.(provider.url) ?? {};
    const profiling = options.profile
      ? ['--cpu-prof', '--cpu-prof-interval=200', `--cpu-prof-dir=${options.profile}`]
      : [];
    const toolpin = await startToolpin(owner, provider.url, env, profiling);
    const contenders = new Map<keyof Row['micros'], Contender>([['toolpin', toolpin]]);
    if (options.with.includes('floor') && !format.socket)
      contenders.set('floor', await startFloor(owner, provider.url));
    if (options.with.includes('portkey') && format.portkey)
      contenders.set('portkey', await startPortkey(owner, provider.url));
    if (options.with.includes('redis')) {
      contenders.set(
        'redis',
        await startToolpin(owner, provider.url, { ...env, TOOLPIN_STORE: (await startRedis(owner)).url }),
      );
    }
    if (options.with.includes('warm'))
      contenders.set('warm', await startToolpin(owner, provider.url, { ...env, TOOLPIN_KEEP_WARM: 'on' }));
    if (options.against) contenders.set('other', await startToolpin(owner, provider.url, env, [], options.against));

    for (const contender of contenders.values())
      await drive(contender, { ...load, seconds: options.warmUp, requests: WARM_UP_REQUESTS });
    const rounds = new Map([...contenders.keys()].map((name) => [name, [] as number[]]));
    let plans = new Map<string, number>();
    for (let round = 0; round < options.rounds; round++) {
      for (const [name, contender] of contenders) {
        const { micros, run } = await cpuPerRequest(contender, load);
        rounds.get(name)!.push(micros);
        if (name === 'toolpin') plans = run.plans;
      }
    }

    const alone = { ...load, connections: 1, seconds: load.seconds / 2 };
    const direct = await drive({ url: provider.url, prefix: () => '', headers: () => ({}) }, alone);
    const addedMs = median((await drive(toolpin, alone)).latenciesMs) - median(direct.latenciesMs);
    const micros = Object.fromEntries([...rounds].map(([name, values]) => [name, median(values)])) as Row['micros'];
    const plan = pattern === 'growing' ? format.repair : 'untouched';
    checkPlans(`${api} ${pattern} ${size}`, plan, plans);
    return { api, size, pattern, bytes: traffic.conversations[0]![0]!.body.length, plan, micros, addedMs };
  });
}

const rows: Row[] = [];
for (const api of options.api) {
  for (const pattern of options.pattern) {
    for (const size of options.size) {
      const row = await measure(api, size, pattern);
      rows.push(row);
      console.error(`${api} ${pattern} ${size}: ${JSON.stringify(row.micros)}, ${row.addedMs.toFixed(2)} ms added`);
    }
  }
}
provider.close();

console.log(
  `\nCPU per request in microseconds, at ${CONNECTIONS} connections: medians of ${options.rounds} interleaved rounds.`,
);
console.log(`Node ${process.versions.node}, ${cpus().length} cores of ${cpus()[0]?.model}.\n`);
console.log(table(rows));
if (options.chart) writeFileSync(options.chart, chart(rows.filter(({ api }) => api === rows[0]!.api)));
