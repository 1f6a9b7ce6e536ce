import { graph, type Row } from '../panels.ts';
import { lost, perHour, perSecond, saved } from '../queries.ts';

export const costs: Row = {
  title: 'Dollars and causes',
  panels: [
    graph(
      { title: 'Dollars an hour', unit: 'currencyUSD' },
      { spent: perHour('input_dollars_total'), 'saved (estimate)': saved(perHour), lost: lost(perHour) },
    ),
    graph(
      { title: 'Dollars lost an hour, by cause', unit: 'currencyUSD' },
      { '{{cause}}': perHour('missed_dollars_total', 'cause') },
    ),
    graph(
      { title: 'Tokens missed a second, by cause', unit: 'short', description: 'Unpriced models are included.' },
      { '{{cause}}': perSecond('missed_tokens_total', 'cause') },
    ),
  ],
};
