import { crc32 } from 'node:zlib';
import type { Plan } from '../pins/plan.ts';
import type { Situation } from '../pins/situation.ts';
import type { Outcome, Usage } from './report.ts';
import type { Footprint, Turn } from './turn.ts';
import { isOpeningWarm, prefixKey } from './warmth.ts';

/** What a request could have read, had nothing changed since `baseline`. */
export interface Expectation {
  tokens: number;
  /** How far short a hit may fall. */
  slack: number;
  /** However the provider rounds, it should read something. */
  readable: boolean;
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
/** The benefit of the doubt for an agent whose opening has been read before. */
const READ_OPENING_ERROR = 0.05;
/** The end of a prompt that is never cached. A prompt that is read but for this was a repeat, not a new question. */
export const UNCACHED_TAIL_TOKENS = 6;
/** Even an exact count falls short by what follows the last message, such as the start of thinking. */
const LEAST_SLACK_TOKENS = 38;
const FORMER_OPENINGS = 3;

export function isPlannedOpeningWarm({ warmth, context }: Situation, { restored, list }: Plan): boolean {
  return isOpeningWarm(warmth, prefixKey('sent', context(restored), list.weight));
}

function openingOf({ sent, instructions, settings }: Footprint): number {
  return crc32(sent + instructions + JSON.stringify(settings));
}

/** Follows a conversation's openings: a deploy brings one new one, and a timestamp one on every turn. */
export function drift(before: Turn | undefined, current: Footprint): Pick<Turn, 'formerOpenings' | 'shifts'> {
  if (!before) return {};
  const { formerOpenings, shifts = 0 } = before;
  const [old, now] = [openingOf(before), openingOf(current)];
  if (old === now) return { formerOpenings };
  const others = formerOpenings?.filter((opening) => opening !== now) ?? [];
  return {
    formerOpenings: [old, ...others].slice(0, FORMER_OPENINGS),
    shifts: formerOpenings?.includes(now) ? undefined : shifts + 1,
  };
}

/** What the provider's own counts say that it holds of a turn. No rounding reads less of a prompt that has only grown. */
function heldOf({ read = 0, written = 0 }: Turn, roundingTokens: number): number {
  return read + Math.max(0, written - roundingTokens);
}

/** `openingWarm` is as it stood when the request went out: requests sent side by side cannot read each other. */
export function expect(
  situation: Situation,
  plan: Plan,
  openingWarm: boolean,
  current: Footprint,
  tokensPerByte: number,
  roundingTokens: number,
): Expectation {
  const { previous, agent, starts, capabilities } = situation;
  const { floorTokens } = capabilities;
  const allowance = Math.max(LEAST_SLACK_TOKENS, roundingTokens + UNCACHED_TAIL_TOKENS);
  const opening = Math.min(current.tokens, (plan.list.size + situation.instructionBytes) * tokensPerByte);
  const uncached = situation.uncachedBytes * tokensPerByte;

  if (previous) {
    const { turn } = previous;
    const dropped = (Math.max(0, turn.sentBytes - plan.size) + (turn.tailBytes ?? 0)) * tokensPerByte + uncached;
    const tokens = Math.min(current.tokens, Math.round(turn.tokens - dropped));
    const slack =
      allowance + (dropped + (turn.guessed ? tokens : 0)) * OPENING_ERROR + (turn.tailBytes ?? 0) * tokensPerByte;
    const grown = previous.exact && dropped === 0 && !turn.guessed && openingOf(turn) === openingOf(current);
    const held = grown ? heldOf(turn, roundingTokens) : 0;
    const stuckBelow = turn.firstTokens + (plan.list.size - previous.sent.size) * tokensPerByte - uncached;
    return {
      tokens: tokens >= floorTokens ? tokens : 0,
      slack: Math.min(slack, Math.max(0, tokens - held)),
      readable: tokens > slack,
      stuckBelow,
      baseline: turn,
      openingWarm,
      repeat: false,
    };
  }

  const baseline = starts.find(({ model }) => model === current.model) ?? starts[0];
  const repeat = openingWarm && baseline?.link === current.link && baseline.sent === current.sent;
  // The provider counted the whole prompt, so its opening is in doubt only as far as the rest of it is.
  const doubt = Math.min(opening, current.tokens - opening) * OPENING_ERROR;
  // An opening that is barely over the floor by our count may be under it by the provider's.
  const least = opening - Math.min(doubt * 2, opening * (agent.openingRead ? READ_OPENING_ERROR : OPENING_ERROR / 2));
  const sure = least >= Math.max(floorTokens, allowance);
  // A start that was too short to cache, such as a title request, left nothing to miss.
  const wasCached = openingWarm || (baseline !== undefined && baseline.tokens >= floorTokens);
  const tokens = repeat ? Math.round(current.tokens - uncached) : wasCached && sure ? Math.round(opening) : 0;
  // A question may hold an image, whose tokens would pass for the opening's: with no change to blame, allow for that.
  const changed = !openingWarm && baseline !== undefined && openingOf(baseline) !== openingOf(current);
  const slack = allowance + (changed ? doubt : (repeat ? uncached : tokens) * OPENING_ERROR);
  return { tokens, slack, readable: !repeat || tokens > slack, stuckBelow: 0, baseline, openingWarm, repeat };
}

export function judge(usage: Usage | undefined, expected: Expectation, floorTokens: number): Outcome {
  const cached = usage?.cached;
  if (!usage || cached === undefined) return 'unknown';
  if (usage.input < floorTokens && cached === 0) return 'uncacheable';
  if (expected.tokens === 0) return 'cold';
  // A provider that rounds coarsely may rightly read nothing of a short prefix.
  if (cached === 0) return expected.readable ? 'collapse' : 'cold';
  if (cached >= expected.tokens - expected.slack) return 'hit';
  return cached < expected.stuckBelow && !expected.repeat ? 'collapse' : 'partial';
}
