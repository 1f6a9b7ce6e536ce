// What one replica keeps of a path's latest requests.
import { HOUR, MINUTE, SECOND } from '../base/clock.ts';
import { printable } from '../base/text.ts';
import { adviceOn } from '../diagnosis/advice.ts';
import { BENIGN_CAUSES } from '../diagnosis/cause.ts';
import type { Miss, Outcome, Report } from '../domain/report.ts';
import { changeAtPlace } from './journal/entries.ts';
import { floorTo } from './journal/layout.ts';
import type { Alert, AlertEvidence } from './journal/types.ts';

/** Requests: how many warm ones a collapse is judged on, and how many of any kind are kept to judge waste. */
export const COLLAPSE_WINDOW = 10;
export const WASTE_WINDOW = 60;
const MAX_LOSSES = 60;
/** The pace of a loss is that of this last stretch, unless the traffic is sparser. */
const PACE_MS = 5 * MINUTE;
const MAX_CHANGE_LENGTH = 300;

/** One request with a cached count. Only an avoidable miss has evidence. Those of 0.1.0 have no agent and no costs. */
export interface Sample extends Partial<AlertEvidence> {
  at: number;
  /** `cold` for any request that says nothing of the cache's health. */
  outcome: Outcome;
  start?: true | undefined;
  /** It missed as part of a deploy. */
  rollout?: true | undefined;
  /** What its input cost, and what of that was lost, in token units. */
  spent?: number;
  lost?: number;
  agent?: string | undefined;
  rewritten?: boolean;
  priced?: boolean;
}

/** What one replica has lately seen of a path. The oldest come first. */
export interface Window {
  replica: string;
  samples: Sample[];
  /** What avoidable misses cost, for each minute that had any. */
  losses: [minute: number, tokens: number, dollars: number][];
  /** The replica has shut down. */
  left?: boolean;
}

/** Whether a request's outcome says anything of the cache's health. */
export function isTelling({ warm, rollout, miss }: Report): boolean {
  return warm && !rollout && !(miss && BENIGN_CAUSES.has(miss.cause));
}

export function avoidableMiss(report: Report): Miss | undefined {
  return isTelling(report) ? report.miss : undefined;
}

export function isWarm({ outcome }: Sample): boolean {
  return outcome !== 'cold';
}

export function isCollapse(sample: Sample | undefined): boolean {
  return sample?.outcome === 'collapse';
}

export function count(samples: readonly Sample[], outcome: Outcome): number {
  return samples.reduce((sum, sample) => sum + Number(sample.outcome === outcome), 0);
}

export function lastWarm(samples: readonly Sample[]): Sample[] {
  return samples.filter(isWarm).slice(-COLLAPSE_WINDOW);
}

export function lastWarmTurns(samples: readonly Sample[]): Sample[] {
  return lastWarm(samples.filter(({ start }) => !start));
}

/** Nothing for a request that failed, or whose reply had no cached count. */
export function sampleOf(report: Report): Sample | undefined {
  const { at, outcome, agent, agentName, client, conversation, traceId, requestId } = report;
  if (outcome === 'error' || outcome === 'unknown') return undefined;
  const miss = avoidableMiss(report);
  const sample: Sample = {
    at,
    outcome: isTelling(report) ? outcome : 'cold',
    start: report.start || undefined,
    rollout: report.rollout || undefined,
    spent: Math.round(report.units),
  };
  if (!miss) return sample;
  const change = changeAtPlace(miss);
  return Object.assign(sample, {
    lost: Math.round(miss.units),
    rewritten: report.plan !== 'untouched',
    priced: miss.dollars !== undefined,
    agent,
    agentName,
    client,
    conversation: conversation && printable(conversation),
    traceId,
    requestId: requestId && printable(requestId),
    cause: miss.cause,
    place: miss.place && printable(miss.place),
    change: change && printable(change, MAX_CHANGE_LENGTH),
    advice: adviceOn(report),
  });
}

/** The samples that some judgement can still use. */
function needed(samples: readonly Sample[]): Sample[] {
  const kept = new Set([...samples.slice(-WASTE_WINDOW), ...lastWarm(samples), ...lastWarmTurns(samples)]);
  return samples.filter((sample) => kept.has(sample));
}

/** `since` is the onset of the path's alert, whose losses are merged when they grow old, and never dropped. */
export function addToWindow(window: Window, sample: Sample, miss: Miss | undefined, since: number): void {
  if (window.samples.push(sample) > 2 * WASTE_WINDOW) window.samples = needed(window.samples);
  if (!miss) return;
  const { losses } = window;
  const minute = floorTo(sample.at, MINUTE);
  if ((losses.at(-1)?.[0] ?? -Infinity) < minute && losses.push([minute, 0, 0]) > MAX_LOSSES) {
    const [first, tokens, dollars] = losses.shift()!;
    if (first + MINUTE > since) losses[0] = [first, tokens + losses[0]![1], dollars + losses[0]![2]];
  }
  const loss = losses.at(-1)!;
  loss[1] += miss.tokens;
  loss[2] += miss.dollars ?? 0;
}

/** A copy to share. Of the misses with one cause and place, only the latest keeps the evidence that an alert would quote. */
export function snapshot(window: Window): Window {
  const samples = needed(window.samples);
  const keyOf = ({ outcome, cause, place }: Sample): string => `${outcome} ${cause} ${place}`;
  const latest = new Set(new Map(samples.map((sample) => [keyOf(sample), sample])).values());
  const brief = (sample: Sample): Sample => {
    const { at, outcome, start, rollout, spent, lost, agent, rewritten, priced, cause, place } = sample;
    return { at, outcome, start, rollout, spent, lost, agent, rewritten, priced, cause, place };
  };
  return {
    ...window,
    samples: samples.map((sample) => (latest.has(sample) ? sample : brief(sample))),
    losses: window.losses.map((loss): typeof loss => [...loss]),
  };
}

/** The samples of all replicas together that came after `after`, the oldest first. */
export function merged(windows: readonly Window[], after: number): Sample[] {
  return windows
    .flatMap(({ samples }) => samples.map((sample, i) => ({ sample, age: samples.length - i })))
    .filter(({ sample }) => sample.at > after)
    .sort((a, b) => a.sample.at - b.sample.at || b.age - a.age)
    .map(({ sample }) => sample);
}

/** The last of the largest group. */
function commonest(samples: Sample[], keyOf: (sample: Sample) => unknown): Sample[] {
  const groups = samples.map((sample) => samples.filter((other) => keyOf(other) === keyOf(sample)));
  return groups.reduce((best, group) => (group.length >= best.length ? group : best), []);
}

/** That of the latest miss with the commonest cause and place. */
export function evidenceOf(misses: Sample[]): AlertEvidence {
  const sameCause = commonest(misses, (sample) => sample.cause);
  const example =
    commonest(sameCause, (sample) => sample.place).findLast((sample) => sample.advice) ?? sameCause.at(-1);
  const { cause, place, change, advice, agentName, client, conversation, traceId, requestId } = example ?? {};
  return { cause, place, change, advice, agentName, client, conversation, traceId, requestId };
}

/** The tokens and dollars that were lost from the minute of `from` on. */
export function lostSince(windows: readonly Window[], from: number): [tokens: number, dollars: number] {
  const losses = windows.flatMap((window) => window.losses).filter(([minute]) => minute + MINUTE > from);
  return [losses.reduce((sum, loss) => sum + loss[1], 0), losses.reduce((sum, loss) => sum + loss[2], 0)];
}

/** It is taken over at least a minute: a burst of a second says little about an hour. */
export function paceOf(
  windows: readonly Window[],
  misses: Sample[],
  since: number,
  now: number,
): Pick<Alert, 'dollarsPerHour' | 'tokensPerHour' | 'measuredSeconds'> {
  const from = Math.max(since, Math.min(floorTo(now - PACE_MS, MINUTE), misses[0]?.at ?? now));
  const [tokens, dollars] = lostSince(windows, from);
  const span = Math.max(MINUTE, now - from);
  return {
    dollarsPerHour: misses.some(({ priced }) => priced) ? Number(((dollars * HOUR) / span).toPrecision(4)) : undefined,
    tokensPerHour: Math.round((tokens * HOUR) / span),
    measuredSeconds: Math.round(span / SECOND),
  };
}
