import { figure, type Row } from '../panels.ts';
import { hitRate, inRange, lost, saved } from '../queries.ts';

export const totals: Row = {
  title: 'In this time range',
  panels: [
    figure({ title: 'Hit rate', unit: 'percentunit', description: 'Cached over input tokens.' }, hitRate(inRange)),
    figure(
      { title: 'Spent on input', unit: 'currencyUSD', description: 'At list prices. Unpriced models are left out.' },
      inRange('input_dollars_total'),
    ),
    figure(
      { title: 'Saved (estimate)', unit: 'currencyUSD', description: 'Against no proxy. Below zero is a loss.' },
      saved(inRange),
    ),
    figure({ title: 'Lost to misses', unit: 'currencyUSD' }, lost(inRange)),
  ],
};
