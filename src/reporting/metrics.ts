import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Clock } from '../base/clock.ts';
import { OPTIONAL_REPAIRS } from '../domain/repairs.ts';
import { type Bill, type Report, SAVING_KINDS } from '../domain/report.ts';
import type { StoreHealth } from '../store/store.ts';
import { SERIES_LABELS, type Series, seriesKey, SeriesLimit } from './series.ts';
import { isTelling } from './window.ts';

const OVERHEAD_BUCKETS = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25];
const FIRST_BYTE_BUCKETS = [0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 300];

/** The metrics that have the four labels of a series. To add one, list it here and count it in `Metrics.record`. */
function requestMetrics(registry: Registry) {
  const options = (name: string, help: string, more: string[] = []) => ({
    name: `toolpin_${name}`,
    help,
    labelNames: [...SERIES_LABELS, ...more],
    registers: [registry],
  });
  const counter = (name: string, help: string, ...more: string[]): Counter =>
    new Counter(options(`${name}_total`, help, more));
  const byArm = (name: string, help: string): Counter =>
    counter(`arm_${name}`, `${help}, by arm of the holdout.`, 'arm');
  const byAgent = (name: string, help: string, ...more: string[]): Counter =>
    counter(`agent_${name}`, `${help}, by agent.`, 'agent', 'agent_name', ...more);
  const seconds = (name: string, help: string, buckets: number[]): Histogram =>
    new Histogram({ ...options(`${name}_seconds`, help), buckets });
  return {
    requests: counter('requests', 'Requests, by what toolpin sent and what the cache did.', 'plan', 'outcome'),
    input: counter('input_tokens', 'Input tokens, cache reads and writes included.'),
    unmeasured: counter('unmeasured_input_tokens', 'Input tokens of replies with no cached count.'),
    cached: counter('cached_tokens', "Input tokens read from the provider's cache."),
    written: counter('cache_write_tokens', "Input tokens written to the provider's cache."),
    output: counter('output_tokens', 'Output tokens.'),
    warm: counter('warm_requests', 'Requests that should have read the cache.'),
    warmZero: counter('warm_zero_cached', 'Warm requests that read nothing.'),
    collapsed: counter('warm_collapsed', 'Warm requests that collapsed, rollouts aside.'),
    expected: counter('expected_cached_tokens', 'Tokens that should have been read.'),
    missedTokens: counter('missed_tokens', 'Tokens that missed the cache, by cause.', 'cause'),
    missedDollars: counter('missed_dollars', 'What the missed tokens cost, by cause.', 'cause'),
    paid: counter('input_dollars', 'Cost of the input tokens at list prices.'),
    direct: counter('direct_input_dollars', 'An estimate of the same cost with no proxy.'),
    auto: counter('auto_input_dollars', 'An estimate of the same cost in auto mode.'),
    saved: counter('repair_saved_dollars', 'What a repair saved, on the requests where it did.', 'repair'),
    cost: counter('repair_cost_dollars', 'What it cost on the others. Its saving is the difference.', 'repair'),
    wouldSave: counter('repair_would_save_dollars', 'What a repair that is off would have saved, likewise.', 'repair'),
    wouldCost: counter('repair_would_cost_dollars', 'What it would have cost on the others.', 'repair'),
    armRequests: byArm('requests', 'Requests with a cached count'),
    armInput: byArm('input_tokens', 'Their input tokens'),
    armCached: byArm('cached_tokens', 'Their cached tokens'),
    armPaid: byArm('input_dollars', 'Their input cost'),
    armDirect: byArm('direct_input_dollars', 'An estimate of their input cost with no proxy'),
    agentWarm: byAgent('warm_requests', 'Warm starts and turns, rollouts aside', 'kind'),
    agentCollapsed: byAgent('warm_collapsed', 'Those that collapsed', 'kind'),
    agentSpent: byAgent('input_units', 'Cost of input, in uncached tokens'),
    agentWasted: byAgent('wasted_units', 'Cost of avoidable misses, in uncached tokens', 'cause'),
    agentWastedDollars: byAgent('wasted_dollars', 'Cost of avoidable misses'),
    pings: counter('pings', "Keep-warm's pings, by what the cache did.", 'outcome'),
    pingDollars: counter('ping_dollars', 'What they cost. It is part of the cost of input.'),
    blockedCalls: counter('blocked_calls', 'Calls to lent tools that were withheld from the app.'),
    droppedReasoning: counter('reasoning_dropped', 'Items of earlier reasoning that no longer fit their prefix.'),
    fallbacks: counter('fallbacks', "Times that the app's own request replaced the plan.", 'reason'),
    overhead: seconds('overhead', "From the end of the app's body to the upstream request.", OVERHEAD_BUCKETS),
    firstByte: seconds('first_byte', "From the upstream request to the provider's first byte.", FIRST_BYTE_BUCKETS),
  };
}

export class Metrics {
  readonly registry = new Registry();
  readonly #metrics = requestMetrics(this.registry);
  readonly #series = new SeriesLimit();
  readonly #agents = new SeriesLimit();
  /** The combinations whose repairs have their series. */
  readonly #priced = new WeakSet<Series>();
  readonly #now: Clock;

  /** A store with no `health` cannot fail. */
  constructor(now: Clock, health?: StoreHealth) {
    this.#now = now;
    const up = new Gauge({
      name: 'toolpin_store_up',
      help: '0 while the store is failing, and 1 otherwise.',
      registers: [this.registry],
      collect: (): void => up.set(health?.up === false ? 0 : 1),
    });
    const errors = new Counter({
      name: 'toolpin_store_errors_total',
      help: 'Calls to the store that failed, and corrupt records.',
      registers: [this.registry],
      collect(): void {
        errors.reset();
        errors.inc(health?.errors ?? 0);
      },
    });
  }

  record(report: Report): void {
    const { plan, outcome, fallback, usage, firstByteMs } = report;
    const metrics = this.#metrics;
    const series = this.#series.seriesFor(report);
    if (report.ping) return this.#recordPing(report, series);
    series.with('plan', plan).with('outcome', outcome).add(metrics.requests, 1);
    if (fallback) series.with('reason', fallback).add(metrics.fallbacks, 1);
    series.add(metrics.blockedCalls, report.blockedCalls);
    series.add(metrics.droppedReasoning, report.droppedReasoning);
    metrics.overhead.observe(series.labels, report.overheadMs / 1000);
    if (firstByteMs !== undefined) metrics.firstByte.observe(series.labels, firstByteMs / 1000);
    series.add(metrics.output, usage?.output);
    // Input with no cached count stays out of the hit rate's denominator, where it would pass for a miss.
    if (usage?.cached === undefined) series.add(metrics.unmeasured, usage?.input);
    else this.#recordCache(report, series);
  }

  async scrape(): Promise<string> {
    for (const limit of [this.#series, this.#agents]) limit.flush();
    const idle = new Set([this.#series, this.#agents].flatMap((limit) => [...limit.expire(this.#now())]));
    for (const metric of idle.size > 0 ? Object.values(this.#metrics) : []) {
      const { values } = await metric.get();
      for (const { labels } of values) {
        const { le: _bucket, ...series } = labels;
        if (idle.has(seriesKey(series))) metric.remove(series);
      }
    }
    return this.registry.metrics();
  }

  /** A ping counts against the saving, and in no figure of requests or tokens. */
  #recordPing({ outcome, bill }: Report, series: Series): void {
    const metrics = this.#metrics;
    series.with('outcome', outcome).add(metrics.pings, 1);
    for (const dollars of [metrics.pingDollars, metrics.paid, metrics.auto]) series.add(dollars, bill?.paid);
    series.with('arm', 'treated').add(metrics.armPaid, bill?.paid);
    if (bill) this.#recordRepairs(bill, series);
  }

  /** A counter cannot go down, so gains and losses have one each. All start at zero, since `rate` misses a first sample. */
  #recordRepairs({ saved, wouldSave }: Bill, series: Series): void {
    const metrics = this.#metrics;
    const isNew = !this.#priced.has(series);
    this.#priced.add(series);
    for (const [kinds, amounts, gains, losses] of [
      [SAVING_KINDS, saved, metrics.saved, metrics.cost],
      [OPTIONAL_REPAIRS, wouldSave, metrics.wouldSave, metrics.wouldCost],
    ] as const) {
      for (const repair of kinds) {
        const dollars = amounts?.[repair] ?? 0;
        if (isNew || dollars > 0) series.with('repair', repair).add(gains, dollars);
        if (isNew || dollars < 0) series.with('repair', repair).add(losses, -dollars);
      }
    }
  }

  #recordCache(report: Report, series: Series): void {
    const { warm, bill, miss } = report;
    const { input, cached, written } = report.usage!;
    const metrics = this.#metrics;
    series.add(metrics.input, input);
    series.add(metrics.cached, cached);
    series.add(metrics.written, written);
    series.add(metrics.expected, report.expectedTokens);
    series.add(metrics.warm, Number(warm));
    series.add(metrics.warmZero, Number(warm && cached === 0));
    series.add(metrics.collapsed, Number(warm && report.outcome === 'collapse' && !report.rollout));
    series.add(metrics.paid, bill?.paid);
    series.add(metrics.direct, bill?.direct);
    series.add(metrics.auto, bill?.auto);
    if (bill) this.#recordRepairs(bill, series);
    if (miss) {
      const withCause = series.with('cause', miss.cause);
      withCause.add(metrics.missedTokens, miss.tokens);
      withCause.add(metrics.missedDollars, miss.dollars);
    }
    this.#recordAgent(report, series);
    // A request that was never looked up was never drawn into an arm.
    if (report.agent === undefined) return;
    const withArm = series.with('arm', report.holdout ? 'holdout' : 'treated');
    withArm.add(metrics.armRequests, 1);
    withArm.add(metrics.armInput, input);
    withArm.add(metrics.armCached, cached);
    withArm.add(metrics.armPaid, bill?.paid);
    withArm.add(metrics.armDirect, bill?.direct);
  }

  #recordAgent(report: Report, parent: Series): void {
    const metrics = this.#metrics;
    const series = this.#agents.seriesForAgent(parent, report);
    if (!series) return;
    series.add(metrics.agentSpent, report.units);
    if (!isTelling(report)) return;
    const withKind = series.with('kind', report.start ? 'start' : 'turn');
    withKind.add(metrics.agentWarm, 1);
    if (report.outcome === 'collapse') withKind.add(metrics.agentCollapsed, 1);
    if (!report.miss) return;
    series.with('cause', report.miss.cause).add(metrics.agentWasted, report.miss.units);
    series.add(metrics.agentWastedDollars, report.miss.dollars);
  }
}
