import { graph, type Row } from '../panels.ts';
import { perHour, perSecond } from '../queries.ts';

const width = 6;

export const proxy: Row = {
  title: 'Proxy',
  panels: [
    graph(
      { title: 'Requests by outcome', unit: 'reqps', width },
      { '{{outcome}}': perSecond('requests_total', 'outcome') },
    ),
    graph({ title: 'Requests by plan', unit: 'reqps', width }, { '{{plan}}': perSecond('requests_total', 'plan') }),
    graph(
      { title: 'Withheld calls and fallbacks an hour', unit: 'short', width },
      {
        'withheld calls': perHour('blocked_calls_total'),
        'fallback: {{reason}}': perHour('fallbacks_total', 'reason'),
      },
    ),
    graph(
      { title: 'Replicas', unit: 'short', width },
      { up: 'sum(up{job="$job"})', 'with a working store': 'sum(toolpin_store_up{job="$job"})' },
    ),
  ],
};
