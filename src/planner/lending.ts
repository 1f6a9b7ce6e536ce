// What may be lent, by which mechanism, and how much.
import { addedTokens } from '../domain/instructions.ts';
import { isSteady, type PlanInput } from '../domain/lookup.ts';
import type { Layout, Mechanism, Plan, Unsupported } from '../domain/plan.ts';
import { holds, isLendable, type Tool, type ToolList } from '../domain/tool.ts';
import { isBoundToLayout, wouldBeRefused } from './binding.ts';
import { rewritesKeepMissing } from './budget.ts';
import { promptTokens } from './pricing.ts';

/** An estimate of a tool's tokens may be this many times too low. Measured on the simulator's kinds of text. */
const ESTIMATE_MARGIN = 1.15;
/** Estimated tokens per byte. Words and schemas stay under this, and codes and digits do not. */
const USUAL_DENSITY = 0.3;
/** Nothing is added to a prompt that would then fill this share of the context window. */
const FULL_WINDOW = 0.95;
/** These do not stop a conversation whose reasoning is bound to its layout. */
const AVOIDABLE: ReadonlySet<Unsupported | undefined> = new Set(['background', 'compacting'] as const);

/** Why toolpin may not use a mechanism just now, whatever the request. */
export function forbidden(input: PlanInput, mechanism: Mechanism): Unsupported | undefined {
  const { permissions, previous } = input;
  if (permissions.mode === 'order') return 'order-mode';
  if (previous?.turn.limits.stopped) return previous.turn.limits.stopped;
  return permissions.suspended.has(mechanism) || rewritesKeepMissing(input) ? 'suspended' : undefined;
}

/** Why this request cannot use a mechanism, if it cannot. */
export function mechanismBlocked(input: PlanInput, mechanism: Mechanism): Unsupported | undefined {
  const { prompt, previous, model, agent } = input;
  const { tools, choice } = prompt;
  const { masks, prefill, inBand } = model.capabilities;
  const isBound = isBoundToLayout(input);
  const reason = isBound ? undefined : forbidden(input, mechanism);
  if (reason) return reason;
  if (tools.tools.length === 0 && (!previous || choice.kind === 'required')) return 'no-tools';
  if (mechanism === 'mask' ? !masks && !prefill : inBand === 'none') return 'no-mask-support';
  // A change cannot be put back into a history that the provider holds, and a mask would hide the tools defined in it.
  const isHeld =
    mechanism === 'mask'
      ? prompt.parent !== undefined && previous?.turn.tools.held
      : prompt.parent !== undefined || (agent.stats.chains && !isBound);
  if (isHeld) return 'history-held';
  if (tools.tools.some((tool) => tool.maskEntry === undefined)) return 'unmaskable-tool';
  if (choice.kind === 'unknown') return 'unknown-choice';
  if (choice.kind === 'named' && !choice.names.every((name) => tools.byName.has(name))) return 'undeclared-choice';
  const unsupported = prompt.unsupported(mechanism);
  return isBound && AVOIDABLE.has(unsupported) ? undefined : unsupported;
}

/** Whether this request may carry a definition that it does not declare. */
export function mayLend({ permissions, previous, agent }: PlanInput, tool: Tool): boolean {
  if (!isLendable(tool) || permissions.neverLend(tool.name)) return false;
  return permissions.sharing || holds(previous?.owned, tool) || holds(agent.pinFile, tool);
}

function definitionsIn({ list, changes }: Layout): readonly Tool[] {
  return changes.length === 0 ? list.tools : [...list.tools, ...changes.flatMap(({ added }) => added)];
}

/** Whether every definition of a plan may go out with this request. No plan is sent without this check. */
export function mayCarry(input: PlanInput, plan: Plan): boolean {
  const { prompt, previous, permissions } = input;
  // A proven conversation may be sent its own layout again, even the old definition of a tool that was since edited.
  const sentBefore = plan.changes.length > 0 && previous?.proven === true && plan.list === previous.layout?.list;
  return definitionsIn(plan).every(
    (tool) =>
      holds(prompt.tools, tool) ||
      mayLend(input, tool) ||
      (sentBefore && tool.text !== undefined && !permissions.neverLend(tool.name)),
  );
}

/** Whether stable instructions that add `tokens` would pass the cap, together with the tools that are already lent. */
export function overCapWith({ permissions, prompt, previous, size }: PlanInput, tokens: number): boolean {
  const lent = Math.max(0, (previous?.layout?.tokens ?? 0) - prompt.tools.tokens) * size.scale;
  return permissions.mode !== 'always' && (tokens + lent) * ESTIMATE_MARGIN > permissions.maxLentTokens;
}

export function overWindow(input: PlanInput, plan: Plan): boolean {
  const instructions = plan.instructions ?? input.head?.instructions;
  const tokens = promptTokens(input, { tokens: plan.tokens, instructions }) + (instructions?.uncachedTokens ?? 0);
  return tokens > FULL_WINDOW * input.model.capabilities.contextTokens;
}

/**
 * Why a list of `count` tools and `tokens` tokens is too large, if it is. Where the app's own tools have 2,000 tokens,
 * a list of 9,000 lends 7,000. With the margin that is 8,050, which a cap of 8,000 refuses.
 */
export function overCap(input: PlanInput, count: number, tokens: number): Unsupported | undefined {
  const { prompt, permissions, model, size } = input;
  if (count > model.capabilities.maxTools) return 'tool-limit';
  const lent = (tokens - prompt.tools.tokens) * Math.max(size.scale, model.capabilities.tokenRatios.tools);
  const preamble = prompt.tools.tools.length === 0 && count > 0 ? (model.capabilities.toolPreambleTokens ?? 0) : 0;
  const added = (lent + preamble + addedTokens(input.head?.instructions, size.instructions)) * ESTIMATE_MARGIN;
  const isOver = count - prompt.tools.tools.length > permissions.maxLentTools || added > permissions.maxLentTokens;
  return isOver && permissions.mode !== 'always' ? 'over-cap' : undefined;
}

/** Tokenizers differ most on codes and digits, so the cap counts twice what lent tools have over the usual density. */
export function doubtfulTokens(lent: readonly Tool[]): number {
  return lent.reduce((sum, { tokens, bytes }) => sum + Math.max(0, tokens - USUAL_DENSITY * bytes), 0);
}

/** The tokens of all that a plan defines besides one copy of each of the app's tools: lent and superseded definitions. */
export function extraTokens(plan: Layout, declared: ToolList): number {
  const own = new Set<string>();
  let tokens = 0;
  for (const tool of definitionsIn(plan)) {
    if (holds(declared, tool) && !own.has(tool.name)) own.add(tool.name);
    else tokens += tool.tokens;
  }
  return tokens;
}

/** Such a plan passed the caps on that turn. Estimates drift, and checking it again would only cost a write. */
export function repeatsLastTurn(input: PlanInput, { reason }: Plan): boolean {
  return reason === 'unchanged' && isSteady(input) && !input.previous?.isRestored;
}

/** Why a plan adds too much, or too little to matter, if so. */
export function overLimit(input: PlanInput, plan: Plan): Unsupported | undefined {
  const { prompt, permissions, model } = input;
  const tokens = promptTokens(input, plan);
  if (overWindow(input, plan)) return 'context-window';
  if (repeatsLastTurn(input, plan)) return undefined;
  // The cached serialisation of the app's tools may be shorter than the app's. That must not offset lent tokens.
  const least = prompt.tools.tokens + extraTokens(plan, prompt.tools);
  const reason =
    overCap(input, prompt.tools.tools.length + plan.lent.length, Math.max(plan.tokens, least)) ??
    prompt.refuses?.(definitionsIn(plan));
  if (reason || tokens >= model.capabilities.minTokens || permissions.mode === 'always') return reason;
  return isBoundToLayout(input) || wouldBeRefused(input) ? undefined : 'below-floor';
}
