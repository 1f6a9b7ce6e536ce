import { isSteady, type PlanInput } from '../domain/lookup.ts';
import { type Layout, ownPlan, type Plan, type Unsupported } from '../domain/plan.ts';
import { covers } from '../domain/tool.ts';
import { carriesAppsChanges, isBoundToLayout, mayDepart, regainsReasoning } from './binding.ts';
import { agentOverBudget, conversationOverBudget } from './budget.ts';
import { type Candidate, candidates } from './candidates.ts';
import {
  doubtfulTokens,
  extraTokens,
  mayCarry,
  mechanismBlocked,
  overCap,
  overLimit,
  repeatsLastTurn,
} from './lending.ts';
import { price } from './pricing.ts';
import { changeInBand, placeChanges } from './repairs/in-band.ts';
import { mask } from './repairs/mask.ts';
import { keepOrder, reorder } from './repairs/order.ts';

/** Chooses the tools to send, and the repair that makes them mean the app's. */
export function chooseTools(input: PlanInput): Plan {
  const { prompt, previous } = input;
  if (carriesAppsChanges(input)) return { ...ownPlan(prompt.tools, 'own-tool-changes'), carries: true };
  if (prompt.parent !== undefined && previous?.layout?.changes.length) return guardHeldChanges(input, previous.layout);
  const reason = reasonToLeaveAlone(input);
  if (reason) return ownPlan(prompt.tools, reason);
  const layout = previous?.layout && placeChanges(input, previous, previous.layout);
  return (layout && isSteady(input) && keepLayout(input, layout)) || decide(input, layout);
}

function reasonToLeaveAlone(input: PlanInput): Unsupported | undefined {
  const { prompt, permissions, previous, midway } = input;
  if (prompt.keepsOwnTools) return prompt.keepsOwnTools;
  // Leaving the layout would cost the conversation its reasoning, so the model gets a second chance to obey.
  if (isBoundToLayout(input)) return permissions.withheld > 1 ? 'mask-ignored' : undefined;
  if (permissions.withheld > 0) return 'mask-ignored';
  if (permissions.mode === 'observe') return 'observe';
  if (permissions.holdout) return 'holdout';
  if (permissions.suspended.has('order')) return 'suspended';
  if (previous) return undefined;
  return prompt.tools.tools.length === 0 ? 'no-tools' : midway ? 'mid-conversation' : undefined;
}

/** The provider holds this history, so tools that toolpin added to it cannot be taken out. They can only be masked. */
function guardHeldChanges(input: PlanInput, { changes }: Layout): Plan {
  const { tools } = input.prompt;
  // Where the app's own list is in the held history too, it is still on offer.
  const held = input.previous?.turn.tools.held ? input.previous.declared : undefined;
  const added = changes.flatMap((change) => change.added);
  const lent = added.filter(({ name }) => !tools.byName.has(name) && !held?.byName.has(name));
  // A mask cannot name a tool that was added in-band. With no mask, a call to a lent one is still withheld.
  const masks =
    lent.length > 0 &&
    lent.length === added.length &&
    input.model.capabilities.masks &&
    !mechanismBlocked(input, 'mask');
  return { ...ownPlan(tools, 'history-held'), repairs: masks ? ['mask'] : [], changes, lent };
}

/** Leaving a layout that defines only the app's tools would save nothing, so no budget is worth its reasoning. */
function isFreeToKeep(input: PlanInput, layout: Layout): boolean {
  return extraTokens(layout, input.prompt.tools) === 0 && isBoundToLayout(input);
}

/** While the app's tools stay the same, so do the provider's. */
function keepLayout(input: PlanInput, layout: Layout): Plan | undefined {
  const declared = input.prompt.tools;
  const inBand = layout.changes.length > 0 || !covers(layout.list, declared) || input.previous?.turn.tools.carried;
  if (!inBand && layout.list.tools.length === declared.tools.length) {
    return reorder(input, layout.list, 'unchanged');
  }
  const candidate: Candidate = { layout, inBand: Boolean(inBand), reason: 'unchanged', worth: 0 };
  const kept = conversationOverBudget(input) && !isFreeToKeep(input, layout) ? 'not-paying' : planFor(input, candidate);
  if (kept === undefined) return undefined;
  const reason = typeof kept === 'string' ? kept : overLimit(input, kept);
  return reason ? { ...keepOrder(input), reason } : (kept as Plan);
}

/**
 * Sends the candidate whose price now, less what such lists have been worth, is lowest. Say the app's own list costs
 * 5,000 units and the pin 7,500. Once the pin's shadow has saved the agent over 2,500, the pin is sent.
 */
function decide(input: PlanInput, layout: Layout | undefined): Plan {
  const { previous, permissions, model } = input;
  const overBudget = previous?.turn.limits.departed ? conversationOverBudget(input) : agentOverBudget(input);
  const regains = regainsReasoning(input);
  const own = regains ? ownPlan(input.prompt.tools, 'own-list') : keepOrder(input);
  let best = own;
  let bestPrice: number | undefined;
  let passedOver: Unsupported | undefined;
  for (const candidate of candidates(input, layout)) {
    // That reasoning is bound to the app's list, so only a layout that has never changed can keep it too.
    if (regains && (candidate.reason !== 'previous-turn' || previous?.turn.tools.relisted)) continue;
    const other = planFor(input, candidate);
    if (other === undefined) continue;
    const isSpent =
      overBudget && !(typeof other === 'object' && other.list === layout?.list && isFreeToKeep(input, other));
    const refusal = typeof other === 'string' ? other : isSpent ? 'not-paying' : overLimit(input, other);
    // On a model with masks, report why the mask was not used, and not why an in-band change was not.
    if (!candidate.inBand || !model.capabilities.masks) passedOver ??= refusal ?? 'not-cheaper';
    if (refusal || typeof other === 'string') continue;
    const otherPrice = permissions.mode === 'always' ? -Infinity : price(input, other) - candidate.worth;
    if (otherPrice < (bestPrice ??= price(input, own))) [best, bestPrice] = [other, otherPrice];
  }
  if (best.repairs.length > 0 && passedOver !== 'not-paying') return best;
  return { ...best, reason: passedOver ?? (couldBorrow(input) ? 'no-tenant' : own.reason) };
}

/** The plan that masks or changes a candidate into the app's list, or why there is none. `undefined`: skip it. */
export function planFor(input: PlanInput, { layout, inBand, reason }: Candidate): Plan | Unsupported | undefined {
  const { masks, inBand: changes } = input.model.capabilities;
  if (!inBand && layout.list.tools.length === input.prompt.tools.tools.length) return undefined;
  const mechanism = inBand || (!masks && changes === 'full') ? 'in-band' : 'mask';
  const blocked = mechanismBlocked(input, mechanism) ?? (mayDepart(input) ? undefined : 'bound-thinking');
  if (blocked) return blocked;
  const plan = mechanism === 'mask' ? mask(input, layout.list, reason) : changeInBand(input, layout, reason);
  if (typeof plan !== 'object') return plan;
  if (!mayCarry(input, plan)) return undefined;
  return !repeatsLastTurn(input, plan) && isTooDense(input, plan) ? 'over-cap' : plan;
}

function isTooDense(input: PlanInput, { lent, tokens }: Plan): boolean {
  const doubt = doubtfulTokens(lent);
  return doubt > 0 && overCap(input, input.prompt.tools.tools.length, tokens + doubt) !== undefined;
}

/** Whether other conversations of this agent declared tools that a tenant would let this one borrow. */
function couldBorrow({ permissions, agent, prompt }: PlanInput): boolean {
  return (
    !permissions.sharing && agent.catalogue.some(({ name, lendable }) => lendable && !prompt.tools.byName.has(name))
  );
}
