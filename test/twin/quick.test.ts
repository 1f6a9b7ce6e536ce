import t from 'tap';
import { range } from '../../bench/twin/chances.ts';
import { generate, generateVarying } from '../../bench/twin/generate.ts';
import { type Settings, toolpinWith } from '../../bench/twin/proxy.ts';
import { run } from '../../bench/twin/run.ts';
import { traceOf } from '../../bench/twin/trace.ts';

// The limit of .taprc, for a run of this file alone.
t.setTimeout(180_000);

const SCENARIOS = 100;
/** A switch to `observe` under bound reasoning, on Claude and gpt-6.2, and a lent tool beside notes at the cap. */
const ONCE_FAILED = { 1171: 'messages', 1357: 'websocket', 1473: 'responses' };

async function play(t, seeds: number[], settings: Settings = {}, varying = false) {
  const draw = (seed: number) => (varying ? generateVarying : generate)(seed, ONCE_FAILED[seed] && [ONCE_FAILED[seed]]);
  const { seen, failures } = await run(seeds, toolpinWith(settings), undefined, draw);
  const flags = Object.entries(settings).map(([name, value]) => ` --set ${name}=${String(value)}`);
  for (const [kind, { shortest }] of failures) {
    t.fail(kind, {
      replay: `npm run twin -- --scenarios 1 --seed ${shortest.scenario.seed} --wire ${shortest.scenario.wire}${flags.join('')}${varying ? ' --varying' : ''}`,
      trace: traceOf(shortest),
    });
  }
  return seen;
}

const seedsFrom = (first: number, count: number) => range(count).map((index) => first + index);

await t.test('no generated app does worse through toolpin than direct', async (t) => {
  const seen = await play(t, seedsFrom(1, SCENARIOS));
  // A proxy that does nothing would pass the checks too.
  t.ok(seen.counts['turns that toolpin rewrote']! > 2 * SCENARIOS);
  t.ok(seen.counts['scenarios that cost over 1% less']! > SCENARIOS / 8);
  t.ok(seen.counts['turns that kept more reasoning than direct']! > 0);
});

for (const [what, seed, wire] of [
  ["whose toolless turn is lent tools, and with them Claude's instructions on their use", 8, 'mantle'],
  ['that stops a reply, and keeps its text without its thinking', 500, 'invoke'],
  ['that polls a background response before a slow store has its record', 284_354_937, 'responses'],
  ['that drops its tools after a compaction which has no record', 639_130_550, 'messages'],
  ['whose edits keep in-band definitions from being read', 805_081_256, 'messages'],
  ['that retries a withheld call with its whole history', 805_080_523, 'websocket'],
  ['that allows no call after a tool was defined in its history', 284_358_185, 'interactions'],
  ['whose model calls a lent tool after each pause', 964_147_963, 'responses'],
  ['whose own lists would have read the tools that they begin with', 805_081_406, 'vertex-claude'],
  ['whose superseded definitions reach the cap', 284_362_269, 'interactions-masks'],
] as const) {
  await t.test(`nor one ${what}`, async (t) => {
    const { failures } = await run([seed], toolpinWith({}), undefined, () => generate(seed, [wire]));
    t.same([...failures.keys()], []);
  });
}

for (const [what, seed] of [
  ['that respells its tools on a dead cache', 639_131_347],
  ['whose users each look like an agent, on a dead cache', 555_586_699],
  ['whose conversations branch on a dead cache', 700_005_217],
  ['that returns to no tools on gpt-6.2, many lists later', 406_810_914],
  ['that retries a withheld call with a history that leads to an earlier turn', 259_427_459],
  ['whose dropped tools are full of codes', 805_080_239],
  ['that is lent such tools from its earlier turns', 639_129_585],
  ['that forces a new tool on gpt-6.2', 555_584_954],
  ['that adds a tool over WebSocket, and then goes on by id', 805_081_206],
  ['that goes on by id from a response which an in-band removal would have been in', 45_328_884],
  ['that then declares the removed tool again', 45_331_352],
  ['that has only added tools under bound thinking, on a dead cache', 45_331_331],
] as const) {
  await t.test(`nor one ${what}`, async (t) => {
    const { failures, excepted } = await run([seed], toolpinWith({}));
    t.same([...failures.keys(), ...Object.keys(excepted.counts)], []);
  });
}

for (const [what, seed] of [
  ["whose own words take fewer tokens than toolpin's notes", 432_650_844],
  ['that changes its instructions over WebSocket, and then goes on by id', 432_650_861],
] as const) {
  await t.test(`nor one ${what}`, async (t) => {
    const settings = { keep_warm: true, stabilize_instructions: true, share_cache_key: true };
    const { failures, excepted } = await run([seed], toolpinWith(settings), undefined, generateVarying);
    t.same([...failures.keys(), ...Object.keys(excepted.counts)], []);
  });
}

await t.test('nor with keep-warm on, and its pings paid for', async (t) => {
  const seen = await play(t, seedsFrom(SCENARIOS + 1, 40), { keep_warm: true });
  t.ok(seen.counts.pings! > 20);
});

await t.test('nor one whose system prompt varies, with stable instructions on', async (t) => {
  const seen = await play(
    t,
    [...seedsFrom(1, 40), ...Object.keys(ONCE_FAILED).map(Number)],
    { stabilize_instructions: true },
    true,
  );
  t.ok(seen.counts['turns with instructions in a later message']! > 80);
});
