import { graph, type Row } from '../panels.ts';
import { hitRate, lost, perHour, perSecond, saved } from '../queries.ts';

export function breakdown(label: 'tenant' | 'model'): Row {
  const line = (expr: string) => ({ [`{{${label}}}`]: `label_replace(${expr}, "${label}", "(none)", "${label}", "")` });
  return {
    title: `By ${label}`,
    panels: [
      graph({ title: `Hit rate by ${label}`, unit: 'percentunit' }, line(hitRate(perSecond, label))),
      graph({ title: `Saved an hour by ${label} (estimate)`, unit: 'currencyUSD' }, line(saved(perHour, label))),
      graph({ title: `Lost an hour by ${label}`, unit: 'currencyUSD' }, line(lost(perHour, label))),
    ],
  };
}
