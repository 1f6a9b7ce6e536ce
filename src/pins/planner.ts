import { cachedTokens, prefixKey } from '../ledger/warmth.ts';
import { chooseMarks } from './breakpoints.ts';
import { candidates, type Candidate } from './candidates.ts';
import { isCommitted, planInBand } from './in-band.ts';
import { agentIsOverdrawn, conversationIsOverdrawn, lendingObstacle, mayLend, sizeObstacle } from './lending.ts';
import { ownList } from './own-list.ts';
import { NO_MARKS, ownPlan, type Plan } from './plan.ts';
import { namePrefix } from './prefill.ts';
import { isSteady, type Previous, type Situation } from './situation.ts';
import { covers, lentBy, type ToolList } from './tools.ts';

/** Chooses what to send. Pure. */
export function plan(situation: Situation): Plan {
  const { declared, previous } = situation;
  if (previous && previous.changes.length > 0 && situation.historyHeld) return guardHeldChanges(situation, previous);
  if (situation.isRetry) return ownPlan(declared, 'mask-ignored');
  if (!isCommitted(situation)) {
    if (situation.mode === 'observe') return ownPlan(declared, 'observe');
    if (situation.holdout) return ownPlan(declared, 'holdout');
  }
  const chosen = planTools(situation);
  const marks = chooseMarks(situation);
  if (!marks.opening && !marks.history) return chosen;
  return { ...chosen, marks, reason: chosen.name === 'untouched' ? 'breakpoint' : chosen.reason };
}

function planTools(situation: Situation): Plan {
  const { declared, previous } = situation;
  const steady = isSteady(previous, declared);
  if (isCommitted(situation)) {
    const list = previous?.continues ? previous.sent : declared;
    const kept = planInBand(situation, list, previous?.changes ?? [], steady ? 'unchanged' : 'previous-turn');
    const obstacle = typeof kept === 'string' ? kept : !steady && sizeObstacleOf(situation, kept);
    return obstacle && obstacle !== 'below-floor' ? ownPlan(declared, obstacle) : (kept as Plan);
  }
  if (situation.suspended.has('order')) return ownPlan(declared, 'suspended');
  if (!previous && declared.tools.length === 0) return ownPlan(declared, 'no-tools');
  if (!previous && situation.midway) return ownPlan(declared, 'mid-conversation');
  return (previous && steady && carryOn(situation, previous)) || decide(situation);
}

/** The app went on by a response's id, so the tools that toolpin added to that history can no longer be taken out. */
function guardHeldChanges({ declared }: Situation, { changes }: Previous): Plan {
  const lent = changes.flatMap(({ added }) => added).filter(({ name }) => !declared.byName.has(name));
  return { ...ownPlan(declared, 'history-held'), changes, lent };
}

/** While the app's tools stay the same, so do the provider's. */
function carryOn(situation: Situation, { sent, changes }: Previous): Plan | undefined {
  const { declared } = situation;
  if (changes.length === 0 && !covers(sent, declared)) return undefined;
  if (changes.length === 0 && sent.tools.length === declared.tools.length) return planFor(situation, sent, 'unchanged');
  const kept = conversationIsOverdrawn(situation)
    ? 'not-paying'
    : express(situation, { list: sent, inBand: changes.length > 0 || undefined, reason: 'unchanged', worth: 0 });
  if (typeof kept === 'string') return planFor(situation, ownList(situation), kept);
  return kept.name === 'in-band' || kept.lent.every((tool) => mayLend(situation, tool)) ? kept : undefined;
}

function decide(situation: Situation): Plan {
  const { declared, previous, mode } = situation;
  const own = ownList(situation);
  const ownReason = own.id === declared.id ? 'own-list' : 'known-order';
  const overdrawn = previous?.turn.lent ? conversationIsOverdrawn(situation) : agentIsOverdrawn(situation);

  let best = planFor(situation, own, ownReason);
  let bestPrice = price(situation, best);
  let passedOver: string | undefined;
  for (const candidate of candidates(situation)) {
    if (!candidate.inBand && candidate.list.tools.length === declared.tools.length) continue;
    const other = express(situation, candidate);
    if (other === 'own-list' || (typeof other !== 'string' && other.name === 'in-band' && other.changes.length === 0))
      continue;
    const refusal = typeof other === 'string' ? other : overdrawn ? 'not-paying' : sizeObstacleOf(situation, other);
    if (!candidate.inBand || !situation.capabilities.masks) passedOver ??= refusal ?? 'not-cheaper';
    if (refusal || typeof other === 'string') continue;
    const otherPrice = mode === 'always' ? -Infinity : price(situation, other) - candidate.worth;
    if (otherPrice < bestPrice) [best, bestPrice] = [other, otherPrice];
  }
  if (best.name !== 'untouched' && passedOver !== 'not-paying') return best;
  return { ...best, reason: passedOver ?? (wouldShare(situation) ? 'no-tenant' : ownReason) };
}

/** Makes a candidate mean the app's list, or says why it cannot. */
function express(situation: Situation, { list, inBand, reason }: Candidate): Plan | string {
  const { capabilities, previous } = situation;
  if (inBand) return planInBand(situation, list, previous?.changes ?? [], reason);
  if (capabilities.masks || capabilities.inBand !== 'full') {
    const masked = lendingObstacle(situation, 'mask') ?? planFor(situation, list, reason);
    return capabilities.masks || typeof masked === 'string' ? masked : prefilled(situation, masked);
  }
  // Where a changed prefix is an error, toolpin departs from the app's list only when the app itself first does.
  return capabilities.boundPrefix ? 'bound-thinking' : planInBand(situation, list, [], reason);
}

function prefilled(situation: Situation, masked: Plan): Plan | string {
  const prefix = namePrefix(situation) ?? '';
  const ambiguous = masked.lent.some(({ name }) => name.startsWith(prefix));
  return ambiguous ? 'no-name-prefix' : { ...masked, name: 'prefilled', namePrefix: prefix };
}

function sizeObstacleOf(situation: Situation, { lent, size }: Plan): string | undefined {
  return sizeObstacle(
    situation,
    size,
    lent.length,
    lent.reduce((sum, tool) => sum + tool.size, 0),
  );
}

/** Whether other conversations of this agent declared tools that a tenant would let it borrow. */
function wouldShare({ sharing, agent, declared }: Situation): boolean {
  return !sharing && agent.catalogue.some(({ name, lendable }) => lendable && !declared.byName.has(name));
}

/** The plan that sends a list which covers the app's, with a mask if it lends. */
function planFor(situation: Situation, list: ToolList, reason: string): Plan {
  const { declared, previous, settings } = situation;
  if (list.id === declared.id) return ownPlan(declared, reason);
  const lent = lentBy(list, declared);
  const restored: Record<string, string> = {};
  for (const name of declared.tools.length === 0 ? situation.toolSettings : []) {
    const before = previous?.turn.settings[name];
    if (settings[name] === undefined && (before === 'true' || before === 'false')) restored[name] = before;
  }
  const name = lent.length > 0 ? 'masked' : 'reordered';
  return { name, reason, list, changes: [], size: list.size, lent, restored, marks: NO_MARKS };
}

/** What a plan would cost now. */
function price(situation: Situation, { list, changes, size, restored }: Plan): number {
  const { rates, tokensPerByte, instructionBytes, historyBytes, previous } = situation;
  const tokens = (size + instructionBytes + historyBytes) * tokensPerByte;
  if (tokens < situation.warmth.floorTokens) return tokens * rates.input;
  // The turns that were cached with changes in them are lost to a plan that leaves those out.
  const dropsChanges = changes.length < (previous?.changes.length ?? 0);
  const warmth = dropsChanges ? { ...situation.warmth, depths: [] } : situation.warmth;
  const key = prefixKey('sent', situation.context(restored), list.weight);
  const cached = cachedTokens(warmth, key, (list.size + instructionBytes) * tokensPerByte);
  return tokens * rates.write - Math.min(cached, tokens) * (rates.write - rates.read);
}
