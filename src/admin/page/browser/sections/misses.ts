import { count, dollars, tenantName } from '../format.ts';
import { card, causeAt, empty, storeIsDown, table, time, twoLines } from '../parts.ts';

export const misses = card('Recent misses', 'From every replica', ({ stored, now }) => {
  if (!stored) return storeIsDown();
  if (stored.misses.length === 0) return empty('No recent misses.');
  return table(
    'Misses',
    [
      { title: 'Time', cell: ({ at }) => time(at, now) },
      { title: 'Tenant and model', cell: ({ tenant, model }) => twoLines(tenantName(tenant), model) },
      { title: 'Plan and reason', cell: ({ plan, reason }) => twoLines(plan, reason) },
      { title: 'Cause', kind: 'long', cell: ({ cause, place, advice }) => twoLines(causeAt(cause, place), advice) },
      { title: 'Tokens', kind: 'number', cell: (miss) => count(miss.tokens) },
      { title: 'Cost', kind: 'number', cell: (miss) => dollars(miss.dollars) },
    ],
    stored.misses,
    ({ id }) => id,
  );
});
