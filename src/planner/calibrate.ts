// Fits the cache model to what the provider billed, so that it can say what another request would have cost.
import { ttlWithPings, ttlUnder } from '../cache/lifetimes.ts';
import { type CacheUse, costOf, forecast, type Shape } from '../cache/model.ts';
import type { PlanInput } from '../domain/lookup.ts';
import type { Plan } from '../domain/plan.ts';
import type { Coverage } from '../domain/prompt.ts';
import { inputCost, type Usage } from '../domain/usage.ts';
import { cacheIsFailing } from './budget.ts';
import { warmingBefore } from './pricing.ts';
import { appCoverage, withBreakpoints } from './repairs/breakpoints.ts';

/** Fewer written tokens than this say nothing of the rate at which the provider bills a write. */
const MIN_WRITTEN_TOKENS = 256;

/** How long entries lasted, and whether the writes were paid for at the longer lifetime's rate. */
export interface Lifetime {
  readonly ttlMs: number;
  readonly isLong: boolean;
}

export interface Calibration {
  /** In token units, as all costs here are. */
  readonly paid: number;
  /** The provider's count, less the estimate. */
  readonly error: number;
  readonly covered: Coverage;
  readonly foreseen: CacheUse;
  /** The share of that forecast which was read. */
  readonly reliability: number;
  /** This request read none of its forecast, or had none while its agent's cache is failing. */
  readonly readsNothing: boolean;
  /** The share that was read of the forecast's part after the static prefix. */
  readonly historyTrust: number;
  /**
   * `plain` is the provider's usual lifetime, `lengthened` the one that toolpin asked for, and `real` adds its pings.
   */
  readonly plain: Lifetime;
  readonly lengthened: Lifetime;
  readonly real: Lifetime;
  /** What a prompt would have cost, with this cache or with one that reads all that it should. */
  readonly cost: (shape: Shape, coverage: Coverage, lifetime: Lifetime, isFlawless?: boolean) => number;
}

/**
 * The lifetime that best explains what was read. Pings may have stopped, and the provider may keep an entry longer
 * than it says, which it would then have done for any request.
 */
function lifetimeShown(candidates: readonly number[], readUnder: (ttlMs: number) => number, read: number): number {
  const miss = (ttlMs: number): number => Math.abs(readUnder(ttlMs) - read);
  return candidates.reduce((best, each) => (each !== best && miss(each) < miss(best) ? each : best));
}

/**
 * Corrects other prompts' estimates by this one's errors. If it was counted 200 tokens over its estimate, so are they.
 * If the provider read 2,000 of a forecast 4,000, another prompt's forecast of 3,000 counts as 1,500.
 */
export function calibrate(input: PlanInput, plan: Plan, sent: Shape, usage: Usage): Calibration {
  const { rates, capabilities } = input.model;
  const { minTokens } = capabilities;
  const error = usage.input - sent.tokens - sent.uncachedTokens;
  const counted = (shape: Shape): Shape => ({ ...shape, tokens: Math.max(0, shape.tokens + error) });
  const covered = withBreakpoints(appCoverage(input), plan.breakpoints);
  const wasUnwritten = input.previous?.turn.sent.covered.history === false;
  const readable = counted(wasUnwritten ? { ...sent, historyTokens: 0 } : sent);

  const before = warmingBefore(input);
  const [plainMs, longMs, pingedMs] = [
    capabilities.ttlMs,
    ttlUnder(before, capabilities),
    ttlWithPings(before, capabilities),
  ];
  const readUnder = (ttlMs: number): number => forecast(readable, covered, minTokens, ttlMs).read;
  const ttlMs = lifetimeShown([pingedMs, longMs, plainMs, Infinity], readUnder, usage.cached ?? readUnder(plainMs));
  const atMost = (limitMs: number): number => (ttlMs === Infinity ? ttlMs : Math.min(ttlMs, limitMs));
  const foreseen = forecast(readable, covered, minTokens, ttlMs);

  const read = usage.cached ?? foreseen.read;
  const reliability = foreseen.read > 0 ? Math.min(1, read / foreseen.read) : 1;
  const readsNothing = read === 0 && (foreseen.read > 0 || cacheIsFailing(input));
  // The static prefix and the history get separate shares, since an edit of the history loses only the history.
  const head = Math.min(foreseen.read, sent.staticTokens);
  const headTrust = head > 0 ? Math.min(1, read / head) : Number(!readsNothing);
  const historyTrust =
    foreseen.read > head ? Math.min(1, Math.max(0, read - head) / (foreseen.read - head)) : headTrust;
  const surplus = foreseen.read > 0 ? Math.max(0, read - foreseen.read) : 0;
  const paid = inputCost(usage, rates);
  const premium = rates.writeLong - rates.write;
  const isLong = plan.longTtl && (usage.written === 0 || Boolean(usage.writtenLong));
  const paidPlain = paid - (isLong ? usage.written * premium : 0);
  const actual = { read, written: Math.max(0, foreseen.read + foreseen.written - read) };
  const paidForWrites = paidPlain - costOf(usage.input, actual, rates, 0);
  const writeRate =
    actual.written >= MIN_WRITTEN_TOKENS ? Math.max(rates.input, paidForWrites / actual.written) : rates.write;

  function cost(estimated: Shape, coverage: Coverage, lifetime: Lifetime, isFlawless = false): number {
    const shape = counted(estimated);
    const use = forecast(shape, coverage, minTokens, lifetime.ttlMs);
    const extra = shape.tokens + shape.uncachedTokens - usage.input;
    const surcharge = lifetime.isLong ? premium : 0;
    const isSame = Math.abs(extra) + Math.abs(use.read - foreseen.read) + Math.abs(use.written - foreseen.written) < 1;
    // Without a count of cached tokens, nothing shows that one prompt does better than another.
    if (usage.cached === undefined || (isSame && !isFlawless))
      return paidPlain + extra * rates.input + usage.written * surcharge;
    const ofHead = Math.min(use.read, shape.staticTokens);
    const trusted = isFlawless ? use.read : ofHead * headTrust + (use.read - ofHead) * historyTrust;
    const reads = use.read > 0 ? Math.min(shape.tokens, trusted + surplus) : 0;
    const written = Math.max(0, use.read + use.written - reads);
    return costOf(shape.tokens + shape.uncachedTokens, { read: reads, written }, rates, writeRate + surcharge);
  }

  return {
    paid,
    error,
    covered,
    foreseen,
    reliability,
    readsNothing,
    historyTrust,
    plain: { ttlMs: atMost(plainMs), isLong: false },
    lengthened: { ttlMs: atMost(longMs), isLong },
    real: { ttlMs, isLong },
    cost,
  };
}
