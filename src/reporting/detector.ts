// Says whether a run of requests shows a failing cache: a collapse, or waste that goes on.
import type { Cause } from '../domain/report.ts';
import type { Alert } from './journal/types.ts';
import { isCollapse, lastWarm, lastWarmTurns, type Sample, WASTE_WINDOW } from './window.ts';

export interface Fault extends Pick<Alert, 'name' | 'among' | 'wastedShare'> {
  /** The requests that were judged, and those of them that show the fault. */
  readonly judged: Sample[];
  readonly misses: Sample[];
}

/** What it takes to raise an alert. It then stays up on less, so that a path on the edge does not flap. */
export interface Thresholds {
  /** Of 10 warm requests. */
  readonly collapses: number;
  /** Of the input spend, for one cause. */
  readonly wastedShare: number;
  /** How many misses of that cause, and for how many requests it must have gone on. */
  readonly misses: number;
  readonly spread: number;
  /** The same count for `provider`, for each length of window. */
  readonly byChance: readonly (readonly [requests: number, misses: number])[];
}

/**
 * A healthy cache misses up to one request in 20, which at a read price of 0.1 is already a third of the spend. So
 * `provider` needs counts that such a cache reaches less than once in ten million requests. The spread tells waste from
 * one burst, and lets a collapse be reported as one.
 */
export const TO_FIRE: Thresholds = {
  collapses: 8,
  wastedShare: 0.25,
  misses: 3,
  spread: 10,
  byChance: [
    [30, 11],
    [WASTE_WINDOW, 16],
  ],
};
export const TO_STAY: Thresholds = {
  collapses: 3,
  wastedShare: 0.125,
  misses: 2,
  spread: 0,
  byChance: [
    [30, 6],
    [WASTE_WINDOW, 9],
  ],
};

/** Turns have a window of their own, since starts still hit when a cache reads no further than the static prefix. */
export function findCollapse(
  samples: readonly Sample[],
  turns: readonly Sample[],
  { collapses }: Thresholds,
): Fault | undefined {
  for (const [among, judged] of [
    ['requests', lastWarm(samples)],
    ['turns', lastWarmTurns(turns)],
  ] as const) {
    const misses = judged.filter(isCollapse);
    if (misses.length >= collapses) return { name: 'cache_collapse', among, judged, misses };
  }
  return undefined;
}

function sum(samples: readonly Sample[], key: 'spent' | 'lost'): number {
  return samples.reduce((total, sample) => total + (sample[key] ?? 0), 0);
}

/**
 * A cause is judged from its first miss on, so that the healthy requests before a fault do not hide it. Only a hit of
 * the same kind, start or turn, speaks against it: with a user's name in the prompt, every start misses and every turn
 * hits. So it goes on until such a hit, and with none at all it needs one miss less. A deploy's first miss looks like
 * any other, so beside a deploy it needs one more.
 */
function wasteOf(cause: Cause, window: Sample[], byChance: number, thresholds: Thresholds): Fault | undefined {
  const isIts = (sample: Sample): boolean => sample.cause === cause;
  const judged = window.slice(window.findIndex(isIts));
  const misses = judged.filter(isIts);
  const wastedShare = Math.min(1, sum(misses, 'lost') / sum(judged, 'spent'));
  const last = judged.findLastIndex(isIts);
  const speaksAgainst = ({ outcome, start }: Sample): boolean => outcome === 'hit' && start === judged[last]!.start;
  const stop = judged.findIndex((sample, index) => index > last && speaksAgainst(sample));
  const named = thresholds.misses + (judged.some(({ rollout }) => rollout) ? 1 : judged.some(speaksAgainst) ? 0 : -1);
  const goesOn =
    misses.length >= (cause === 'provider' ? byChance : named) &&
    (stop === -1 ? judged.length : stop) > thresholds.spread;
  return goesOn && wastedShare > thresholds.wastedShare
    ? { name: 'cache_waste', among: 'requests', wastedShare, judged, misses }
    : undefined;
}

/** The dearest cause in the shortest window that shows any. */
export function findWaste(samples: readonly Sample[], thresholds: Thresholds): Fault | undefined {
  for (const [requests, byChance] of thresholds.byChance) {
    const window = samples.slice(-requests);
    const faults = [...new Set(window.flatMap(({ cause }) => cause ?? []))].flatMap(
      (cause) => wasteOf(cause, window, byChance, thresholds) ?? [],
    );
    if (faults.length > 0) return faults.reduce((a, b) => (b.wastedShare! > a.wastedShare! ? b : a));
  }
  return undefined;
}
