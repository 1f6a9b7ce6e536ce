import type { Counter } from 'prom-client';
import { DAY } from '../base/clock.ts';
import { printable } from '../base/text.ts';
import type { Report } from '../domain/report.ts';

export const SERIES_LABELS = ['upstream', 'tenant', 'api', 'model'] as const;
export type SeriesLabels = Record<(typeof SERIES_LABELS)[number], string> & { agent?: string; agent_name?: string };

export const MAX_SERIES = 250;
/** Anyone can make up a name and be refused, so failed requests may claim only this many. */
const MAX_SERIES_FOR_FAILURES = 50;
/** No tenant can have this name. */
export const OVERFLOW = '(other)';

export function seriesKey({ upstream, tenant, api, model, agent }: Partial<Record<string, string | number>>): string {
  return `${upstream}\n${tenant}\n${api}\n${model}\n${agent}`;
}

/**
 * One set of labels, and what has been added under it since the last scrape. prom-client checks and hashes the labels of
 * each increment, and a request makes about thirty.
 */
export class Series {
  readonly labels: Readonly<Record<string, string>>;
  readonly #added = new Map<Counter, { amount: number }>();
  readonly #children = new Map<string, Map<string, Series>>();

  constructor(labels: Record<string, string>) {
    this.labels = labels;
  }

  /** The series with one more label. Its values must be few. */
  with(name: string, value: string): Series {
    let byValue = this.#children.get(name);
    if (!byValue) this.#children.set(name, (byValue = new Map()));
    let child = byValue.get(value);
    if (!child) byValue.set(value, (child = new Series({ ...this.labels, [name]: value })));
    return child;
  }

  /** Adds nothing if the amount is unknown, so that it is not exported as a zero. prom-client throws on a negative one. */
  add(counter: Counter, amount: number | undefined): void {
    if (!Number.isFinite(amount)) return;
    let sum = this.#added.get(counter);
    if (!sum) this.#added.set(counter, (sum = { amount: 0 }));
    sum.amount += Math.max(0, amount!);
  }

  /** Hands the sums to their counters. */
  flush(): void {
    for (const [counter, { amount }] of this.#added) counter.inc(this.labels, amount);
    this.#added.clear();
    for (const byValue of this.#children.values()) for (const child of byValue.values()) child.flush();
  }
}

/** Bounds the combinations of upstream, tenant, API and model. Past the limit, new tenants and models share one. */
export class SeriesLimit {
  readonly #series = new Map<string, { series: Series; lastAt: number }>();

  seriesFor({ upstream, tenant = '', api, model, usage, at }: Report): Series {
    const limit = usage ? MAX_SERIES : MAX_SERIES_FOR_FAILURES;
    return (
      this.#use({ upstream, tenant, api, model: printable(model) }, at, limit) ??
      this.#use({ upstream, tenant: OVERFLOW, api, model: OVERFLOW }, at, Infinity)!
    );
  }

  /** An agent keeps its first name. It opens a combination only once it is warm, and past the limit it has none. */
  seriesForAgent({ labels }: Series, { agent, agentName = '', warm, at }: Report): Series | undefined {
    const { upstream, tenant, api, model } = labels as SeriesLabels;
    return agent === undefined
      ? undefined
      : this.#use({ agent, agent_name: agentName, upstream, tenant, api, model }, at, warm ? MAX_SERIES : 0);
  }

  flush(): void {
    for (const { series } of this.#series.values()) series.flush();
  }

  /** At the limit, forgets the combinations that have been idle for a day, and returns their keys. */
  expire(now: number): Set<string> {
    const all = this.#series.size < MAX_SERIES ? [] : [...this.#series];
    const idle = new Set(all.filter(([, { lastAt }]) => now - lastAt > DAY).map(([key]) => key));
    for (const key of idle) this.#series.delete(key);
    return idle;
  }

  #use(wanted: SeriesLabels, lastAt: number, limit: number): Series | undefined {
    let known = this.#series.get(seriesKey(wanted));
    if (!known && this.#series.size >= limit) return undefined;
    if (!known) {
      // A copy, since a slice of a string keeps the whole of it alive.
      const labels = structuredClone(wanted);
      this.#series.set(seriesKey(labels), (known = { series: new Series(labels), lastAt }));
    }
    known.lastAt = lastAt;
    return known.series;
  }
}
