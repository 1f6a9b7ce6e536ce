import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startRedis } from '../../test/support/redis.ts';
import { withOwner } from '../owner.ts';
import { type Contender, startFloor, startPortkey, startToolpin } from './contenders.ts';
import { type FormatName, FORMATS } from './formats.ts';
import { cpuPerRequest, drive, type Load, median } from './load.ts';
import { chart, type Row, table } from './print.ts';
import { startProvider } from './provider.ts';
import { makeTraffic, type Pattern, PATTERNS, type SizeName, SIZES } from './traffic.ts';

const USAGE = `npm run bench -- [--api ${Object.keys(FORMATS).join(',')}] [--size ${Object.keys(SIZES).join(',')}] [--pattern ${PATTERNS.join(',')}]
  [--with floor,portkey,redis,warm] [--seconds 2] [--rounds 3] [--scale 1] [--seed 1] [--paced] [--chart FILE.svg] [--profile FOLDER]
  [--against OTHER_BUILD/dist/cli/main.js]`;
const CONNECTIONS = 16;
const WARM_UP_SECONDS = 6;

const text = (value?: string) => ({ type: 'string', ...(value !== undefined && { default: value }) }) as const;
const { values: flags } = parseArgs({
  options: {
    api: text('chat'),
    size: text('S,M,L,T,A'),
    pattern: text('repeat,growing'),
    with: text('floor,portkey'),
    seconds: text('2'),
    rounds: text('3'),
    scale: text('1'),
    seed: text('1'),
    paced: { type: 'boolean', default: false },
    chart: text(),
    profile: text(),
    against: text(),
    help: { type: 'boolean' },
  },
});
if (flags.help) {
  console.log(USAGE);
  process.exit();
}

function chosen<Name extends string>(list: string | undefined, known: readonly Name[]): Name[] {
  const names = list ? list.split(',') : [];
  const unknown = names.find((name) => !known.includes(name as Name));
  if (unknown === undefined) return names as Name[];
  console.error(`"${unknown}" is none of ${known.join(', ')}\n${USAGE}`);
  return process.exit(2);
}

const others = chosen(flags.with, ['floor', 'portkey', 'redis', 'warm']);
const provider = await startProvider(flags.paced);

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
    const traffic = makeTraffic(format, SIZES[size], pattern, Number(flags.scale), Number(flags.seed));
    const load: Load = { format, traffic, stream, connections: CONNECTIONS, seconds: Number(flags.seconds) };
    provider.answerWith(format, traffic.answer, stream);

    const env = format.env?.(provider.url) ?? {};
    const profiling = flags.profile ? ['--cpu-prof', '--cpu-prof-interval=200', `--cpu-prof-dir=${flags.profile}`] : [];
    const toolpin = await startToolpin(owner, provider.url, env, profiling);
    const contenders = new Map<keyof Row['micros'], Contender>([['toolpin', toolpin]]);
    if (others.includes('floor') && !format.socket) contenders.set('floor', await startFloor(owner, provider.url));
    if (others.includes('portkey') && format.portkey)
      contenders.set('portkey', await startPortkey(owner, provider.url));
    if (others.includes('redis')) {
      contenders.set(
        'redis',
        await startToolpin(owner, provider.url, { ...env, TOOLPIN_STORE: (await startRedis(owner)).url }),
      );
    }
    if (others.includes('warm'))
      contenders.set('warm', await startToolpin(owner, provider.url, { ...env, TOOLPIN_KEEP_WARM: 'on' }));
    if (flags.against) contenders.set('other', await startToolpin(owner, provider.url, env, [], flags.against));

    for (const contender of contenders.values()) await drive(contender, { ...load, seconds: WARM_UP_SECONDS });
    const rounds = new Map([...contenders.keys()].map((name) => [name, [] as number[]]));
    let plans = new Map<string, number>();
    for (let round = 0; round < Number(flags.rounds); round++) {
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
for (const api of chosen(flags.api, Object.keys(FORMATS) as FormatName[])) {
  for (const pattern of chosen(flags.pattern, PATTERNS)) {
    for (const size of chosen(flags.size, Object.keys(SIZES) as SizeName[])) {
      const row = await measure(api, size, pattern);
      rows.push(row);
      console.error(`${api} ${pattern} ${size}: ${JSON.stringify(row.micros)}, ${row.addedMs.toFixed(2)} ms added`);
    }
  }
}
provider.close();

console.log(
  `\nCPU per request in microseconds, at ${CONNECTIONS} connections: medians of ${flags.rounds} interleaved rounds.`,
);
console.log(`Node ${process.versions.node}, ${cpus().length} cores of ${cpus()[0]?.model}.\n`);
console.log(table(rows));
if (flags.chart) writeFileSync(flags.chart, chart(rows.filter(({ api }) => api === rows[0]!.api)));
