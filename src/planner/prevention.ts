// Which repair that did not act would have prevented a miss, as the model of the cache sees it.
import { ttlWithPings, WARMINGS } from '../cache/lifetimes.ts';
import { forecast, type Shape } from '../cache/model.ts';
import type { PlanInput } from '../domain/lookup.ts';
import type { Warming } from '../domain/plan.ts';
import type { Coverage } from '../domain/prompt.ts';
import { isOn } from '../domain/repairs.ts';
import type { Miss, SavingKind } from '../domain/report.ts';
import type { Estimate } from './estimate.ts';
import { previousTtlMs } from './pricing.ts';
import { autoCoverage, withStaticBreakpoint } from './repairs/breakpoints.ts';
import type { Shadows } from './shadows.ts';
import { bestWarming, takesLongTtl, takesPings, warmingGain } from './warming.ts';

/** A repair prevents a miss if it reads this share of what was lost. The rest allows for the error of an estimate. */
const PREVENTED_SHARE = 0.75;

interface Missed {
  readonly input: PlanInput;
  readonly shapes: Shadows['shapes'];
  readonly estimate: Estimate;
  readonly tokens: number;
}

function readOf(input: PlanInput, shape: Shape, coverage: Coverage, ttlMs: number): number {
  return forecast(shape, coverage, input.model.capabilities.minTokens, ttlMs).read;
}

/** Whether turning on the longer lifetime, or pings, would have outlasted this pause, and has paid so far. */
function outlasts({ input, shapes, estimate, tokens }: Missed, means: keyof Warming): boolean {
  const { permissions, model } = input;
  const allowed = {
    longTtl: (means === 'longTtl' || permissions.longTtl) && takesLongTtl(input),
    pings: (means === 'pings' || permissions.keepWarm) && takesPings(input),
  };
  const chosen = bestWarming(input, allowed);
  const [without, otherwise] = [
    { ...chosen, ...(means === 'pings' ? { pings: 0 } : { longTtl: false }) },
    bestWarming(input, { ...allowed, [means]: false }),
  ];
  const read = (warming: Warming): number =>
    readOf(input, shapes.sent, autoCoverage(input), ttlWithPings(warming, model.capabilities));
  const gain = (warming: Warming): number =>
    warmingGain(input, WARMINGS.indexOf(warming)) + (estimate.warmingGains?.[WARMINGS.indexOf(warming)] ?? 0);
  return read(chosen) - read(without) >= PREVENTED_SHARE * tokens && gain(chosen) > gain(otherwise);
}

/** Whether the request would have been read with this other head, and a breakpoint after it. */
function readsWith({ input, shapes, tokens }: Missed, other: Shape | undefined): boolean {
  const coverage = autoCoverage(input);
  const marked = withStaticBreakpoint(input, coverage);
  const gained = other
    ? readOf(input, other, marked, previousTtlMs(input)) - readOf(input, shapes.sent, coverage, previousTtlMs(input))
    : 0;
  return gained >= PREVENTED_SHARE * tokens;
}

export function preventingRepair(
  input: PlanInput,
  { shapes }: Shadows,
  estimate: Estimate,
  { cause, place, changes, tokens }: Pick<Miss, 'cause' | 'place' | 'changes' | 'tokens'>,
): SavingKind | undefined {
  const { permissions, prompt } = input;
  if (permissions.holdout) return undefined;
  const missed = { input, shapes, estimate, tokens };
  // A removed line is repaired only where it already had a placeholder, which turning the repair on may not give it.
  const isReworded = cause === 'instructions_changed' && changes?.instructions?.kind !== 'line_removed';
  // The hour comes before pings, which spend money while the user is away.
  const candidates: [SavingKind, prevents: () => boolean][] = [
    ['long_ttl', () => cause === 'expired' && outlasts(missed, 'longTtl')],
    ['keep_warm', () => cause === 'expired' && outlasts(missed, 'pings')],
    ['stabilize_instructions', () => isReworded && readsWith(missed, shapes.instructions)],
    [
      'share_cache_key',
      () => cause === 'setting_changed' && place === prompt.cacheKeySetting && readsWith(missed, shapes.cacheKey),
    ],
  ];
  const isIdle = (kind: SavingKind): boolean => permissions.mode === 'observe' || !isOn(kind, permissions);
  return candidates.find(([kind, prevents]) => isIdle(kind) && prevents())?.[0];
}
