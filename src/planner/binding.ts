// Some models bind reasoning to the prefix that it was made under. Whatever toolpin changes there, the conversation
// then depends on toolpin, so it departs from the app's tools only where that leaves the app no worse off.
import { crc32 } from 'node:zlib';
import { addHashes } from '../base/hash.ts';
import type { ModelStats } from '../domain/agent.ts';
import { isSteady, type PlanInput } from '../domain/lookup.ts';
import type { Plan } from '../domain/plan.ts';

/** An agent that has sent no reasoning back, or forced no tool, in this many requests is taken never to. A guess. */
const REQUESTS_FOR_HABIT = 20;

/** Instructions that changed on this many turns in a row change on every turn, as with a timestamp. A guess. */
const TIMESTAMP_SHIFTS = 3;

/** Each turn stores them, so there must be a limit. A guess. */
const MAX_OWN_PREFIXES = 64;

export function holdsReasoning({ prompt }: PlanInput): boolean {
  return prompt.parent !== undefined || prompt.holdsReasoning?.() === true;
}

/** Whether the history has been compacted since the previous turn, whether or not the app kept what was summed up. */
export function isNewlyCompacted({ prompt: { compaction }, previous }: PlanInput): boolean {
  return (
    compaction !== undefined &&
    previous !== undefined &&
    compaction.index >= (previous.firstEdit ?? previous.turn.history.length)
  );
}

/**
 * The first edit after which toolpin's items in the history may move. An item that was changed in its place may read
 * the same to the provider, as when a client leaves out an optional member, so under bound reasoning nothing moves.
 */
export function movingEdit({ previous }: PlanInput, isBound: boolean): number | undefined {
  return isBound && previous?.replyAt === previous?.turn.history.length ? undefined : previous?.firstEdit;
}

/** Whether the record shows that the changes which a compaction carries are toolpin's. */
export function carriesOwnChanges(input: PlanInput): boolean {
  const { prompt, previous } = input;
  if (!prompt.compaction?.carried || !previous?.layout) return false;
  return previous.turn.tools.carried === true || (previous.layout.changes.length > 0 && isNewlyCompacted(input));
}

export function carriesAppsChanges(input: PlanInput): boolean {
  const { compaction } = input.prompt;
  return compaction?.carried !== undefined && compaction.mayBeApps && !carriesOwnChanges(input);
}

/** Whether the history holds reasoning that is bound to a layout of toolpin's, and that the app's own list would lose. */
export function isBoundToLayout(input: PlanInput): boolean {
  const { model, previous } = input;
  if (carriesOwnChanges(input)) return true;
  if (model.capabilities.binding === 'none' || !previous?.layout || !previous.turn.tools.bound) return false;
  return holdsReasoning(input);
}

/** Whether the app changed its tools under reasoning that it kept, which the provider would refuse. */
export function wouldBeRefused(input: PlanInput): boolean {
  const { model, previous } = input;
  const sameModel = previous?.turn.sent.model === model.name;
  return model.capabilities.binding === 'refuse' && sameModel && !isSteady(input) && holdsReasoning(input);
}

function sendsNoReasoning({ habit, requests }: ModelStats): boolean {
  return habit === 'drops' || (habit === undefined && requests >= REQUESTS_FOR_HABIT);
}

/** Whether the app may later force a tool, with reasoning at stake. Only its own list can name one that was added. */
export function mayForceUnderReasoning({ model, agent: { stats } }: PlanInput): boolean {
  if (model.capabilities.binding !== 'drop' || sendsNoReasoning(stats)) return false;
  return stats.forces || stats.requests < REQUESTS_FOR_HABIT;
}

/** Whether this request may depart: go out on other tools than the app's. */
export function mayDepart(input: PlanInput): boolean {
  const { model, prompt, previous, agent } = input;
  const { binding } = model.capabilities;
  if (binding === 'none' || isBoundToLayout(input)) return true;
  if (input.permissions.transient) return false;
  if (binding === 'drop') {
    // At the app's own change, going direct loses the reasoning too.
    const changed = previous && (previous.turn.tools.bound || previous.turn.sent.declared !== prompt.tools.id);
    return Boolean(changed) || (sendsNoReasoning(agent.stats) && !holdsReasoning(input));
  }
  return holdsReasoning(input) ? wouldBeRefused(input) : keepsNoThinking(input);
}

function keepsNoThinking({ prompt, agent }: PlanInput): boolean {
  const { requests, reasons, habit } = agent.stats;
  // A request that does not mention thinking gets the model's default, which only its replies show.
  const isOff = prompt.reasons === undefined ? requests > 0 && !reasons : !prompt.reasons;
  return isOff || habit === 'drops';
}

/**
 * Whether lines of the instructions may move without costing reasoning. `isChanged`: the app has changed them.
 * `isIntact`: the head and every note of the previous turn are kept. `isBound`: reasoning is already bound to that
 * head.
 */
export function mayMoveInstructions(
  input: PlanInput,
  { isChanged, isIntact, isBound }: Record<'isChanged' | 'isIntact' | 'isBound', boolean>,
): boolean {
  const { model, previous, agent } = input;
  const { binding } = model.capabilities;
  if (binding === 'none') return true;
  // At the app's own change, going direct loses the reasoning or is refused for it.
  if (holdsReasoning(input)) return isIntact && (isBound || (isChanged && previous?.turn.sent.model === model.name));
  return binding === 'drop' ? isChanged || isBound || sendsNoReasoning(agent.stats) : keepsNoThinking(input);
}

/** Whether reasoning made under this plan would not fit the app's own request. Claude does not bind the tools' order. */
export function departs({ model, prompt: { tools } }: PlanInput, { list, repairs }: Plan): boolean {
  if (repairs[0] !== 'order') return repairs[0] === 'mask' || repairs[0] === 'in-band';
  const isReworded = list.tools.some(({ name, byteHash }) => tools.byName.get(name)?.byteHash !== byteHash);
  return model.capabilities.binding !== 'refuse' || isReworded;
}

/**
 * Whether the app is, for now, on the very list that toolpin kept for it. Reasoning from the turns on which it had
 * another is still bound to this one, where going direct would get it back on that other list.
 */
export function staysBound(input: PlanInput, { list }: Plan): boolean {
  const { list: before, changes } = input.previous?.layout ?? {};
  return (
    input.model.capabilities.binding === 'drop' && list.id === before?.id && !changes?.length && isBoundToLayout(input)
  );
}

/** Whether this request shows that the app sends reasoning back, or drops it. */
export function habitShown(input: PlanInput): ModelStats['habit'] {
  const { model, previous } = input;
  const { binding } = model.capabilities;
  if (binding === 'none' || !input.midway) return undefined;
  if (holdsReasoning(input)) return 'keeps';
  // A drop after a change of tools, history or model shows no habit: going direct forces that one.
  const isPlain = isSteady(input) && previous?.firstEdit === undefined && previous?.turn.sent.model === model.name;
  // So does a change of instructions, unless they change on every turn.
  const isForced =
    previous?.turn.sent.instructions !== input.instructions && (previous?.turn.trend.shifts ?? 0) < TIMESTAMP_SHIFTS;
  return isPlain && !isForced && (previous.turn.reply.reasoned || binding === 'drop') ? 'drops' : undefined;
}

const ownPrefix = ({ prompt, instructions }: PlanInput): number => addHashes(crc32(instructions), prompt.tools.hash);

/** The static prefixes that the app has sent to a model which drops reasoning, this request's included. */
export function ownPrefixesAfter(input: PlanInput): readonly number[] | undefined {
  const before = input.previous?.turn.tools.ownPrefixes;
  if (input.model.capabilities.binding !== 'drop') return before;
  const prefix = ownPrefix(input);
  return [...(before ?? []).filter((each) => each !== prefix), prefix].slice(-MAX_OWN_PREFIXES);
}

/** Whether the app is back on a list that it had before, where going direct gets back the reasoning made under it. */
export function regainsReasoning(input: PlanInput): boolean {
  const before = input.previous?.turn.tools.ownPrefixes;
  return (
    input.model.capabilities.binding === 'drop' && before?.includes(ownPrefix(input)) === true && holdsReasoning(input)
  );
}
