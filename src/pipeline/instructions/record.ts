// Records how a turn's instructions went out. Text is kept only with the repair on, and only under the conversation's key.
import { digest } from '../../base/hash.ts';
import type { Note, Seal, Standing, TurnInstructions } from '../../domain/instructions.ts';
import { mayChain } from '../../domain/lookup.ts';
import { lineSum } from '../../domain/outline.ts';
import type { Plan } from '../../domain/plan.ts';
import type { ReplyFingerprint } from '../../domain/prompt.ts';
import type { FilledNote } from '../../planner/instructions/notes.ts';
import { promptTokens } from '../../planner/pricing.ts';
import { pack } from '../../state/blocks.ts';
import { storeKey, willHoldProof } from '../../state/conversation-key.ts';
import { encodeChecksums } from '../../state/prompt-hashes.ts';
import { newKey, sealJson } from '../../state/sealed.ts';
import { heldTokens, isStabilizing, movableStrings, readLines } from './request.ts';
import type { Draft } from './draft.ts';
import type { Writing } from '../lookup.ts';

const NOTES_PER_BLOCK = 4;
/** Instructions that changed on this many turns in a row, and never got a stable head, are no longer stored. */
const FUTILE_SHIFTS = 2;

function saveBlock(writing: Writing, text: string): string {
  const id = digest(text);
  writing.state.definitions.saveBlocks(writing, { blocks: [], texts: new Map([[id, text]]) });
  return id;
}

/** A key for a conversation that has none, if its next request is likely to need one and to be able to give it. */
function keyToStart(
  { lookup: { input, lastReply } }: Writing,
  plan: Plan,
  reply: ReplyFingerprint,
): Buffer | undefined {
  const { capabilities } = input.model;
  const isUseful =
    capabilities.systemMessages &&
    !mayChain(input) &&
    !input.permissions.suspended.has('instructions') &&
    promptTokens(input, plan) >= capabilities.minTokens;
  return isUseful && willHoldProof(reply, lastReply) ? newKey() : undefined;
}

/** Any line may be the next to change, so all of the head is kept, once. */
function sealHead(writing: Writing, key: Buffer, draft: Draft | undefined): Pick<Seal, 'hash' | 'head'> | undefined {
  const { prompt, lookup } = writing;
  const { input, hashes, instructions } = lookup;
  const { turn } = input.previous ?? {};
  const before = instructions.key && turn?.instructions?.seal;
  const hash = draft?.head.hash ?? instructions.carried?.hash ?? input.instructions;
  if (draft?.sealedHead !== undefined) saveBlock(writing, draft.sealedHead);
  if (before?.hash === hash || instructions.carried) return before;
  const isFutile = !draft && turn?.sent.instructions !== hash && (turn?.trend.shifts ?? 0) >= FUTILE_SHIFTS;
  if (isFutile) return before;
  const lines = draft?.head.lines ?? readLines(prompt, movableStrings(prompt, hashes, input))?.lines;
  return lines ? { hash, head: saveBlock(writing, sealJson(key, lines)) } : before;
}

function standingOf(writing: Writing, draft: Draft, key: Buffer | undefined, isBound: boolean): Standing {
  const { state, lookup } = writing;
  const { stable, head } = draft;
  // A summary takes the place of the notes too.
  const { kept = [], trailing = [] } = writing.prompt.compacts ? {} : draft;
  const isOldKey = key === lookup.instructions.key?.key;
  const stored = (note: Note & Partial<FilledNote>, keepsText: boolean): Note => {
    const { at, from, to, sum, changed, lines } = note;
    const sealed =
      (isOldKey ? note.sealed : undefined) ?? (key && lines && keepsText ? sealJson(key, lines) : undefined);
    return { at, from, to, sum, changed, sealed };
  };
  const notes = kept.map((note) => stored(note, true));
  const packed = pack(notes.length, NOTES_PER_BLOCK, (from, to) => JSON.stringify(notes.slice(from, to)));
  state.definitions.saveBlocks(writing, packed);
  return {
    hash: head.hash,
    staticTokens: Math.round(stable.staticTokens),
    historyTokens: Math.round(stable.historyTokens),
    uncachedTokens: Math.round(stable.uncachedTokens),
    source: lookup.input.instructions,
    sums: saveBlock(writing, encodeChecksums(draft.sums ?? head.lines.map(lineSum))),
    placeholders: head.placeholders,
    tag: head.tag,
    notes: packed.blocks,
    // A trailing note goes out again with its old text only where reasoning is bound to it.
    trailing: trailing.map((note) => stored(note, isBound)),
    bound: isBound || undefined,
    shadow: !isStabilizing(lookup.input) || undefined,
  };
}

export function recordInstructions(saving: Writing, plan: Plan, reply: ReplyFingerprint): TurnInstructions | undefined {
  const { prompt, lookup } = saving;
  const { input, instructions, keyContext } = lookup;
  const isOn = isStabilizing(input);
  const before = input.previous?.turn.instructions;
  if (!isOn && !before && !instructions.draft) return undefined;

  const draft = !isOn || plan.instructions ? instructions.draft : undefined;
  const isBound =
    draft !== undefined &&
    (input.model.capabilities.binding !== 'none' || (draft.sums !== undefined && before?.standing?.bound === true));
  if (isOn && !draft && !instructions.carried && input.permissions.mode === 'observe') return undefined;
  const writing = { ...saving, lasting: isOn && isBound };
  const key = instructions.key?.key ?? (isOn ? keyToStart(writing, plan, reply) : undefined);
  const head = key && sealHead(writing, key, draft);
  const keys = key && head ? storeKey(key, reply, prompt.history.length, keyContext) : [];
  const standing = draft ? standingOf(writing, draft, head && key, isBound) : instructions.carried;
  const inHistory = draft ? draft.stable.historyTokens + draft.stable.uncachedTokens : heldTokens(input);
  const held = prompt.compacts ? undefined : Math.round(inHistory) || undefined;
  const seal = head && { ...head, keys: instructions.key ? [...keys, instructions.key.entry] : keys };
  return (standing ?? seal ?? held) ? { standing, seal, held } : undefined;
}
