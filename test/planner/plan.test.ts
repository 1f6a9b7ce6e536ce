import t from 'tap';
import { WARMINGS } from '../../src/cache/lifetimes.ts';
import { NO_FACTS } from '../../src/domain/agent.ts';
import { choosePlan } from '../../src/planner/plan.ts';
import { type Case, inputOf, list, namesOf } from './input.ts';

const TENANT = { permissions: { sharing: true } };
const DROP = { before: 'abc', tools: 'ab' };
const CLAUDE = { model: 'claude-opus-5' };
const BOUND = { model: 'claude-opus-5-6' };
const capped = (maxLentTokens, maxLentTools = 64) => ({
  permissions: { sharing: true, maxLentTokens, maxLentTools },
  gains: { pin: 50_000 },
});
const OVER_BUDGET = { budget: { loss: 30_000, unexplained: 0, write: 10_000 } };
const SCOPE_OVER_BUDGET = { loss: { at: 0, writes: 3 } };
const ADD_BOUND = { before: 'ab', tools: 'abc', model: 'gpt-6.2-sol', prompt: { holdsReasoning: () => true } };

const ADDED = {
  list: list('ab'),
  changes: [{ at: 1, added: list('c').tools, returned: [], removed: [] }],
  tokens: 3020,
};

/** A conversation whose thinking is bound to `layout`, with its tools as they were and room to lend none. */
function boundTo(layout, tools: string, more: object, loss = 0): Case {
  const prompt = { holdsReasoning: () => true };
  const given = { before: tools, tools, ...BOUND, prompt, limits: { loss }, permissions: { maxLentTokens: 500 } };
  const { turn } = inputOf(given).previous!;
  const previous = { layout, owned: list('abc'), turn: { ...turn, tools: { ...turn.tools, bound: true } }, ...more };
  return { ...given, previous };
}

/** The repairs, the list that goes out, and the reason. */
const TOOLS: [string, Case, string][] = [
  ['a first request', { tools: 'ab' }, ' ab own-list'],
  ['the same tools', { before: 'ab', tools: 'ab' }, ' ab unchanged'],
  ['the same in another order', { before: 'ab', tools: 'ba' }, 'order ab unchanged'],
  ['a start in another order', { tools: 'ba', warm: 'ab' }, 'order ab known-order'],
  ['a tool is dropped', DROP, 'mask abc previous-turn'],
  ['a tool is added', { before: 'ab', tools: 'abc' }, 'in-band ab previous-turn'],
  ['on gpt-6.2, by an agent that may yet force it', { ...ADD_BOUND, stats: { habit: 'keeps' } }, ' abc own-list'],
  [
    'by one that has forced a tool',
    { ...ADD_BOUND, stats: { habit: 'keeps', requests: 99, forces: true } },
    ' abc own-list',
  ],
  ['by one that never has', { ...ADD_BOUND, stats: { habit: 'keeps', requests: 99 } }, 'in-band ab previous-turn'],
  ['on Claude a drop goes in-band', { ...DROP, ...CLAUDE }, 'in-band abc previous-turn'],
  ['the cache has expired', { ...DROP, idleMinutes: 31 }, ' ab not-cheaper'],
  ['reads are no cheaper', { ...DROP, rates: { read: 1, write: 1 } }, ' ab not-cheaper'],
  ['no proof that the tool is its own', { ...DROP, previous: { proven: false, owned: list('') } }, ' ab own-list'],
  ['a tool that is never lent', { ...DROP, permissions: { neverLend: (name) => name === 'c' } }, ' ab own-list'],
  ['over the cap', { ...DROP, permissions: { maxLentTokens: 900 } }, ' ab over-cap'],
  ['observe mode', { ...DROP, permissions: { mode: 'observe' } }, ' ab observe'],
  ['the holdout', { ...DROP, permissions: { holdout: true } }, ' ab holdout'],
  ['order mode', { ...DROP, permissions: { mode: 'order' } }, ' ab order-mode'],
  ['masks are suspended', { ...DROP, permissions: { suspended: new Set(['mask', 'in-band']) } }, ' ab suspended'],
  ['a retry after a withheld call', { ...DROP, permissions: { withheld: 1 } }, ' ab mask-ignored'],
  [
    'a choice of a tool that the app lacks',
    { ...DROP, prompt: { choice: { kind: 'named', names: ['c'] } } },
    ' ab undeclared-choice',
  ],
  ['the agent is over its budget', { ...DROP, stats: OVER_BUDGET }, ' ab not-paying'],
  ['its scope is over the budget', { ...DROP, scope: SCOPE_OVER_BUDGET }, ' ab not-paying'],
  [
    'its scope is, and the agent has saved as much',
    { ...DROP, scope: SCOPE_OVER_BUDGET, stats: { budget: { loss: -30_000, unexplained: 0, write: 10_000 } } },
    'mask abc previous-turn',
  ],
  ['the conversation is over its own', { ...DROP, limits: { departed: true, loss: 40_000 } }, ' ab not-paying'],
  ['a cold pin that has shown no gain', { tools: 'ab', pin: 'abcd', ...TENANT }, ' ab not-cheaper'],
  ['a cold pin that has', { tools: 'ab', pin: 'abcd', gains: { pin: 3000 }, ...TENANT }, 'mask abcd pin'],
  ['a pin over the cap loses its largest tool', { tools: 'ab', pin: 'abcXd', ...capped(5000) }, 'mask abcd pin'],
  ['but never one that the app declares', { tools: 'aX', pin: 'aXbYc', ...capped(5000) }, 'mask aXbc pin'],
  ['and no more than it must', { tools: 'a', pin: 'aXbYc', ...capped(8000) }, 'mask abYc pin'],
  ['a pin that only dense text puts over the cap', { tools: 'ab', pin: 'ab_c', ...capped(2500) }, 'mask abc pin'],
  ['a pin over the cap on tools', { tools: 'ab', pin: 'abcXd', ...capped(10_000, 2) }, 'mask abcd pin'],
  ['a pin far over the cap', { tools: 'ab', pin: 'abcdefghijklmn', ...capped(3000) }, ' ab over-cap'],
  ['a shortened pin that has shown no gain', { tools: 'ab', pin: 'abcXd', ...capped(5000), gains: {} }, ' ab over-cap'],
  ['a warm pin', { tools: 'ab', pin: 'abcd', warm: 'abcd', ...TENANT }, 'mask abcd pin'],
  ['a warm pin with no tenant', { tools: 'ab', pin: 'abcd', warm: 'abcd' }, ' ab no-tenant'],
  [
    'bound, and the app dropped its thinking for the change',
    { ...DROP, ...BOUND, prompt: { reasons: true } },
    ' ab bound-thinking',
  ],
  ['bound, with thinking off', { ...DROP, ...BOUND, prompt: { reasons: false } }, 'in-band abc previous-turn'],
  [
    'bound, and direct would be refused',
    { ...DROP, ...BOUND, idleMinutes: 90, prompt: { holdsReasoning: () => true } },
    'in-band abc previous-turn',
  ],
  ['bound to a layout that lends, and over budget', boundTo(ADDED, 'ab', {}, 99_000), ' ab not-paying'],
  ['bound to one that has only added', boundTo(ADDED, 'abc', {}, 99_000), 'in-band ab unchanged'],
  ['a layout that has passed the cap once', boundTo(ADDED, 'ab', {}), 'in-band ab unchanged'],
  ['one that comes back after a turn on another model', boundTo(ADDED, 'ab', { isRestored: true }), ' ab over-cap'],
];

for (const [name, given, expected] of TOOLS) {
  const { repairs, list: sent, reason } = choosePlan(inputOf(given));
  t.equal(`${repairs.join()} ${namesOf(sent.tools)} ${reason}`, expected, name);
}

t.test(
  'where a returning tool is defined anew, a masked conversation whose tools keep changing stays masked',
  async (t) => {
    const repairsAfter = (churn: number) => {
      const given = { before: 'abc', tools: 'ad', gains: { kept: 20_000 }, prompt: { forgetsRemovedTools: true } };
      const input: any = inputOf({ ...given, previous: { declared: list('ab') } });
      input.model = { ...input.model, capabilities: { ...input.model.capabilities, inBand: 'full' } };
      input.previous.turn.tools.churn = churn;
      return choosePlan(input).repairs;
    };
    t.same([repairsAfter(1), repairsAfter(2)], [['in-band'], ['mask']]);
  },
);

const UNMARKED = { coverage: { tools: false, staticPrefix: false, history: false } };
const PAYS = { staticBreakpoint: 1, historyBreakpoint: 1 };
const START = { tools: 'ab', ...CLAUDE };
const TURN = { ...START, before: 'ab' };

for (const [name, given, expected] of [
  ['none has paid yet', { ...START, prompt: UNMARKED }, [false, false, undefined]],
  ['both have', { ...START, prompt: UNMARKED, gains: PAYS }, [true, true, undefined]],
  [
    'room for one',
    { ...START, gains: PAYS, prompt: { ...UNMARKED, markable: { staticPrefix: true, history: true, room: 1 } } },
    [false, true, undefined],
  ],
  ['over the budget', { ...START, prompt: UNMARKED, gains: PAYS, stats: OVER_BUDGET }, [false, false, undefined]],
  ['a turn outruns the lookback', { ...TURN, prompt: { outruns: () => true } }, [false, false, 1]],
] as [string, Case, unknown[]][]) {
  const { staticPrefix, history, bridge } = choosePlan(inputOf(given)).breakpoints;
  t.same([staticPrefix, history, bridge], expected, `breakpoints: ${name}`);
}

/** Evidence of so many requests, on which these choices, such as `long 2`, would have saved these amounts. */
function pauses(amounts: Record<string, number>, requests = 100) {
  const gains = WARMINGS.map(
    ({ longTtl, pings }) => amounts[`${longTtl ? 'long' : 'short'} ${pings}`] ?? (pings > 0 ? -1e6 : 0),
  );
  return { pauses: { at: 0, requests, tokens: requests * 8000, gains } };
}
const own = (amounts) => ({ facts: { ...NO_FACTS, ...pauses(amounts) } });
const TAKES = { prompt: { takesLongTtl: true, takesPing: true } };
const WARM = { permissions: { keepWarm: true } };
const LONG_PAYS = { ...TAKES, stats: own({ 'long 0': 5000, 'short 3': 4000, 'long 1': 6000 }) };
const WAS_LONG = { sent: { warming: { longTtl: true, pings: 0 } } };

for (const [name, given, longTtl, pings] of [
  ['no pause seen', { ...START, ...TAKES }, false, 0],
  ['no pause seen, with keep-warm', { ...START, ...TAKES, ...WARM }, false, 2],
  ['the same with cheaper reads', { ...START, ...TAKES, ...WARM, rates: { read: 0.05 } }, false, 6],
  ['pings that would have lost', { ...START, ...TAKES, ...WARM, stats: own({}) }, false, 0],
  ['the hour would have paid', { ...START, ...LONG_PAYS }, true, 0],
  ['the hour and a ping would have paid more', { ...START, ...LONG_PAYS, ...WARM }, true, 1],
  ['a warm history of five minutes is pinged instead', { ...TURN, ...LONG_PAYS, ...WARM }, false, 3],
  ['an expired one is written for the hour', { ...TURN, ...LONG_PAYS, idleMinutes: 6 }, true, 0],
  ['a history of an hour stays so', { ...TURN, ...TAKES, ...WAS_LONG, idleMinutes: 30 }, true, 0],
  ['until it is written anew', { ...TURN, ...TAKES, ...WAS_LONG, idleMinutes: 61 }, false, 0],
  ['or it has lost too much', { ...TURN, ...TAKES, ...WAS_LONG, limits: { loss: 40_000 } }, false, 0],
  ['the scope speaks for a new agent', { ...START, ...TAKES, scope: pauses({ 'long 0': 5000 }) }, true, 0],
  [
    'but does not outweigh the agent',
    { ...START, ...TAKES, scope: pauses({ 'long 0': 9000 }, 2000), stats: own({ 'long 0': -1000 }) },
    false,
    0,
  ],
  ['the agent is over its budget', { ...START, ...LONG_PAYS, stats: { ...LONG_PAYS.stats, ...OVER_BUDGET } }, false, 0],
  ['observe mode', { ...START, ...LONG_PAYS, permissions: { keepWarm: true, mode: 'observe' } }, false, 0],
] as [string, Case, boolean, number][]) {
  t.match(choosePlan(inputOf(given)), { longTtl, pings }, `warming: ${name}`);
}
