import { cachedTokens, prefixKey } from '../ledger/warmth.ts';
import { contestedNames, pinEntries } from './catalogue.ts';
import { isTimeToKeep } from './keeping.ts';
import { agentIsOverdrawn, conversationIsOverdrawn, lendingObstacle, mayLend, sizeObstacle } from './lending.ts';
import { ownPlan, type Plan } from './plan.ts';
import { isSteady, type Previous, type Situation } from './situation.ts';
import { covers, grow, holds, keepsShapes, lentBy, type Tool, type ToolList } from './tools.ts';

/** After this many new conversations with the same bytes, a new order of `properties` is taken as meant. */
const OPENINGS_THAT_MEAN_IT = 3;

interface Candidate {
  list: ToolList;
  reason: string;
  /** What sending such lists has been worth to this agent, set against the price of this one request. */
  worth: number;
}

/** Chooses the list to send. Pure. */
export function plan(situation: Situation): Plan {
  const { declared, previous } = situation;
  if (situation.mode === 'observe') return ownPlan(declared, 'observe');
  if (situation.holdout) return ownPlan(declared, 'holdout');
  if (situation.suspended.has('order')) return ownPlan(declared, 'suspended');
  if (situation.isRetry) return ownPlan(declared, 'mask-ignored');
  if (!previous && declared.tools.length === 0) return ownPlan(declared, 'no-tools');
  if (!previous && situation.midway) return ownPlan(declared, 'mid-conversation');
  return (previous && isSteady(previous, declared) && carryOn(situation, previous)) || decide(situation);
}

export function meansItsShapes({ agent, declared, previous }: Situation): boolean {
  const seen = agent.reshaped.find(([list]) => list === declared.id)?.[1] ?? 0;
  return !previous && seen + 1 >= OPENINGS_THAT_MEAN_IT;
}

/** While the app's tools stay the same, so do the provider's. */
function carryOn(situation: Situation, { sent }: Previous): Plan | undefined {
  const { declared } = situation;
  if (!covers(sent, declared)) return undefined;
  const lent = lentBy(sent, declared);
  if (lent.length > 0) {
    const obstacle = conversationIsOverdrawn(situation) ? 'not-paying' : lendingObstacle(situation);
    if (obstacle) return planFor(situation, ownList(situation), obstacle);
    if (!lent.every((tool) => mayLend(situation, tool))) return undefined;
  }
  return planFor(situation, sent, 'unchanged');
}

function decide(situation: Situation): Plan {
  const { declared, previous, mode } = situation;
  const own = ownList(situation);
  const ownReason = own.id === declared.id ? 'own-list' : 'known-order';
  const overdrawn = previous?.turn.lent ? conversationIsOverdrawn(situation) : agentIsOverdrawn(situation);

  let best = planFor(situation, own, ownReason);
  let bestPrice = price(situation, best);
  let passedOver: string | undefined;
  let obstacle: string | undefined | null = null;
  for (const candidate of candidates(situation)) {
    const { list } = candidate;
    if (list.tools.length === declared.tools.length) continue;
    if (obstacle === null) obstacle = lendingObstacle(situation) ?? (overdrawn ? 'not-paying' : undefined);
    const refusal = obstacle ?? sizeObstacle(situation, list, list.tools.length);
    passedOver ??= refusal ?? 'not-cheaper';
    if (refusal) continue;
    const lending = planFor(situation, list, candidate.reason);
    const lendingPrice = mode === 'always' ? -Infinity : price(situation, lending) - candidate.worth;
    if (lendingPrice < bestPrice) [best, bestPrice] = [lending, lendingPrice];
  }
  if (best.name !== 'untouched' && passedOver !== 'not-paying') return best;
  return { ...best, reason: passedOver ?? (wouldShare(situation) ? 'no-tenant' : ownReason) };
}

/** The app's own definitions, in the order and spelling that the provider has cached. */
function ownList(situation: Situation): ToolList {
  const { declared, previous, recent, warmth } = situation;
  const strict = meansItsShapes(situation);
  const same = [...(previous ? [previous.sent] : []), ...recent].filter(
    (list) => list.set === declared.set && covers(list, declared) && (!strict || keepsShapes(list, declared)),
  );
  if (same.length < 2) return same[0] ?? declared;
  // Of several spellings, the one that this conversation has cached wins, then the app's own, then the first seen.
  const context = situation.context({});
  const isDeep = (list: ToolList): boolean =>
    warmth.depths.some(([key]) => key === prefixKey('sent', context, list.weight));
  return (
    same.find(isDeep) ??
    same.find((list) => list.id === declared.id && keepsShapes(same[0]!, list) === false) ??
    same[0]!
  );
}

/** Lists that cover the app's, in the order in which `always` mode prefers them. */
function candidates(situation: Situation): Candidate[] {
  const { declared, previous, agent, recent, pin, filed, sharing, warmth } = situation;
  const contested = contestedNames(agent.catalogue, warmth.now);
  const strict = meansItsShapes(situation);
  const pinned = new Set(pinEntries(agent.catalogue, declared, warmth.now).map(({ weight }) => weight));
  // One long conversation can keep a list warm long after the app has retired or edited a tool of it.
  const isCurrent = (tool: Tool): boolean =>
    pinned.has(tool.weight) || [previous?.sent, previous?.owned, filed].some((list) => list && holds(list, tool));
  const lendable = (tool: Tool): boolean => mayLend(situation, tool) && !contested.has(tool.name) && isCurrent(tool);
  const serves = (list: ToolList): boolean =>
    covers(list, declared) && lentBy(list, declared).every(lendable) && (!strict || keepsShapes(list, declared));
  const grown = (base: readonly Tool[]): ToolList => {
    const list = grow(strict ? base.map((tool) => declared.byName.get(tool.name) ?? tool) : base, declared, lendable);
    return recent.find((other) => other.set === list.set && keepsShapes(other, list) && serves(other)) ?? list;
  };

  const found: Candidate[] = [];
  const gainPin = sharing || filed ? agent.gainPin : -Infinity;
  // A pin file is the operator's word that its write will pay, until the estimates say otherwise.
  const filedWorth = agent.gainPin < -agent.write ? agent.gainPin : Infinity;
  const usesFile = filed !== undefined && declared.tools.some((tool) => holds(filed, tool));
  if (previous && serves(previous.sent)) {
    const worth = Math.max(agent.gainKept, usesFile ? filedWorth : gainPin);
    found.push({ list: previous.sent, reason: 'previous-turn', worth });
  }
  if (usesFile) found.push({ list: grown(withoutRepeats(filed.tools, pin)), reason: 'pin-file', worth: filedWorth });
  else if (pin) {
    // A start that can read some other list needs the pin only for the changes to come.
    const worth = !previous && recent.some(serves) ? Math.min(gainPin, agent.gainPinLater) : gainPin;
    found.push({ list: grown(pin), reason: 'pin', worth });
  }
  if (previous) {
    const list = grown(previous.owned.tools);
    const worth = isTimeToKeep(situation, list) ? agent.gainKept : Math.min(0, agent.gainKept);
    found.push({ list, reason: 'grown', worth });
  }
  for (const list of recent) {
    if (serves(list)) found.push({ list, reason: 'warm-list', worth: Math.min(0, sharing ? gainPin : agent.gainKept) });
  }
  return found;
}

function withoutRepeats(first: readonly Tool[], second: readonly Tool[] = []): Tool[] {
  const names = new Set(first.map(({ name }) => name));
  return [...first, ...second.filter(({ name }) => !names.has(name))];
}

/** Whether other conversations of this agent declared tools that a tenant would let it borrow. */
function wouldShare({ sharing, agent, declared }: Situation): boolean {
  return !sharing && agent.catalogue.some(({ name, lendable }) => lendable && !declared.byName.has(name));
}

function planFor(situation: Situation, list: ToolList, reason: string): Plan {
  const { declared, previous, settings } = situation;
  if (list.id === declared.id) return ownPlan(declared, reason);
  const lent = lentBy(list, declared);
  const restored: Record<string, string> = {};
  for (const name of declared.tools.length === 0 ? situation.toolSettings : []) {
    const before = previous?.turn.settings[name];
    if (settings[name] === undefined && (before === 'true' || before === 'false')) restored[name] = before;
  }
  return { name: lent.length > 0 ? 'masked' : 'reordered', reason, list, lent, restored };
}

/** What a plan adds to the cost of writing the rest of the prompt. */
function price(situation: Situation, { list, restored }: Plan): number {
  const { rates, tokensPerByte, instructionBytes, historyBytes, warmth } = situation;
  const opening = (list.size + instructionBytes) * tokensPerByte;
  const tokens = opening + historyBytes * tokensPerByte;
  if (tokens < warmth.floorTokens) return tokens * rates.input;
  const cached = cachedTokens(warmth, prefixKey('sent', situation.context(restored), list.weight), opening);
  return tokens * rates.write - Math.min(cached, tokens) * (rates.write - rates.read);
}
