import { addWeights } from '../hash.ts';
import { type Depth, joinDepths } from './depths.ts';

/**
 * The ledger follows one real cache and four imagined ones, a lane each: what toolpin sent, what the app would have
 * sent directly, its own list in one order, a list that keeps all of the conversation's tools, and the agent's pin.
 */
export const LANES = ['sent', 'direct', 'own', 'kept', 'pin'] as const;
export type Lane = (typeof LANES)[number];

const LANE_SALT: Record<Lane, number> = { sent: 0, direct: 1, own: 2, kept: 3, pin: 4 };

/** Small enough for V8 to keep keys as integers. A chance match only spoils an estimate. */
const KEY_RANGE = 2 ** 30;

/** Names a tool list under a model, settings and instructions, in one lane. */
export function prefixKey(lane: Lane, context: number, list: number): number {
  return (addWeights(context, list) + LANE_SALT[lane]) % KEY_RANGE;
}

/** Providers look for a cached prefix only this many turns back. */
const LOOKBACK_TURNS = 20;

export interface Warmth {
  /** Of this conversation. */
  depths: readonly Depth[];
  /** When the agent last sent each opening. */
  openings: ReadonlyMap<number, number>;
  turn: number;
  now: number;
  ttlMs: number;
  floorTokens: number;
}

function isLive(depth: Depth, warmth: Warmth): boolean {
  return warmth.now - depth[2] < warmth.ttlMs && warmth.turn - depth[3] <= LOOKBACK_TURNS;
}

export function isOpeningWarm(warmth: Warmth, key: number): boolean {
  return warmth.now - (warmth.openings.get(key) ?? -Infinity) < warmth.ttlMs;
}

/** How many tokens of this conversation are cached under `key`. */
export function depthOf(warmth: Warmth, key: number): number {
  return warmth.depths.find((entry) => entry[0] === key && isLive(entry, warmth))?.[1] ?? 0;
}

/** The tokens that the provider should read under `key`, whose opening is `openingTokens` long. */
export function cachedTokens(warmth: Warmth, key: number, openingTokens: number): number {
  const tokens = depthOf(warmth, key) || (isOpeningWarm(warmth, key) ? openingTokens : 0);
  return tokens >= warmth.floorTokens ? tokens : 0;
}

export function deepen(warmth: Warmth, fresh: readonly Depth[]): Depth[] {
  return joinDepths(
    fresh,
    warmth.depths.filter((entry) => isLive(entry, warmth)),
  );
}
