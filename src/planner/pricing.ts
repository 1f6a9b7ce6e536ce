// Prices a plan in token units. The real plan, the shadow policies and the savings estimate all come through here.
import { NO_WARMING, ttlWithPings } from '../cache/lifetimes.ts';
import { type CachePolicy, costOf, findEntry, forecast, prefixKey, type Shape } from '../cache/model.ts';
import type { PlanInput } from '../domain/lookup.ts';
import { type Layout, NO_SETTINGS, type Plan, type Warming } from '../domain/plan.ts';
import type { Coverage } from '../domain/prompt.ts';

export const FULL_COVERAGE: Coverage = { tools: true, staticPrefix: true, history: true };

/** The request's settings as they go out under a plan. */
export function settingsUnder(
  { prompt }: PlanInput,
  { restored, cacheKey }: Pick<Plan, 'restored' | 'cacheKey'>,
): Record<string, string> {
  if (restored === NO_SETTINGS && cacheKey === undefined) return prompt.settings;
  const settings = { ...prompt.settings };
  for (const [name, value] of Object.entries(restored)) {
    if (value === prompt.toolSettings[name]) delete settings[name];
    else settings[name] = value;
  }
  if (cacheKey !== undefined) settings[prompt.cacheKeySetting!] = cacheKey;
  return settings;
}

export function promptTokens(
  { size }: PlanInput,
  { tokens, instructions }: Pick<Layout, 'tokens'> & Partial<Pick<Plan, 'instructions'>>,
): number {
  const text = instructions ? instructions.staticTokens + instructions.historyTokens : size.instructions;
  return tokens * size.scale + text + size.history;
}

/** The warming of the entries that this request may read: its previous turn's, or else its agent's last start's. */
export function warmingBefore({ previous, agent }: Pick<PlanInput, 'previous' | 'agent'>): Warming {
  return (previous?.turn.sent ?? agent.stats.start)?.warming ?? NO_WARMING;
}

/** How long those entries should have lasted. */
export function previousTtlMs(input: PlanInput): number {
  return ttlWithPings(warmingBefore(input), input.model.capabilities);
}

/** How long ago the agent last sent a static prefix. */
export function idleMsOf({ agent, now }: PlanInput, key: number): number {
  return now - (agent.stats.prefixes.get(key) ?? -Infinity);
}

/**
 * A plan as one policy's cache would see it. Take 3,000 tokens of tools, 1,000 of instructions and 5,500 of history, of
 * which the previous turn sent 5,000. `staticTokens` is 4,000 and `historyTokens` 9,000. Another list has another key,
 * and its `historyTokens` is 0.
 */
export function shapeOf(input: PlanInput, plan: Plan, policy: CachePolicy): Shape {
  const { prompt, model, size, previous, now } = input;
  const { instructions } = plan;
  // These policies always send a set of tools in the same order, so the set hash names their list.
  const list = policy === 'own' || policy === 'kept' || policy === 'pin' ? plan.list.setHash : plan.list.hash;
  const key = prefixKey(
    policy,
    { model: model.name, instructions: instructions?.hash ?? input.instructions, settings: settingsUnder(input, plan) },
    list,
  );
  const toolTokens = plan.list.tokens * size.scale;
  const staticTokens = toolTokens + (instructions?.staticTokens ?? size.instructions);
  const staticIdleMs = idleMsOf(input, key);
  // A plan that leaves out earlier in-band changes cannot read the turns that were cached with them.
  const dropsChanges = policy === 'sent' && plan.changes.length === 0 && previous?.turn.tools.layout.changes;
  const entry = previous && !dropsChanges ? findEntry(previous.turn.cache, key, previous.turn.number + 1) : undefined;
  const renewedAt = entry?.[3] === previous?.turn.number ? previous?.readAt : undefined;
  return {
    key,
    tokens: promptTokens(input, plan),
    uncachedTokens: size.uncached + (instructions?.uncachedTokens ?? 0),
    toolTokens,
    staticTokens,
    staticIdleMs: prompt.hasLongPrefix && staticIdleMs < model.capabilities.longTtlMs ? 0 : staticIdleMs,
    historyTokens: entry ? staticTokens + Math.min(entry[1], size.unedited) : 0,
    historyIdleMs: entry ? now - (renewedAt ?? entry[2]) : Infinity,
  };
}

/** What a prompt costs with these prefixes cached. */
export function priceShape(input: PlanInput, shape: Shape, coverage: Coverage): number {
  const { capabilities, rates } = input.model;
  const use = forecast(shape, coverage, capabilities.minTokens, previousTtlMs(input));
  return costOf(
    shape.tokens + shape.uncachedTokens,
    use,
    rates,
    warmingBefore(input).longTtl ? rates.writeLong : rates.write,
  );
}

/** What a choice of tools costs now. Breakpoints are chosen after it, so it counts on getting them. */
export function price(input: PlanInput, plan: Plan): number {
  return priceShape(input, shapeOf(input, input.head ? { ...plan, ...input.head } : plan, 'sent'), FULL_COVERAGE);
}
