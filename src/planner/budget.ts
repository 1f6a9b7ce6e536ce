// The loss budgets. They are counted in writes of a whole prompt, the most that one wrong choice can cost.
import { MINUTE } from '../base/clock.ts';
import { ttlWithPings } from '../cache/lifetimes.ts';
import type { Shape } from '../cache/model.ts';
import type { CostUpdate } from '../domain/agent.ts';
import type { PlanInput } from '../domain/lookup.ts';
import type { Usage } from '../domain/usage.ts';

/** In writes. Guesses: enough to try a list and see it pay. */
const AGENT_BUDGET = 1.5;
const CONVERSATION_BUDGET = 3;
/** In writes. If 5% of requests miss by chance, 8 in a row do so about once in 10^10 requests. */
const UNEXPLAINED_BUDGET = 8;

/** If 5% of requests miss by chance, two in a row do so once in 400. The cache then gets the blame for a while. Guesses. */
const FAILING_MISSES = 2;
const FAILING_MS = 30 * MINUTE;

/** A read of up to this many times the estimated static prefix got no further than that. A guess. */
const STATIC_MARGIN = 1.1;

/** The share of the direct bill that may be lost outside any budget: half of the 1% that the docs promise. */
export const TOLERATED_LOSS = 0.005;

/** Whether the agent's latest requests read nothing where they should have, so that no list can be expected to. */
export function cacheIsFailing({ agent, now }: PlanInput): boolean {
  const { misses } = agent.stats.budget;
  return misses !== undefined && misses.count >= FAILING_MISSES && now - misses.at < FAILING_MS;
}

/**
 * The most that the app's request may have saved by reading the tools with which its last list began too. The cache
 * model knows only whole lists, so it takes those for written.
 */
function unseenRead({ prompt, previous, model, size, now }: PlanInput, direct: Shape): number {
  const { ttlMs, minTokens } = model.capabilities;
  const before = previous?.declared?.tools;
  if (!before || direct.staticIdleMs < ttlMs || now - previous.turn.sent.at >= ttlMs) return 0;
  let tokens = 0;
  for (const [at, tool] of prompt.tools.tools.entries()) {
    if (tool.byteHash !== before[at]?.byteHash) break;
    tokens += tool.tokens * size.scale;
  }
  return tokens < minTokens ? 0 : tokens * (model.rates.write - model.rates.read);
}

/**
 * A reply that was stopped has no counts. What it was lent is taken for lost, unless the agent has saved more than that,
 * or its provider never counts.
 */
function unseenLoss({ agent: { stats }, model }: PlanInput, lentTokens: number): number {
  const cost = Math.max(0, lentTokens) * model.rates.write;
  return stats.facts.scales && stats.budget.loss + cost > 0 ? cost : 0;
}

/**
 * What a request counts for in its agent's budget. A saving may be spent later, so only its sure part counts. `wasted`
 * is the cost of replies that were withheld.
 */
export function charge(
  input: PlanInput,
  { sent, direct }: Record<'sent' | 'direct', Shape>,
  usage: Usage | undefined,
  costs: CostUpdate,
  wasted: number,
): CostUpdate {
  const { tariff, rates } = input.model;
  const loss = costs.loss < 0 ? Math.min(0, costs.loss + unseenRead(input, direct)) : costs.loss;
  // A model with no price is taken to charge more for a write only if it reports any.
  const write = tariff || usage?.written ? costs.write : costs.write / rates.write;
  const unseen = usage ? 0 : unseenLoss(input, sent.tokens - direct.tokens);
  return {
    gains: costs.gains,
    loss: loss + wasted + unseen,
    unexplained: costs.unexplained,
    missed: costs.missed,
    write,
  };
}

/**
 * Whether the agent has lost as much as it may. With a write of 10,000 units that is 15,000, and up to one write more
 * where its shadow policies show a saving of that size. Each user may look like a new agent, so what its scope has lost
 * on the model counts too, less what this agent has saved.
 */
export function agentOverBudget(input: PlanInput, budgets = 1): boolean {
  const { agent, permissions } = input;
  const { stats, scopeFacts } = agent;
  const { loss, write } = stats.budget;
  const promised = cacheIsFailing(input) ? 0 : Math.max(0, stats.gains.kept, permissions.sharing ? stats.gains.pin : 0);
  const inWrites = (units: number): number => (write > 0 ? units / write : 0);
  const lost = Math.max(inWrites(loss), scopeFacts.loss.writes + Math.min(0, inWrites(loss)));
  return permissions.mode !== 'always' && lost > budgets * AGENT_BUDGET + Math.min(inWrites(promised), 1);
}

/**
 * Whether a conversation has lost as much as it may: 37,500 units for 10,000 tokens written at 1.25. Its agent's budget
 * counts only once it reads no history, since stopping sooner would waste the write that it has paid for.
 */
export function conversationOverBudget(input: PlanInput): boolean {
  const { previous, permissions, model, now } = input;
  if (!previous || permissions.mode === 'always') return false;
  const { limits, sent, trend } = previous.turn;
  const [loss, write] = [limits.loss ?? 0, sent.tokens * model.rates.write];
  // A turn on a new list reads nothing, and so does a short prompt where the provider caches in large steps.
  const hadItsChance = trend.missed === true || loss > write || cacheIsFailing(input);
  const readsNoHistory =
    now - sent.at >= Math.max(sent.ttlMs, ttlWithPings(sent.warming, model.capabilities)) ||
    ((sent.read ?? Infinity) <= STATIC_MARGIN * (sent.toolTokens + sent.instructionTokens) && hadItsChance);
  return loss > CONVERSATION_BUDGET * write || (readsNoHistory && agentOverBudget(input));
}

/** Whether masks or in-band changes seem to break this model's cache: they keep missing where the app's own would hit. */
export function rewritesKeepMissing({ agent: { stats } }: PlanInput): boolean {
  return stats.budget.unexplained > UNEXPLAINED_BUDGET * stats.budget.write;
}
