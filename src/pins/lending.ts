import type { Situation } from './situation.ts';
import { holds, isLendable, type Tool, type ToolList } from './tools.ts';

/** How many writes an agent may be behind going direct before toolpin stops trying. */
const AGENT_ALLOWANCE_WRITES = 3;
const CONVERSATION_ALLOWANCE_WRITES = 4;

/** Why nothing at all may be lent to this request, if so. */
export function lendingObstacle(situation: Situation): string | undefined {
  const { declared, choice, previous } = situation;
  if (situation.mode === 'order') return 'order-mode';
  if (!situation.capabilities.masks) return 'no-mask-support';
  if (previous?.turn.stopped) return previous.turn.stopped;
  if (situation.suspended.has('mask')) return 'suspended';
  if (declared.tools.length === 0 && (!previous || choice.kind === 'required')) return 'no-tools';
  if (declared.tools.some((tool) => tool.maskEntry === undefined)) return 'unmaskable-tool';
  if (choice.kind === 'unknown') return 'unknown-choice';
  if (choice.kind === 'named' && !choice.names.every((name) => declared.byName.has(name))) return 'undeclared-choice';
  return situation.maskObstacle();
}

/** Whether this request may carry a definition that it does not declare. */
export function mayLend({ policy, sharing, previous, filed }: Situation, tool: Tool): boolean {
  if (!isLendable(tool) || policy.neverLend(tool.name)) return false;
  return sharing || [previous?.owned, filed].some((list) => list && holds(list, tool));
}

/** Why a list of this size may not be sent in place of the app's, if so. */
export function sizeObstacle(situation: Situation, list: Pick<ToolList, 'size'>, count: number): string | undefined {
  const { declared, policy, capabilities, tokensPerByte } = situation;
  if (count > capabilities.maxTools) return 'tool-limit';
  if (situation.mode === 'always') return undefined;
  if (count - declared.tools.length > policy.maxLentTools) return 'over-cap';
  if ((list.size - declared.size) * tokensPerByte > policy.maxLentTokens) return 'over-cap';
  const tokens = (list.size + situation.instructionBytes + situation.historyBytes) * tokensPerByte;
  return tokens < capabilities.floorTokens ? 'below-floor' : undefined;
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
