import { graph, type Row } from '../panels.ts';
import { hitRate, perSecond } from '../queries.ts';

const shareOfWarm = (metric: string): string => `${perSecond(metric)} / ${perSecond('warm_requests_total')}`;

export const cache: Row = {
  title: 'Cache',
  panels: [
    graph(
      { title: 'Hit rate', unit: 'percentunit' },
      {
        actual: hitRate(perSecond),
        expected: `${perSecond('expected_cached_tokens_total')} / ${perSecond('input_tokens_total')}`,
      },
    ),
    graph(
      { title: 'Tokens a second', unit: 'short', description: 'Input includes reads and writes.' },
      {
        input: perSecond('input_tokens_total'),
        reads: perSecond('cached_tokens_total'),
        writes: perSecond('cache_write_tokens_total'),
      },
    ),
    graph(
      { title: 'Warm requests that missed', unit: 'percentunit' },
      { collapsed: shareOfWarm('warm_collapsed_total'), 'zero cached': shareOfWarm('warm_zero_cached_total') },
    ),
  ],
};
