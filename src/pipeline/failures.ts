// What the attempts before the answered one showed, and what they cost.
import { inputCost } from '../domain/usage.ts';
import { estimateCosts } from '../planner/estimate.ts';
import type { Assessment } from './assess.ts';
import type { Exchange } from './exchange.ts';
import { blameOf, type Sent } from './fallback.ts';
import type { Lookup } from './lookup.ts';
import type { FailedAttempts } from './turn.ts';

export function ignoredMask({ attempt, answer }: Sent): boolean {
  return answer.kind === 'withheld' || attempt.reply.blockedCalls > 0;
}

export function failuresOf(exchange: Exchange, { input }: Lookup, sent: readonly Sent[]): FailedAttempts {
  const earlier = sent.slice(0, -1);
  const costOf = ({ attempt: { reply } }: Sent): number =>
    reply.usage ? inputCost(reply.usage, input.model.rates) : 0;
  const blame = earlier.map((each) => blameOf(exchange, each)).find(Boolean);
  return {
    withheld: sent.filter(ignoredMask).length,
    refused: blame?.repair,
    // A reply that was withheld from an earlier try of the app's cost about as much as this one.
    cost: earlier.reduce((sum, each) => sum + costOf(each), input.permissions.withheld * costOf(sent.at(-1)!)),
  };
}

/**
 * A plan that is sent twice reads what its first try wrote, and the estimate then has the app's own request read too.
 * That would have been as cold as the first try. This is by how much its cost was put too low.
 */
export function firstTryCredit(
  { input }: Lookup,
  [first, second]: readonly Sent[],
  { shadows, sent, estimate }: Assessment,
): number {
  const { plan, reply } = first!.attempt;
  if (second?.attempt.plan !== plan || !reply.usage) return 0;
  return Math.max(0, estimateCosts(input, plan, shadows, sent, reply.usage).bill.direct - estimate.bill.direct);
}
