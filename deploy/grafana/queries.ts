export const FILTERS = ['upstream', 'tenant', 'model'];

const SELECTED = ['job="$job"', ...FILTERS.map((label) => `${label}=~"$${label}"`)].join(', ');

/** Sums a counter over the chosen job, upstreams, tenants and models. */
export type Sum = (metric: string, by?: string) => string;

function summing(change: string, window: string): Sum {
  return (metric, by) => `sum${by ? ` by (${by}) ` : ''}(${change}(toolpin_${metric}{${SELECTED}}[${window}]))`;
}

export const perSecond = summing('rate', '$__rate_interval');
export const inRange = summing('increase', '$__range');
export const perHour: Sum = (metric, by) => `3600 * ${perSecond(metric, by)}`;

export function hitRate(sum: Sum, by?: string): string {
  return `${sum('cached_tokens_total', by)} / ${sum('input_tokens_total', by)}`;
}

export function saved(sum: Sum, by?: string): string {
  return `${sum('direct_input_dollars_total', by)} - ${sum('input_dollars_total', by)}`;
}

/** Zero where there was a bill and no miss, and absent where there was no price. */
export function lost(sum: Sum, by?: string): string {
  return `${sum('missed_dollars_total', by)} or 0 * ${sum('input_dollars_total', by)}`;
}

export function quantile(rank: number, histogram: string, by?: string): string {
  return `histogram_quantile(${rank}, ${perSecond(`${histogram}_bucket`, by ? `le, ${by}` : 'le')})`;
}
