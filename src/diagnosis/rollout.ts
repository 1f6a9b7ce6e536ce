// Tells a deploy, which changes each conversation once, from a fault that goes on.
import { crc32 } from 'node:zlib';
import { MINUTE } from '../base/clock.ts';
import type { SentPrompt, Turn, TurnTrend } from '../domain/turn.ts';
import type { Explanation } from './cause.ts';

const FORMER_PREFIXES = 3;
/** A deploy and its hotfix may reach a conversation on two turns in a row. More new prefixes than that are no deploy. */
const MAX_SHIFTS = 2;
/** How long the two versions of a rolling deploy may both start conversations. A guess. */
export const ROLLOUT_MS = 15 * MINUTE;

/** Names a version of the app: its static prefix, less a cache key that is the conversation's own. */
export function versionOf({ declared, instructions, settings }: SentPrompt, { ownKey }: TurnTrend): number {
  return crc32(
    declared + instructions + JSON.stringify(ownKey ? { ...settings, prompt_cache_key: undefined } : settings),
  );
}

/** Versions A, B, C on three turns give 2 shifts. Going back to A gives none. `other` is the agent's start before this one. */
export function trendAfter(
  before: Turn | undefined,
  other: SentPrompt | undefined,
  current: SentPrompt,
  missed: boolean,
): TurnTrend {
  if (!before) {
    const key = current.settings.prompt_cache_key;
    const ownKey = key !== undefined && other !== undefined && other.settings.prompt_cache_key !== key;
    return { began: current.at, ownKey: ownKey || undefined, missed: missed || undefined };
  }
  const { began, ownKey, formerPrefixes, shifts = 0, ownChanges } = before.trend;
  const [old, now] = [versionOf(before.sent, before.trend), versionOf(current, before.trend)];
  const isSameKey = before.sent.key === current.key;
  const isOwnChange = old === now && !isSameKey && before.sent.model === current.model;
  const others = formerPrefixes?.filter((prefix) => prefix !== now) ?? [];
  return {
    began,
    ownKey,
    missed: (missed && isSameKey) || undefined,
    ownChanges: isOwnChange ? (ownChanges ?? 0) + 1 : ownChanges,
    formerPrefixes: old === now ? formerPrefixes : [old, ...others].slice(0, FORMER_PREFIXES),
    shifts: old === now || formerPrefixes?.includes(now) ? undefined : shifts + 1,
  };
}

interface RolloutEvidence {
  /** Absent at a conversation's start. */
  readonly before: TurnTrend | undefined;
  readonly after: TurnTrend;
  /** The turn is of another version than the one before it. */
  readonly isShift: boolean;
  /** When another conversation first went from the same version to the same version, if one has. */
  readonly firstSeenAt: number | undefined;
  /** Conversations also start on the new version. */
  readonly startsSo: boolean;
  /** Another request has sent this static prefix by now. */
  readonly isWarmNow: boolean;
}

/**
 * Whether a change reaches each conversation once, as a deploy does. Say a change from version A to B was first seen at
 * 12:00. It is a rollout in a conversation that began at 11:50. One that began at 12:30 should have started on B, so
 * there it is a fault.
 */
export function isRollout({ cause, place }: Explanation, evidence: RolloutEvidence): boolean {
  const { before, after, isShift, firstSeenAt, startsSo, isWarmNow } = evidence;
  if (cause === 'toolpin') return (after.ownChanges ?? 0) <= MAX_SHIFTS;
  if (cause === 'provider' || cause === 'no_breakpoint' || cause === 'host_changed') return false;
  // A start may have a cache key of its own, or have gone out beside the one that wrote its static prefix.
  if (!before) return place === 'prompt_cache_key' || isWarmNow;
  if (!isShift) return false;
  // It went back to a version that it had before, as between the replicas of a rolling deploy.
  if (after.shifts === undefined) return true;
  if (after.shifts > MAX_SHIFTS) return false;
  // Under a cache key of its own, a conversation finds no version warm.
  if (firstSeenAt === undefined) return isWarmNow || startsSo;
  // A conversation that began after a deploy is on the new version from its start.
  return (after.began ?? 0) <= firstSeenAt + (startsSo ? ROLLOUT_MS : 0);
}
