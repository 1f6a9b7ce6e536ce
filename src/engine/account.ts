import { BENIGN_CAUSES, explain, type Explanation } from '../ledger/cause.ts';
import { lineChecksums } from '../ledger/chain.ts';
import type { Bill, Miss, Report, Usage } from '../ledger/report.ts';
import { inputCost } from '../models/prices.ts';
import type { Plan } from '../pins/plan.ts';
import { offeredBefore } from '../pins/in-band.ts';
import { BACKGROUND_DEADLINE_MS, within } from './deadline.ts';
import { keys } from './keys.ts';
import type { Recalled } from './recall.ts';
import type { Assessment } from './assess.ts';
import type { State } from './state.ts';

export type Findings = Pick<Report, 'outcome' | 'warm' | 'rollout' | 'expectedTokens' | 'miss' | 'bill'>;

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
    const history =
      previous && !previous.exact
        ? {
            before: previous.turn.items,
            now: turn.items,
            offset: prompt.historyOffset,
            compactedByProvider: prompt.isCompacted(),
          }
        : undefined;
    const change = explain(
      { footprint: dropped && previous.continues ? { ...baseline, sent: '' } : baseline, list, lines },
      { footprint: turn, list: plan.list, lines: reworded ? lineChecksums(prompt.instructionText()) : undefined },
      history,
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
  const { rates, previous } = situation;
  const bill = billOf(recalled, assessment, billed);
  const missOf = ({ cause, place }: Explanation, tokens: number): Miss => {
    const missRate = usage.written > 0 ? rates.write : rates.input;
    return { cause, place, tokens, dollars: model.tariff && tokens * (missRate - rates.read) };
  };

  if (outcome === 'hit') {
    const uncached = Math.round(situation.uncachedBytes * assessment.tokensPerByte);
    const miss = uncached > 0 ? missOf({ cause: 'no_breakpoint', place: 'instructions' }, uncached) : undefined;
    return { outcome, warm: true, rollout: false, expectedTokens: expected.tokens, miss, bill };
  }
  if (outcome !== 'collapse' && outcome !== 'partial') {
    return { outcome, warm: false, rollout: false, expectedTokens: 0, miss: undefined, bill };
  }

  const miss = missOf(await findCause(state, recalled, plan, assessment), expected.tokens - (usage.cached ?? 0));
  if (BENIGN_CAUSES.has(miss.cause))
    return { outcome: 'cold', warm: false, rollout: false, expectedTokens: 0, miss, bill };
  const byApp = miss.cause !== 'provider' && miss.cause !== 'no_breakpoint';
  const rollout = byApp && previous !== undefined && !previous.turn.missed && assessment.openingWarmNow;
  return { outcome, warm: true, rollout, expectedTokens: expected.tokens, miss, bill };
}
