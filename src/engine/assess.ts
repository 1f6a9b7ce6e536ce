import type { Passes } from '../apis/api.ts';
import type { Lesson } from '../ledger/agent.ts';
import { packDepths } from '../ledger/depths.ts';
import { estimate, type Estimate } from '../ledger/estimate.ts';
import {
  drift,
  expect,
  isPlannedOpeningWarm,
  judge,
  UNCACHED_TAIL_TOKENS,
  type Expectation,
} from '../ledger/outcome.ts';
import type { Outcome, Usage } from '../ledger/report.ts';
import type { Footprint, Turn } from '../ledger/turn.ts';
import { deepen, LANES, type Lane } from '../ledger/warmth.ts';
import { roundingOf } from '../models/capabilities.ts';
import { inputCost } from '../models/prices.ts';
import { OPENING_MISSES_THAT_TELL } from '../pins/breakpoints.ts';
import { changeSize } from '../pins/in-band.ts';
import { ownedAfter } from '../pins/keeping.ts';
import { meansItsShapes } from '../pins/own-list.ts';
import type { Plan } from '../pins/plan.ts';
import type { Situation } from '../pins/situation.ts';
import { keepsShapes, type ToolList } from '../pins/tools.ts';
import { isNewlyCompacted, storeChanges } from './changes.ts';
import type { Recalled } from './recall.ts';

/** The share of the direct bill that may be lost without counting as debt. Half of what is promised. */
const TOLERATED_LOSS = 0.005;
/** Outside this range a prompt is mostly images or files, whose bytes say nothing of their tokens. */
const PLAUSIBLE_TOKENS_PER_BYTE = [0.12, 1.5] as const;

/** An answered request, judged against the ledger as it stood. */
export interface Assessment {
  turn: Turn;
  owned: ToolList;
  lesson: Lesson;
  outcome: Outcome;
  expected: Expectation;
  costs: Estimate['costs'];
  tokensPerByte: number;
  /** The lane that `auto` would follow, with a tenant and without. */
  bestLanes: { alone: Lane; sharing: Lane };
  /** Whether the agent's opening had been read without a marker before this request. */
  openingRead: boolean;
  /** Whether some other request has sent this opening by now. */
  openingWarmNow: boolean;
}

function measureTokensPerByte(
  { situation, prompt }: Recalled,
  plan: Plan,
  usage: Usage | undefined,
): number | undefined {
  const opening = plan.size + situation.instructionBytes + situation.uncachedBytes;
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

/** How a request went out. */
export interface Attempt {
  plan: Plan;
  /** Whether the ledger held its opening as warm at that moment. */
  openingWarm: boolean;
  /** Why its conversation is to be lent nothing more, if so. */
  stopped?: string | undefined;
  passes?: Passes | undefined;
}

/** Whether a warm opening with no marker was read under a new question, where this request shows it. */
function readUnmarkedOpening(
  { situation, prompt }: Recalled,
  { plan, openingWarm }: Attempt,
  expected: Expectation,
  usage: Usage,
): boolean | undefined {
  const { previous, midway, agent } = situation;
  const marked =
    prompt.coverage.opening ||
    plan.marks.opening ||
    (agent.openingMisses >= OPENING_MISSES_THAT_TELL && agent.gainOpeningMark > 0 && prompt.markable.opening);
  // A turn that goes out on another list can read no more than a start does.
  const startsOver = previous ? previous.sent.id !== plan.list.id : !midway;
  if (!startsOver || marked || expected.repeat || usage.cached === undefined) return undefined;
  const readMore = previous ? usage.cached >= expected.stuckBelow : usage.input - usage.cached <= UNCACHED_TAIL_TOKENS;
  if (usage.cached > 0) return readMore ? undefined : true;
  return openingWarm && expected.tokens > 0 ? false : undefined;
}

/** Judges an answered request, and works out what to remember of it. */
export function assess(recalled: Recalled, attempt: Attempt, reported: Usage | undefined): Assessment {
  const { situation, prompt, chain, model, now } = recalled;
  const { declared, previous, agent, rates, capabilities } = situation;
  const { plan, passes } = attempt;
  const sized = reported !== undefined && (passes?.kind ?? 'first') === 'first';
  const measured = sized ? measureTokensPerByte(recalled, plan, reported) : undefined;
  const tokensPerByte = measured ?? situation.tokensPerByte;
  const guessed = Math.round((plan.size + situation.instructionBytes + situation.historyBytes) * tokensPerByte);
  const usage = reported ?? { input: guessed, cached: undefined, written: 0, output: 0 };

  const footprint: Footprint = {
    at: now,
    model: model.name,
    settings: plan.lent.length > 0 ? { ...prompt.settings, ...plan.restored } : prompt.settings,
    instructions: recalled.instructions,
    sent: plan.list.id,
    sentBytes: plan.size,
    link: recalled.link,
    tokens: sized ? usage.input : Math.min(usage.input, guessed),
    guessed: sized ? undefined : true,
    markedOpening: plan.marks.opening || undefined,
  };
  const rounding = roundingOf(capabilities, usage.cached ?? 0, prompt.coverage.history && usage.written === 0);
  const expected = expect(situation, plan, attempt.openingWarm, footprint, tokensPerByte, rounding);
  const judged = judge(reported, expected, capabilities.floorTokens);
  // Here the history looks whole, so no comparison would show that the provider has summed it up.
  const compacted = passes?.kind === 'compacted' || (previous?.exact && isNewlyCompacted(prompt.compaction, previous));
  const outcome = compacted && (judged === 'collapse' || judged === 'partial') ? 'cold' : judged;
  const owned = ownedAfter(situation, plan.list);
  const estimated = estimate(situation, plan, owned, usage, tokensPerByte);
  const { costs, depths } = estimated;
  // Further passes would have been made whatever the list.
  if (passes) for (const lane of LANES) costs[lane] += inputCost(passes.billed, rates) - inputCost(usage, rates);
  // With no count of cached tokens, a loss cannot be told from a gain.
  const debt = usage.cached === undefined ? 0 : costs.sent - costs.direct * (1 + TOLERATED_LOSS);
  const before = previous?.turn;
  const lent = plan.lent.length > 0 || before?.lent;
  const marked = plan.marks.opening || plan.marks.history || undefined;
  const { formerOpenings, shifts } = drift(before, footprint);
  const lastChange = plan.changes.at(-1);

  const turn: Turn = {
    number: situation.warmth.turn,
    agent: recalled.entry.key,
    mode: situation.mode,
    holdout: situation.holdout || undefined,
    declared: declared.set,
    declaredBytes: declared.size,
    churn: before ? before.churn + Number(before.declared !== declared.set) : 0,
    owned: owned.id === plan.list.id ? undefined : owned.id,
    changes: storeChanges(plan),
    carried: plan.carries || undefined,
    tailBytes: lastChange?.at === prompt.history.length ? changeSize(lastChange) : undefined,
    length: prompt.history.length,
    marked,
    lent,
    stopped: attempt.stopped ?? before?.stopped ?? (situation.isRetry ? 'mask-ignored' : undefined),
    debt: lent || marked ? (before?.debt ?? 0) + debt : 0,
    depths: packDepths(deepen(situation.warmth, depths)),
    kept: estimated.kept,
    pin: estimated.pin,
    items: prompt.parent === undefined ? chain.itemChecksums(previous?.exact ? before?.items : undefined) : '',
    restated: chain.checksum(prompt.restated),
    instructionBytes: situation.instructionBytes,
    firstTokens: previous
      ? Math.min(
          usage.input,
          Math.round(previous.turn.firstTokens + (plan.list.size - previous.sent.size) * tokensPerByte),
        )
      : Math.round(footprint.tokens - 2 * (plan.size - plan.list.size) * tokensPerByte),
    dependable: prompt.coverage.history || plan.marks.history || (before !== undefined && outcome === 'hit'),
    missed: outcome === 'collapse' || outcome === 'partial' || undefined,
    read: usage.cached,
    written: usage.written || undefined,
    formerOpenings,
    shifts,
    // Last, since V8 takes a microsecond for each member that follows a leading spread.
    ...footprint,
  };

  const overruled = !previous && !keepsShapes(plan.list, declared);
  // No list does better than another while the provider reads nothing, and that must not outlast an outage.
  const unread = attempt.openingWarm && outcome === 'collapse' && usage.cached === 0;
  const lesson: Lesson = {
    at: now,
    declared,
    sent: plan.list,
    openings: depths.map(([key]) => key),
    start: previous ? undefined : footprint,
    shapes: meansItsShapes(situation) ? 'meant' : overruled ? 'overruled' : undefined,
    gainKept: unread ? 0 : costs.own - costs.kept,
    gainPin: unread ? 0 : costs.own - costs.pin,
    pinGrew: estimated.pinGrew,
    gainOpeningMark: estimated.gainOpeningMark,
    gainHistoryMark: estimated.gainHistoryMark,
    debt,
    write: usage.input * rates.write,
    tokensPerByte: measured,
    openingRead: readUnmarkedOpening(recalled, attempt, expected, usage),
  };
  return {
    turn,
    owned,
    lesson,
    outcome,
    expected,
    costs,
    tokensPerByte,
    bestLanes: bestLanes(situation),
    openingRead: agent.openingRead,
    openingWarmNow: isPlannedOpeningWarm(situation, plan),
  };
}
