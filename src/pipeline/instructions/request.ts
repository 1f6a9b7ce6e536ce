// What the steps of stable instructions know of a request.
import { Json, type Span } from '../../base/json/scan.ts';
import type { Standing } from '../../domain/instructions.ts';
import { mayChain, type PlanInput } from '../../domain/lookup.ts';
import { MAX_LINES } from '../../domain/outline.ts';
import type { PastReply, Prompt } from '../../domain/prompt.ts';
import type { Template } from '../../domain/template.ts';
import { holdsReasoning } from '../../planner/binding.ts';
import { type Lines, linesOf } from '../../planner/instructions/places.ts';
import { holdsPlaceholder } from '../../planner/instructions/wording.ts';
import type { OpenKey } from '../../state/conversation-key.ts';
import type { PromptHashes } from '../../state/prompt-hashes.ts';
import type { State } from '../../state/state.ts';
import type { Wait } from '../locate.ts';

/** What the lookup has found by now. */
export interface Found {
  readonly state: State;
  readonly scope: string;
  readonly prompt: Prompt;
  readonly hashes: PromptHashes;
  readonly input: PlanInput;
  readonly lastReply: PastReply | undefined;
  readonly keyContext: string;
  readonly templates: readonly Template[];
  readonly wait: Wait;
}

export interface Request extends Found {
  readonly spans: readonly Span[];
  readonly text: Lines;
  readonly standing: Standing | undefined;
  readonly key: OpenKey | undefined;
  readonly isChanged: boolean;
}

/** Whether the repair is on for this conversation. Only then is any text kept. As with tools, bound reasoning outlasts a switch to `observe`. */
export function isStabilizing(input: PlanInput): boolean {
  const { stabilizeInstructions, mode, holdout } = input.permissions;
  if (!stabilizeInstructions || holdout) return false;
  const { bound, shadow } = input.previous?.turn.instructions?.standing ?? {};
  return mode !== 'observe' || (bound === true && !shadow && holdsReasoning(input));
}

/** The notes in a history that the provider holds. With no record of it, it may hold as many as the cap allows. */
export function heldTokens({ prompt, previous, permissions }: PlanInput): number {
  if (prompt.parent === undefined) return 0;
  return previous ? (previous.turn.instructions?.held ?? 0) : permissions.maxLentTokens;
}

/** The strings whose lines may move. Where the provider holds the history, a request sends only one of them again. */
export function movableStrings(prompt: Prompt, { instructionSpans }: PromptHashes, input: PlanInput): Span[] {
  const { restated, parent } = prompt;
  if (!input.model.capabilities.systemMessages) return [];
  const isCached = restated !== undefined && instructionSpans.includes(restated);
  const isAlone = parent !== undefined || (isCached && mayChain(input));
  return (prompt.instructionStrings?.() ?? []).filter((span) => (span === restated ? isCached : !isAlone));
}

export function readLines({ bytes }: Prompt, spans: readonly Span[]): Lines | undefined {
  const json = new Json(bytes);
  const texts = spans.map((span) => json.string(span)!);
  const text = texts.length > 0 && !texts.some(holdsPlaceholder) ? linesOf(texts) : undefined;
  return text && text.lines.length <= MAX_LINES ? text : undefined;
}
