// Drafts the head and the notes that a request could go out with.
import { addedTokens, type Note, type StableInstructions } from '../../domain/instructions.ts';
import type { Hunk } from '../../domain/line-diff.ts';
import { mayChain } from '../../domain/lookup.ts';
import { lineSum } from '../../domain/outline.ts';
import { learnTemplate, type Sample } from '../../domain/template.ts';
import { holdsReasoning, mayMoveInstructions, movingEdit } from '../../planner/binding.ts';
import {
  type Head,
  type HeadIdentity,
  headTokens,
  keptHead,
  messagesOf,
  messageTokens,
  newHead,
  patchesOf,
  supersedes,
  valuesOf,
} from '../../planner/instructions/layout.ts';
import { arrangeNotes, type FilledNote, isAt, missingFrom, type Notes } from '../../planner/instructions/notes.ts';
import { placesIn } from '../../planner/instructions/places.ts';
import { overCapWith } from '../../planner/lending.ts';
import { holdsProof } from '../../state/conversation-key.ts';
import { keys } from '../../state/keys.ts';
import { decodeOutlines } from '../../state/outlines.ts';
import { checksumOf, decodeChecksums } from '../../state/prompt-hashes.ts';
import { unsealJson } from '../../state/sealed.ts';
import { heldTokens, isStabilizing, type Request } from './request.ts';

/** A head and its notes, as the turn will record them if they go out. */
export interface Draft {
  readonly stable: StableInstructions;
  readonly head: Head;
  readonly kept: readonly (Note | FilledNote)[];
  readonly trailing: readonly FilledNote[];
  /** The checksums of the head's lines, if it is not new. */
  readonly sums?: readonly number[];
  /** The record of the head's text, if that was needed. */
  readonly sealedHead?: string | undefined;
}

/** Completes a head with its notes, if the request has a place for them and they are within the cap. */
function draftOf(request: Request, head: Head, notes: Notes, kept: Draft['kept'], isKept: boolean): Draft | undefined {
  const { prompt, input, spans, text, standing, isChanged } = request;
  const { noteAt: at } = prompt;
  if (at === undefined && notes.added.length > 0) return undefined;
  const trailing = notes.added.map((note) => ({ ...note, at: at! }));
  const [earlier, latest] = [messagesOf(head, notes.kept), messagesOf(head, trailing)];
  const scale = (input.agent.stats.facts.scales?.text ?? 1) * input.model.capabilities.tokenRatios.text;
  const held = heldTokens(input);
  const stable: StableInstructions = {
    hash: head.hash,
    staticTokens: Math.max(0, input.size.instructions + headTokens(text, head) * scale),
    historyTokens: held + messageTokens(earlier) * scale,
    uncachedTokens: messageTokens(latest) * scale,
    texts: spans.flatMap((span, index) => {
      const now = head.strings[index]!.join('\n');
      return now === text.lines.slice(text.ends[index - 1], text.ends[index]).join('\n') ? [] : { span, text: now };
    }),
    messages: [...earlier, ...latest],
    patches: patchesOf(text, head),
    hasPlaceholders: head.placeholders.length > 0,
    isSteady: isKept && !isChanged,
    isBound: isKept && standing?.bound === true && !standing.shadow && holdsReasoning(input),
    isHeld: false,
    rewinds: notes.rewinds,
  };
  // The scale was learned from the app's words, and toolpin's own may be dearer.
  const doubt =
    Math.max(0, input.model.capabilities.tokenRatios.text / scale - 1) * (stable.historyTokens + stable.uncachedTokens);
  const isAllowed =
    stable.texts.length + stable.messages.length > 0 &&
    !overCapWith(input, addedTokens(stable, input.size.instructions) + doubt) &&
    mayMoveInstructions(input, { isChanged, isIntact: isKept && !notes.rewinds, isBound: standing?.bound === true });
  return isAllowed ? { stable, head, kept, trailing } : undefined;
}

export function draftOnNewHead(request: Request, sample: Sample): Draft | undefined {
  const { prompt, hashes, text, spans, templates } = request;
  const others = prompt.parent === undefined ? hashes.instructionSpans : [];
  const rest = others.filter(({ start, end }) => !spans.some((span) => span.start >= start && span.end <= end));
  const { varying } = learnTemplate(templates, sample);
  const head = newHead(text, varying, rest.map((span) => checksumOf(prompt, span)).join());
  const added = head && missingFrom([], valuesOf(text, head, []));
  return head && added && draftOf(request, head, { kept: [], added, rewinds: false }, [], false);
}

/** The text of the head that the previous turn went out on. */
async function openHead(request: Request, hash: string): Promise<{ lines: string[]; sealed: string } | undefined> {
  const { state, scope, input, key, wait } = request;
  const stored = input.previous?.turn.instructions?.seal;
  if (!key || stored?.hash !== hash) return undefined;
  const [sealed] = (await wait(state.definitions.blocks(scope, [stored.head, '']))) ?? [];
  const lines = sealed === undefined ? undefined : (unsealJson(key.key, sealed) as string[] | undefined);
  return lines && { lines, sealed: sealed! };
}

/** The checksums of that head's lines, and its notes. */
async function loadStanding(request: Request, hash: string): Promise<{ sums: number[]; cached: Note[] } | undefined> {
  const { state, scope, standing, wait } = request;
  if (!standing) {
    const [outlines] = await wait(state.store.get(scope, [keys.lines(hash)]));
    const sums = outlines && decodeOutlines(outlines).flatMap(({ lines }) => lines.map(([sum]) => sum!));
    return sums ? { sums, cached: [] } : undefined;
  }
  const [sums, ...notes] = (await wait(state.definitions.blocks(scope, [standing.sums, ...standing.notes]))) ?? [];
  const cached = notes.flatMap((block) => JSON.parse(block) as Note[]);
  return sums === undefined ? undefined : { sums: decodeChecksums(sums), cached };
}

function draftWithNotes(request: Request, head: Head, cached: readonly Note[], hasKey: boolean): Draft | undefined {
  const { prompt, input, text, standing, key } = request;
  const keepsAll = standing?.bound === true && holdsReasoning(input);
  const firstEdit = movingEdit(input, keepsAll) ?? Infinity;
  const trailing = standing?.trailing ?? [];
  const earlier = prompt.parent !== undefined && prompt.isCompacted?.() ? [] : [...cached, ...trailing];
  const values = valuesOf(text, head, earlier);
  if (prompt.parent !== undefined) {
    // The provider has every note so far, and only the latest for each place needs remembering.
    const added = missingFrom(earlier, values);
    const held = earlier.filter(
      (note) => earlier.findLast((each) => isAt(each, note)) === note && !added.some((each) => isAt(each, note)),
    );
    return draftOf(request, head, { kept: [], added, rewinds: false }, held, true);
  }
  const notes = arrangeNotes(values, {
    cached,
    trailing,
    fits: ({ at }) => at <= firstEdit && at > (prompt.compaction?.index ?? 0) && prompt.takesNoteAt!(at),
    open: (note) =>
      isStabilizing(input)
        ? key && (unsealJson(key.key, note.sealed ?? '') as string[] | undefined)
        : values.find((value) => hasKey && isAt(value, note))?.lines,
    hasKey,
    keepsAll,
  });
  return draftOf(request, head, notes, notes.kept, true);
}

/** Goes on with the head that the conversation has in the cache. */
export async function draftOnKeptHead(request: Request): Promise<Draft | undefined> {
  const { prompt, input, text, standing, key } = request;
  const isOn = isStabilizing(input);
  // A note that supersedes a line could not be taken back out of a history that the provider holds.
  const hasKey = !mayChain(input) && (isOn ? key !== undefined : holdsProof(prompt));
  if (!standing && !hasKey) return undefined;
  const identity: HeadIdentity = standing ?? {
    hash: input.previous!.turn.sent.instructions,
    placeholders: [],
    tag: '',
  };

  let opened = isOn && !standing ? await openHead(request, identity.hash) : undefined;
  const loaded =
    isOn && !standing
      ? opened && { sums: opened.lines.map(lineSum), cached: [] }
      : await loadStanding(request, identity.hash);
  const places = loaded && placesIn(text, loaded.sums, identity.placeholders);
  if (!loaded || !places) return undefined;
  if (supersedes(identity, places)) {
    if (hasKey && isOn) opened ??= await openHead(request, identity.hash);
    if (!hasKey || (isOn && !opened)) return undefined;
  }
  // With the repair off the old text is not known, and the new text stands in for its size.
  const old = ({ from, to, start, end }: Hunk): readonly string[] =>
    opened?.lines.slice(from, to) ??
    Array.from({ length: to - from }, (_, n) => (start + n < end ? text.lines[start + n]! : ''));
  const head = keptHead(text, identity, places, old);
  const draft = head && draftWithNotes(request, head, loaded.cached, hasKey);
  return draft && { ...draft, sealedHead: opened?.sealed, sums: loaded.sums };
}
