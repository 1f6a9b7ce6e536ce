// Keeps the lines of the instructions that vary out of the cached prefix. It costs the notes that give their text.
import { addedTokens, type StableInstructions } from '../../domain/instructions.ts';
import { mayRepair, type PlanInput } from '../../domain/lookup.ts';
import { type Plan, withRepair } from '../../domain/plan.ts';
import { agentOverBudget, conversationOverBudget } from '../budget.ts';
import { overWindow } from '../lending.ts';
import { price, promptTokens } from '../pricing.ts';

/** In writes of a whole prompt. Past this loss, the repair acts only where it saves on the same request. A guess. */
const OWN_BUDGET = 0.25;

function isLosing({ agent: { stats } }: PlanInput): boolean {
  return stats.gains.instructions < -OWN_BUDGET * stats.budget.write;
}

/** A note in a history that the provider holds is paid for on every later turn, so a chain that reads nothing gets few. */
function isDeadChain({ prompt, previous, model }: PlanInput): boolean {
  if (prompt.parent === undefined || previous?.turn.sent.read !== 0) return false;
  const { sent, limits, instructions } = previous.turn;
  const hasStopped = sent.stable === undefined && instructions?.held !== undefined;
  return hasStopped || (limits.loss ?? 0) > OWN_BUDGET * sent.tokens * model.rates.write;
}

/**
 * Whether the repair is cheaper. Placeholders save only on later requests, so their own tokens are not counted, and
 * what they would have saved so far may pay for writing a new head.
 */
function pays(input: PlanInput, plan: Plan, stable: StableInstructions): boolean {
  const { model, size, previous, permissions, agent } = input;
  if (permissions.mode === 'always') return true;
  const own = { ...plan, ...previous?.layout };
  const moved = { ...own, instructions: stable };
  if (promptTokens(input, moved) < model.capabilities.minTokens) return false;
  const invests = stable.hasPlaceholders && !isLosing(input);
  const added = Math.abs(addedTokens(stable, size.instructions)) + stable.uncachedTokens;
  const worth = added * model.rates.writeLong + Math.max(0, agent.stats.gains.instructions);
  return price(input, moved) < price(input, own) + (invests ? worth : 0);
}

export function stabilizeInstructions(input: PlanInput, plan: Plan): Plan {
  const { stable, permissions, previous } = input;
  if (stable?.isHeld) return { ...plan, instructions: stable };
  if (!stable || !permissions.stabilizeInstructions) return plan;
  // Leaving a head would cost the conversation the reasoning that is bound to it.
  if (!stable.isBound && (!mayRepair(input) || permissions.suspended.has('instructions'))) return plan;
  const repaired = withRepair(plan, 'instructions', { instructions: stable });
  // Leaving a head costs a write, so a conversation leaves it only if this repair is what loses.
  const isOverBudget = previous?.turn.sent.stable
    ? isLosing(input) && conversationOverBudget(input)
    : agentOverBudget(input);
  if (isOverBudget || isDeadChain(input) || overWindow(input, repaired)) return plan;
  return stable.isSteady || stable.isBound || pays(input, plan, stable) ? repaired : plan;
}
