import t from 'tap';
import { HOUR, MINUTE } from '../../src/base/clock.ts';
import { pingsSpared, ttlWithPings } from '../../src/cache/lifetimes.ts';
import { addEntries, costOf, findEntry, forecast, prefixKey } from '../../src/cache/model.ts';
import { learnScales, unsureScales } from '../../src/cache/scales.ts';

const TTL = 5 * MINUTE;
const SHAPE = {
  key: 1,
  tokens: 5000,
  uncachedTokens: 0,
  toolTokens: 2000,
  staticTokens: 3000,
  staticIdleMs: 0,
  historyTokens: 4200,
  historyIdleMs: MINUTE,
};
const ALL = { tools: true, staticPrefix: true, history: true };

for (const [name, shape, coverage, read, written] of [
  ['a grown prompt', {}, {}, 4200, 800],
  ['only the static prefix is marked', {}, { history: false }, 3000, 0],
  ['only the tools are', {}, { history: false, staticPrefix: false }, 2000, 0],
  ['nothing is', {}, { history: false, staticPrefix: false, tools: false }, 0, 0],
  ['a pause, while others keep the static prefix warm', { historyIdleMs: TTL }, {}, 3000, 2000],
  ['a pause of all', { historyIdleMs: TTL, staticIdleMs: TTL }, {}, 0, 5000],
  ['a turn that outruns the lookback', {}, { outruns: true }, 3000, 2000],
  ['a static prefix under the minimum length', { staticTokens: 900, historyIdleMs: Infinity }, {}, 0, 5000],
  ['a prompt under it', { tokens: 900, staticTokens: 500, historyTokens: 700 }, {}, 0, 0],
  ['a prompt that has shrunk', { tokens: 4000 }, {}, 4000, 0],
] as const) {
  t.same(forecast({ ...SHAPE, ...shape }, { ...ALL, ...coverage }, 1024, TTL), { read, written }, name);
}

t.equal(costOf(1000, { read: 600, written: 300 }, { input: 1, read: 0.1, write: 1.25, writeLong: 2 }), 535);

t.test('a prefix is named by its policy, model, instructions, settings and list', async (t) => {
  const context = { model: 'm', instructions: 'i', settings: { a: '1', b: '2' } };
  const others = [{ model: 'n' }, { instructions: 'j' }, { settings: { a: '1' } }].map((each) =>
    prefixKey('sent', { ...context, ...each }, 7),
  );
  const key = prefixKey('sent', context, 7);
  t.equal(new Set([key, prefixKey('direct', context, 7), prefixKey('sent', context, 99), ...others]).size, 6);
  t.equal(prefixKey('sent', { ...context, settings: { b: '2', a: '1' } }, 7), key);
});

t.test('entries are replaced by key, cut at an edit, and out of reach after 20 turns', async (t) => {
  const older = [
    [1, 900, 0, 20],
    [2, 800, 0, 19],
    [3, 700, 0, 1],
  ] as const;
  const entries = addEntries([[1, 1000, 5, 21]], older, 500);
  t.same(entries, [
    [1, 1000, 5, 21],
    [2, 500, 0, 19],
  ]);
  t.same(
    [39, 40].map((turn) => findEntry(entries, 2, turn)?.[1]),
    [500, undefined],
  );
});

for (const [longTtl, pings, reach, sparedAfter10] of [
  [false, 0, 5, 0],
  [false, 2, 14, 0],
  [false, 6, 32, 4],
  [true, 0, 60, 0],
  [true, 1, 114, 1],
] as const) {
  const lifetimes = { ttlMs: TTL, longTtlMs: HOUR };
  t.same(
    [ttlWithPings({ longTtl, pings }, lifetimes) / MINUTE, pingsSpared({ longTtl, pings }, lifetimes, 10 * MINUTE)],
    [reach, sparedAfter10],
  );
}

t.test('counts tell the scale of tools from that of text', async (t) => {
  let scales = unsureScales();
  const prompts = [
    [2000, 2000],
    [1000, 2000],
    [3000, 500],
  ];
  for (const [tools, text] of Array.from({ length: 5 }, () => prompts).flat()) {
    const counted = tools * 1.3 + text * 0.9;
    scales = learnScales(scales, { tools: tools * scales.tools, text: text * scales.text, history: 0, counted });
  }
  t.same(
    [scales.tools, scales.text].map((scale) => scale.toFixed(1)),
    ['1.3', '0.9'],
  );
});

t.test('long lists that differ in density leave the scale of a short text alone', async (t) => {
  let scales = unsureScales();
  for (const [tools, density] of [
    [2500, 0.9],
    [6000, 1.1],
    [9000, 1.15],
  ]) {
    const counted = tools * density + 1200;
    scales = learnScales(scales, { tools: tools * scales.tools, text: 1200 * scales.text, history: 0, counted });
  }
  t.ok(Math.abs(scales.text - 1) < 0.15, `the scale of text is ${scales.text}`);
});
