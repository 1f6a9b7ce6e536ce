import type { Way } from './plan.ts';
import { namePrefix } from './prefill.ts';
import type { Situation } from './situation.ts';
import { holds, isLendable, type Tool } from './tools.ts';

/** How many writes an agent may be behind going direct before toolpin stops trying. */
const AGENT_ALLOWANCE_WRITES = 3;
const CONVERSATION_ALLOWANCE_WRITES = 4;

/** Why this request, on this model, cannot use a way at all, if so. */
export function wayObstacle(situation: Situation, way: Way): string | undefined {
  const { declared, choice, capabilities } = situation;
  if (way === 'mask' && !capabilities.masks && namePrefix(situation) === undefined) {
    return capabilities.prefill ? 'no-name-prefix' : 'no-mask-support';
  }
  if (way === 'in-band' && capabilities.inBand === 'none') return 'no-mask-support';
  if (way === 'in-band' && situation.historyHeld) return 'history-held';
  if (declared.tools.some((tool) => tool.maskEntry === undefined)) return 'unmaskable-tool';
  if (choice.kind === 'unknown') return 'unknown-choice';
  if (choice.kind === 'named' && !choice.names.every((name) => declared.byName.has(name))) return 'undeclared-choice';
  return situation.obstacle(way);
}

/** Why this request must go out with the app's own tools, as far as one way goes. */
export function lendingObstacle(situation: Situation, way: Way): string | undefined {
  const { declared, choice, previous } = situation;
  if (situation.mode === 'order') return 'order-mode';
  if (previous?.turn.stopped) return previous.turn.stopped;
  if (situation.suspended.has(way)) return 'suspended';
  if (declared.tools.length === 0 && (!previous || choice.kind === 'required')) return 'no-tools';
  return wayObstacle(situation, way);
}

/** Whether this request may carry a definition that it does not declare. */
export function mayLend({ policy, sharing, previous, filed }: Situation, tool: Tool): boolean {
  if (!isLendable(tool) || policy.neverLend(tool.name)) return false;
  return sharing || [previous?.owned, filed].some((list) => list && holds(list, tool));
}

/** Why so much may not be lent, if so. `size` is the bytes of all the tools that the model would see. */
export function sizeObstacle(
  situation: Situation,
  size: number,
  lentCount: number,
  lentBytes: number,
): string | undefined {
  const { declared, policy, capabilities, tokensPerByte } = situation;
  if (declared.tools.length + lentCount > capabilities.maxTools) return 'tool-limit';
  if (situation.mode === 'always') return undefined;
  if (lentCount > policy.maxLentTools || lentBytes * tokensPerByte > policy.maxLentTokens) return 'over-cap';
  const tokens = (size + situation.instructionBytes + situation.historyBytes) * tokensPerByte;
  return tokens < capabilities.floorTokens ? 'below-floor' : undefined;
}

/** The same, for a list of `count` tools that covers the app's. */
export function listObstacle(situation: Situation, size: number, count: number): string | undefined {
  const { declared } = situation;
  return sizeObstacle(situation, size, count - declared.tools.length, size - declared.size);
}

/** Whether the agent has lost as much as it may. A saving that the estimates show backs a few writes more. */
export function agentIsOverdrawn({ agent, mode, sharing }: Situation): boolean {
  const allowance = AGENT_ALLOWANCE_WRITES * agent.write;
  const promise = Math.max(0, agent.gainKept, sharing ? agent.gainPin : 0);
  return mode !== 'always' && agent.debt > allowance + Math.min(promise, allowance);
}

export function conversationIsOverdrawn({ previous, mode, rates }: Situation): boolean {
  if (!previous || mode === 'always') return false;
  return previous.turn.debt > CONVERSATION_ALLOWANCE_WRITES * previous.turn.tokens * rates.write;
}
