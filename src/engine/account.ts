import { weightOf } from '../hash.ts';
import { BENIGN_CAUSES, explain, type Explanation, type HistoryChange } from '../ledger/cause.ts';
import { contextOf, lineChecksums } from '../ledger/chain.ts';
import type { Bill, Miss, Report, Usage } from '../ledger/report.ts';
import type { Footprint, Turn } from '../ledger/turn.ts';
import { prefixKey } from '../ledger/warmth.ts';
import { inputCost } from '../models/prices.ts';
import type { Plan } from '../pins/plan.ts';
import { offeredBefore } from '../pins/in-band.ts';
import type { ToolList } from '../pins/tools.ts';
import { BACKGROUND_DEADLINE_MS, within } from './deadline.ts';
import { keys } from './keys.ts';
import type { Recalled } from './recall.ts';
import type { Assessment } from './assess.ts';
import type { State } from './state.ts';

export type Findings = Pick<Report, 'outcome' | 'warm' | 'rollout' | 'expectedTokens' | 'miss' | 'bill'>;

/** A deploy and its hotfix may reach a conversation on two turns in a row. More new openings than that are no deploy. */
const MAX_SHIFTS = 2;

function historyChange({ situation: { previous }, prompt, chain }: Recalled, turn: Turn): HistoryChange | undefined {
  if (!previous || previous.exact) return undefined;
  const { bytes, history } = prompt;
  const [first, second] = history;
  const whole = first &&
    second && { start: bytes.lastIndexOf('{', first.start), end: bytes.lastIndexOf('}', second.start) + 1 };
  return {
    before: previous.turn.items,
    now: turn.items,
    firstItem: chain.checksum(whole) & 0xffff,
    length: prompt.pastReplies(1)[0]?.index ?? history.length,
    offset: prompt.historyOffset,
    compactedByProvider: prompt.isCompacted(),
  };
}

/** The opening of an old start stays warm for as long as some conversation goes on with it. */
function lastSent({ situation }: Recalled, baseline: Footprint, list: ToolList | undefined): number {
  if (situation.previous || !list) return baseline.at;
  const context = weightOf(contextOf(baseline.model, baseline.settings, baseline.instructions));
  const at = situation.warmth.openings.get(prefixKey('sent', context, list.weight)) ?? baseline.at;
  // This request, or one beside it, may have sent it again by now.
  return at < situation.warmth.now ? at : baseline.at;
}

/** Only a miss needs the records that say where a prompt changed, so only a miss reads them. */
async function findCause(state: State, recalled: Recalled, plan: Plan, assessment: Assessment): Promise<Explanation> {
  const { situation, prompt, caller } = recalled;
  const { previous, capabilities } = situation;
  const { turn, expected } = assessment;
  const { baseline } = expected;

  if (baseline && (previous || !expected.openingWarm)) {
    const reworded = baseline.instructions !== turn.instructions;
    // In-band changes that this request leaves out are a change of tools, whatever the list.
    const dropped = previous?.turn.changes !== undefined && plan.name !== 'in-band';
    const records = Promise.all([
      (dropped ? offeredBefore(situation) : previous?.sent) ?? state.definitions.list(caller.scope, baseline.sent),
      reworded ? state.store.get(caller.scope, [keys.lines(baseline.instructions)]) : [],
    ]);
    const [list, [lines]] = await within(BACKGROUND_DEADLINE_MS, records).catch(() => [previous?.sent, []] as const);
    const before = { ...baseline, at: lastSent(recalled, baseline, list) };
    const change = explain(
      { footprint: dropped && previous.continues ? { ...before, sent: '' } : before, list, lines },
      { footprint: turn, list: plan.list, lines: reworded ? lineChecksums(prompt.instructionText()) : undefined },
      historyChange(recalled, turn),
      capabilities.ttlMs,
    );
    if (change) return change;
  }
  const dependable = previous
    ? previous.turn.dependable
    : expected.repeat
      ? prompt.coverage.history
      : prompt.coverage.opening || assessment.openingRead || (plan.marks.opening && baseline?.markedOpening);
  return { cause: capabilities.breakpoints && !dependable ? 'no_breakpoint' : 'provider' };
}

/** Whether a change of the app's reaches each conversation once, and so says nothing of the cache's health. */
function isRollout({ watch }: State, recalled: Recalled, assessment: Assessment, change: Explanation): boolean {
  const { turn, expected, openingWarmNow } = assessment;
  const before = recalled.situation.previous?.turn;
  if (change.cause === 'history_changed') return !before?.missed;
  // A start may have a cache key of its own, or have gone out beside the one that wrote its opening.
  if (!before) return turn.settings.prompt_cache_key !== expected.baseline?.settings.prompt_cache_key || openingWarmNow;
  const shared = watch.isShared([recalled.caller.scope, change.cause, change.place, change.value].join('\n'));
  // With no shift, it went back to an opening that it had before, as between the replicas of a rolling deploy.
  return turn.shifts === undefined || (turn.shifts <= MAX_SHIFTS && (shared || openingWarmNow));
}

/** Whether a hit shows no more than that the opening is read. */
function isShallow({ situation: { previous } }: Recalled, { expected }: Assessment, cached: number): boolean {
  if (!previous) return !expected.repeat;
  return cached < expected.stuckBelow && cached <= (previous.turn.read || cached);
}

function billOf({ model, situation }: Recalled, { costs, bestLanes }: Assessment, billed: Usage): Bill | undefined {
  if (!model.tariff) return undefined;
  const { mode, holdout, sharing } = situation;
  const paid = inputCost(billed, situation.rates);
  const auto = mode === 'auto' && !holdout ? paid : costs[sharing ? bestLanes.sharing : bestLanes.alone];
  return { paid, direct: costs.direct, auto, withTenant: sharing || bestLanes.sharing !== 'pin' ? auto : costs.pin };
}

/** `usage` is of the attempt that was judged; `billed` adds any attempt before it. */
export async function account(
  state: State,
  recalled: Recalled,
  plan: Plan,
  assessment: Assessment,
  usage: Usage,
  billed: Usage,
): Promise<Findings> {
  const { situation, model } = recalled;
  const { outcome, expected } = assessment;
  const { rates } = situation;
  const bill = billOf(recalled, assessment, billed);
  const missOf = ({ cause, place }: Explanation, tokens: number): Miss => {
    const missRate = usage.written > 0 ? rates.write : rates.input;
    return { cause, place, tokens, dollars: model.tariff && tokens * (missRate - rates.read) };
  };

  const { watch } = state;
  const path = recalled.caller.scope + model.name;
  const cached = usage.cached ?? 0;
  const { out, stuck } = watch.trouble(path);
  // While turns are stuck at the opening, the requests that need no more than that must not hide it.
  const beside = stuck && (outcome !== 'hit' || isShallow(recalled, assessment, cached));
  if (cached > 0) watch.worked(path, !beside);

  if (outcome === 'hit') {
    const uncached = Math.round(situation.uncachedBytes * assessment.tokensPerByte);
    const miss = uncached > 0 ? missOf({ cause: 'no_breakpoint', place: 'instructions' }, uncached) : undefined;
    return { outcome, warm: !beside, rollout: false, expectedTokens: beside ? 0 : expected.tokens, miss, bill };
  }
  if (outcome !== 'collapse' && outcome !== 'partial') {
    return { outcome, warm: false, rollout: false, expectedTokens: 0, miss: undefined, bill };
  }

  const found = await findCause(state, recalled, plan, assessment);
  const tokens = expected.tokens - cached;
  if (BENIGN_CAUSES.has(found.cause))
    return { outcome: 'cold', warm: false, rollout: false, expectedTokens: 0, miss: missOf(found, tokens), bill };
  // While the provider reads nothing of prefixes that did not change, a change is not what this request lost to.
  const blamed: Explanation = out && cached === 0 ? { cause: 'provider' } : found;
  const byApp = blamed.cause !== 'provider' && blamed.cause !== 'no_breakpoint';
  const rollout = byApp && isRollout(state, recalled, assessment, blamed);
  const unread = cached === 0 && found.cause === 'provider';
  if (outcome === 'collapse' && (unread || (cached > 0 && !rollout))) watch.failed(path, cached);
  const stray = stuck && !out && unread && isShallow(recalled, assessment, expected.tokens - expected.slack);
  const warm = !stray || watch.countsStray(path);
  return { outcome, warm, rollout, expectedTokens: warm ? expected.tokens : 0, miss: missOf(blamed, tokens), bill };
}
