import type { Report, Usage } from '../ledger/report.ts';
import { inputCost, type Tariff } from '../models/prices.ts';
import type { Findings } from './account.ts';

/** The part of a report that does not depend on how the request travelled. */
export type Summary = Findings &
  Pick<
    Report,
    'model' | 'agent' | 'mode' | 'holdout' | 'plan' | 'reason' | 'usage' | 'lentTools' | 'blockedCalls' | 'fallback'
  >;

/** The findings on a request that says nothing of the cache. */
export function unjudged(outcome: 'unknown' | 'error', bill: Report['bill']): Findings {
  return { outcome, warm: false, rollout: false, expectedTokens: 0, miss: undefined, bill };
}

/** The bill of a request that would have cost the same whatever toolpin did. */
export function plainBill(usage: Usage | undefined, tariff: Tariff | undefined): Report['bill'] {
  const paid = usage && tariff && inputCost(usage, tariff(usage.input));
  return paid === undefined ? undefined : { paid, direct: paid, auto: paid, withTenant: paid };
}
