import type { Reply } from '../apis/api.ts';
import type { Lesson } from '../ledger/agent.ts';
import { lineChecksums } from '../ledger/chain.ts';
import { estimate, type Estimate } from '../ledger/estimate.ts';
import { expect, judge, type Expectation } from '../ledger/outcome.ts';
import type { Outcome, Usage } from '../ledger/report.ts';
import type { Footprint, Turn } from '../ledger/turn.ts';
import { deepen, type Lane } from '../ledger/warmth.ts';
import { ownedAfter } from '../pins/keeping.ts';
import type { Plan } from '../pins/plan.ts';
import { meansItsShapes } from '../pins/planner.ts';
import type { Situation } from '../pins/situation.ts';
import { keepsShapes, type ToolList } from '../pins/tools.ts';
import { keys, TURN_LIFETIME } from './keys.ts';
import type { Recalled } from './recall.ts';
import type { State } from './state.ts';
import { saveTurn } from './turns.ts';

/** The share of the direct bill that may be lost without counting as debt. Half of what is promised. */
const TOLERATED_LOSS = 0.005;
/** Outside this range a prompt is mostly images or files, whose bytes say nothing of their tokens. */
const PLAUSIBLE_TOKENS_PER_BYTE = [0.12, 1.5] as const;

/** An answered request, judged against the ledger as it stood. */
export interface Assessment {
  turn: Turn;
  owned: ToolList;
  outcome: Outcome;
  expected: Expectation;
  costs: Estimate['costs'];
  tokensPerByte: number;
  /** The lane that `auto` would follow, with a tenant and without. */
  bestLanes: { alone: Lane; sharing: Lane };
  /** Whether the agent's opening had been read without a marker before this request. */
  openingRead: boolean;
}

function measureTokensPerByte(
  { situation, prompt }: Recalled,
  plan: Plan,
  usage: Usage | undefined,
): number | undefined {
  const opening = plan.list.size + situation.instructionBytes + situation.uncachedBytes;
  const mostlyOpening = !situation.previous && situation.historyBytes < opening;
  if (!usage || prompt.parent !== undefined || !(mostlyOpening || situation.agent.tokensPerByte === undefined)) {
    return undefined;
  }
  const ratio = usage.input / (opening + situation.historyBytes);
  return ratio >= PLAUSIBLE_TOKENS_PER_BYTE[0] && ratio <= PLAUSIBLE_TOKENS_PER_BYTE[1] ? ratio : undefined;
}

function bestLanes({ agent }: Situation): Assessment['bestLanes'] {
  const alone = agent.gainKept > 0 ? 'kept' : 'own';
  return { alone, sharing: agent.gainPin > Math.max(0, agent.gainKept) ? 'pin' : alone };
}

/** Judges an answered request, and works out what to remember of it. */
export function assess(
  recalled: Recalled,
  plan: Plan,
  reported: Usage | undefined,
  stopped: string | undefined,
): { assessment: Assessment; lesson: Lesson } {
  const { situation, prompt, chain, model, now } = recalled;
  const { declared, previous, agent, rates, capabilities } = situation;
  const measured = measureTokensPerByte(recalled, plan, reported);
  const tokensPerByte = measured ?? situation.tokensPerByte;
  const guessed = Math.round((plan.list.size + situation.instructionBytes + situation.historyBytes) * tokensPerByte);
  const usage = reported ?? { input: guessed, cached: undefined, written: 0, output: 0 };

  const footprint: Footprint = {
    at: now,
    model: model.name,
    settings: { ...prompt.settings, ...plan.restored },
    instructions: recalled.instructions,
    sent: plan.list.id,
    sentBytes: plan.list.size,
    link: recalled.link,
    tokens: usage.input,
    guessed: reported ? undefined : true,
  };
  const expected = expect(situation, plan, footprint, tokensPerByte);
  const outcome = judge(reported, expected, capabilities.floorTokens);
  const owned = ownedAfter(situation, plan.list);
  const { costs, depths, ...imagined } = estimate(situation, plan, owned, usage, tokensPerByte);
  // With no count of cached tokens, a loss cannot be told from a gain.
  const debt = usage.cached === undefined ? 0 : costs.sent - costs.direct * (1 + TOLERATED_LOSS);
  const before = previous?.turn;
  const lends = plan.lent.length > 0;

  const turn: Turn = {
    ...footprint,
    number: situation.warmth.turn,
    agent: recalled.entry.key,
    mode: situation.mode,
    holdout: situation.holdout || undefined,
    declared: declared.set,
    churn: before ? before.churn + Number(before.declared !== declared.set) : 0,
    owned: owned.id === plan.list.id ? undefined : owned.id,
    lent: lends || before?.lent,
    stopped: stopped ?? before?.stopped ?? (situation.isRetry ? 'mask-ignored' : undefined),
    debt: lends || before?.lent ? (before?.debt ?? 0) + debt : 0,
    depths: deepen(situation.warmth, depths),
    kept: imagined.kept,
    pin: imagined.pin,
    items: prompt.parent === undefined ? chain.itemChecksums(previous?.exact ? before?.items : undefined) : '',
    restated: chain.checksum(prompt.restated),
    instructionBytes: situation.instructionBytes,
    firstTokens: before
      ? Math.min(usage.input, Math.round(before.firstTokens + (plan.list.size - before.sentBytes) * tokensPerByte))
      : usage.input,
    dependable: prompt.dependable.history || (before !== undefined && outcome === 'hit'),
    missed: outcome === 'collapse' || outcome === 'partial' || undefined,
  };

  const overruled = !previous && !keepsShapes(plan.list, declared);
  const lesson: Lesson = {
    at: now,
    declared,
    sent: plan.list,
    openings: depths.map(([key]) => key),
    start: previous ? undefined : footprint,
    shapes: meansItsShapes(situation) ? 'meant' : overruled ? 'overruled' : undefined,
    gainKept: costs.own - costs.kept,
    gainPin: costs.own - costs.pin,
    pinGrew: imagined.pinGrew,
    debt,
    write: usage.input * rates.write,
    tokensPerByte: measured,
    openingRead:
      !previous && !situation.midway && !expected.repeat && !prompt.dependable.opening && (usage.cached ?? 0) > 0,
  };
  const assessment = {
    turn,
    owned,
    outcome,
    expected,
    costs,
    tokensPerByte,
    bestLanes: bestLanes(situation),
    openingRead: agent.openingRead,
  };
  return { assessment, lesson };
}

function viewOf({ declared, choice }: Situation, { name, list, lent }: Plan): Turn['view'] {
  if (name === 'untouched') return undefined;
  return {
    offered: declared.tools.map((tool) => list.tools.findIndex((other) => other.name === tool.name)),
    lent: lent.map((tool) => tool.name),
    maskedMode: lent.length > 0 && choice.kind !== 'named' ? choice.kind : undefined,
  };
}

/** Writes down an answered request. Nothing is written of one that the provider refused. */
export function record(
  { store, definitions, agents }: State,
  recalled: Recalled,
  { plan, reply, assessment, lesson }: { plan: Plan; reply: Reply; assessment: Assessment; lesson: Lesson },
): Promise<unknown> {
  const { prompt, chain, entry, situation } = recalled;
  const { scope } = recalled.caller;
  const { turn, owned } = assessment;
  const unsure = entry.stored === undefined;
  const newList = !entry.agent.lists.some(({ id }) => id === plan.list.id);

  const writes = definitions.saveList(scope, plan.list, unsure);
  if (turn.owned) writes.push(...definitions.saveList(scope, owned, unsure));
  if (chain.instructionBytes > 0 && recalled.instructions === chain.instructions) {
    const lines = (): string => lineChecksums(prompt.instructionText());
    writes.push(...definitions.save(scope, keys.lines(chain.instructions), lines, unsure));
  }
  for (const alias of recalled.aliases) writes.push(...definitions.save(scope, alias, () => entry.key, unsure));
  if (reply.blockedCalls === 0) {
    writes.push(...saveTurn(store, definitions, scope, { prompt, chain, turn, owned }, reply.marks()));
  }
  for (const handle of reply.handles) {
    const held = JSON.stringify({ ...turn, items: '', view: viewOf(situation, plan) } satisfies Turn);
    writes.push(store.set(scope, keys.handle(handle), held, TURN_LIFETIME));
  }
  writes.push(agents.teach(entry, lesson, unsure || (newList && plan.lent.length > 0)));
  return Promise.all(writes);
}

/** After a call to a lent tool: the retry of this request, and the rest of its conversation, go out as they are. */
export function stopLending({ store }: State, { caller, link, previousKey, situation }: Recalled): Promise<unknown> {
  const turn = situation.previous?.turn;
  return Promise.all([
    store.set(caller.scope, keys.retry(link), '1', TURN_LIFETIME),
    previousKey &&
      turn &&
      store.set(caller.scope, previousKey, JSON.stringify({ ...turn, stopped: 'mask-ignored' }), TURN_LIFETIME),
  ]);
}
