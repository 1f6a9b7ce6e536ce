import type { Plan } from '../pins/plan.ts';
import type { Situation } from '../pins/situation.ts';
import type { Outcome, Usage } from './report.ts';
import type { Footprint } from './turn.ts';
import { isOpeningWarm, prefixKey } from './warmth.ts';

/** What a request could have read, had nothing changed since `baseline`. */
export interface Expectation {
  tokens: number;
  /** How far short a hit may fall. */
  slack: number;
  /** A read below this is stuck at the opening. */
  stuckBelow: number;
  baseline: Footprint | undefined;
  /** The ledger holds this very opening as warm. */
  openingWarm: boolean;
  /** The prompt is the baseline's over again. */
  repeat: boolean;
}

/** The size of an opening is worked out from its bytes, and may be off by this much. */
const OPENING_ERROR = 0.35;

export function isPlannedOpeningWarm({ warmth, context }: Situation, { restored, list }: Plan): boolean {
  return isOpeningWarm(warmth, prefixKey('sent', context(restored), list.weight));
}

/** `openingWarm` is as it stood when the request went out: requests sent side by side cannot read each other. */
export function expect(
  situation: Situation,
  plan: Plan,
  openingWarm: boolean,
  current: Footprint,
  tokensPerByte: number,
): Expectation {
  const { previous, agent, starts, capabilities } = situation;
  const { floorTokens, roundingTokens } = capabilities;
  const opening = Math.min(current.tokens, (plan.list.size + situation.instructionBytes) * tokensPerByte);
  const uncached = situation.uncachedBytes * tokensPerByte;

  if (previous) {
    const { turn } = previous;
    const dropped = (Math.max(0, turn.sentBytes - plan.size) + (turn.tailBytes ?? 0)) * tokensPerByte + uncached;
    const tokens = Math.min(current.tokens, Math.round(turn.tokens - dropped));
    const slack =
      roundingTokens + (dropped + (turn.guessed ? tokens : 0)) * OPENING_ERROR + (turn.tailBytes ?? 0) * tokensPerByte;
    const stuckBelow = turn.firstTokens + (plan.list.size - previous.sent.size) * tokensPerByte - uncached;
    return {
      tokens: tokens >= floorTokens ? tokens : 0,
      slack,
      stuckBelow,
      baseline: turn,
      openingWarm,
      repeat: false,
    };
  }

  const baseline = starts.find(({ model }) => model === current.model) ?? starts[0];
  const repeat = openingWarm && baseline?.link === current.link && baseline.sent === current.sent;
  // An opening that is barely over the floor by our count may be under it by the provider's.
  const sure = opening * (agent.openingRead ? 0.95 : 1 - OPENING_ERROR / 2) >= floorTokens;
  // A start that was too short to cache, such as a title request, left nothing to miss.
  const wasCached = openingWarm || (baseline !== undefined && baseline.tokens >= floorTokens);
  const tokens = repeat ? Math.round(current.tokens - uncached) : wasCached && sure ? Math.round(opening) : 0;
  const slack = roundingTokens + (repeat ? uncached : tokens) * OPENING_ERROR;
  return { tokens, slack, stuckBelow: 0, baseline, openingWarm, repeat };
}

export function judge(usage: Usage | undefined, expected: Expectation, floorTokens: number): Outcome {
  const cached = usage?.cached;
  if (!usage || cached === undefined) return 'unknown';
  if (usage.input < floorTokens && cached === 0) return 'uncacheable';
  if (expected.tokens === 0) return 'cold';
  // A provider that rounds coarsely may rightly read nothing of a short prefix.
  if (cached >= expected.tokens - expected.slack) return cached > 0 ? 'hit' : 'cold';
  if (cached === 0) return 'collapse';
  return cached < expected.stuckBelow && !expected.repeat ? 'collapse' : 'partial';
}
