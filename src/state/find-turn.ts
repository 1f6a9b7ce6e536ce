// Finds the turn that a request goes on from, and how far the request has shown that it is that conversation.
import type { PastReply, Prompt } from '../domain/prompt.ts';
import type { Turn } from '../domain/turn.ts';
import { digestsOf, pointerName } from './fingerprints.ts';
import { keys } from './keys.ts';
import { packItems, type PromptHashes } from './prompt-hashes.ts';
import { SHARED_POINTER } from './save-turn.ts';
import { decodeRecord, type TurnRecord } from './turn-record.ts';

/** How many replies back a conversation is still recognised, when its later turns left no record. */
export const MAX_REPLIES_BACK = 8;
/** How many items a request may add to an earlier prompt with no reply among them, as when an app quotes the reply. */
const MAX_FOLDED_ITEMS = 3;

/** Reads records of the request's scope. */
export type Read = (keys: readonly string[]) => Promise<(string | undefined)[]>;

export interface Match {
  readonly key: string;
  readonly turn: Turn;
  /** The request repeats that turn's instructions and history. */
  readonly exact: boolean;
  /** Where that turn's reply stands in the request's history. */
  readonly replyAt: number;
  /**
   * Which of that turn's definitions are known to be this request's own: all that it was sent, those in its `owned`
   * list, none, or those with these hashes, which every conversation that reached the same history declared.
   */
  readonly owns: 'all' | 'listed' | 'none' | readonly number[];
  /** Only a session header led to it. */
  readonly bySession?: true;
}

export interface Matches {
  /** Good enough to explain the request. */
  readonly likely: Match;
  /** The latest that may lend its definitions. */
  readonly lending: Match | undefined;
}

export interface Search {
  readonly prompt: Prompt;
  readonly hashes: PromptHashes;
  readonly read: Read;
}

/** The keys to read for one piece of evidence, and what to make of their records. */
export interface Probe {
  readonly keys: readonly string[];
  match(records: readonly (string | undefined)[]): Match | undefined | Promise<Match | undefined>;
}

function probeExact(key: string, replyAt: number, owns: Match['owns']): Probe {
  return {
    keys: [key],
    match([text]) {
      const turn = decodeRecord(text)?.turn;
      return turn && { key, turn, exact: true, replyAt, owns };
    },
  };
}

/** The turn that a pointer leads to. It explains the request, and lends nothing. */
async function followPointer(read: Read, key: string | undefined, replyAt: number): Promise<Match | undefined> {
  const turn = key === undefined ? undefined : decodeRecord((await read([key]))[0])?.turn;
  return turn && { key: key!, turn, exact: false, replyAt, owns: 'none' };
}

/** The prompts that this request extends by a few items, longer than `after` items, whatever became of their replies. */
function probeFolded({ prompt, hashes }: Search, after: number): Probe[] {
  const last = prompt.history.length - 1;
  const length = Math.max(0, Math.min(MAX_FOLDED_ITEMS, last - after));
  return Array.from({ length }, (_, back) => probeExact(keys.prompt(hashes.prefix(last - back)), last - back, 'none'));
}

/**
 * Finds the turn of a reply in the history: by the prompt before it or, if the app has edited that, by the reply alone.
 * The call id `call_x7Kq2Zr9Tb4Wm1Yd` is proof, and owns `all`. A reply of "OK" to a prompt that two conversations sent
 * owns only the tools that both declared. After an edit of that prompt, it owns `none`.
 */
export function probeReply({ prompt, hashes, read }: Search, reply: PastReply): Probe {
  const prefixHash = hashes.prefix(reply.index);
  const digests = digestsOf(reply);
  const [first] = digests;
  const promptKey = keys.prompt(prefixHash);
  const others = first
    ? [keys.otherTurn(prefixHash, first.digest), keys.reply(pointerName(first, hashes.items[reply.index - 1]))]
    : [];
  const shows = (record: TurnRecord | undefined, proof = false): boolean =>
    digests.some(({ digest, isProof }) => (isProof || !proof) && record?.turn?.reply.digests.includes(digest));
  const matchOf = (key: string, { turn }: TurnRecord, owns: Match['owns']): Match => ({
    key,
    turn: turn!,
    exact: turn!.sent.prefixHash === prefixHash,
    replyAt: reply.index,
    owns,
  });

  async function byReply(pointer: string, reached: TurnRecord | undefined): Promise<Match | undefined> {
    const isShared = pointer.startsWith(SHARED_POINTER);
    const key = isShared ? pointer.slice(1) : pointer;
    const record = decodeRecord((await read([key]))[0]);
    if (!record?.turn || !shows(record)) return undefined;
    if (!isShared && !record.sameReply && shows(record, true)) return matchOf(key, record, 'all');
    const { sent, tools, history } = record.turn;
    if (sent.prefixHash === prefixHash && reached) return matchOf(key, record, reached.common ?? 'all');
    // A stock answer can turn up in any conversation, so something else must match too.
    const alike =
      sent.instructions === hashes.instructions ||
      tools.declaredSet === prompt.tools.setHash ||
      String(history.items) === String(packItems(hashes.items.subarray(0, reply.index)).blocks);
    return alike ? matchOf(key, record, 'none') : undefined;
  }

  return {
    keys: [promptKey, ...others],
    match([promptText, otherText, pointer]) {
      const reached = decodeRecord(promptText);
      const [key, record] = shows(reached) ? [promptKey, reached] : [others[0]!, decodeRecord(otherText)];
      if (record?.turn && shows(record)) {
        const proven = !record.sameReply && shows(record, true);
        return matchOf(key, record, proven ? 'all' : (reached?.common ?? (reached ? 'all' : 'none')));
      }
      const byPrompt = reached?.turn && matchOf(promptKey, reached, 'none');
      return pointer === undefined ? byPrompt : byReply(pointer, reached).then((found) => found ?? byPrompt);
    },
  };
}

/** A reply of a few words whose question the app has since edited, as by taking a reminder or a timestamp off it. */
function probeEditedQuestion({ hashes, read }: Search, reply: PastReply): Probe[] {
  const [first] = digestsOf(reply);
  if (!first || first.isDistinctive || reply.index === 0) return [];
  const pointer = keys.reply(pointerName(first, hashes.prefix(reply.index - 1)));
  return [{ keys: [pointer], match: ([key]) => followPointer(read, key, reply.index) }];
}

/** What the first read of the store looks for, which for nearly every request is all it needs. */
export function firstProbes(search: Search, lastReply: PastReply | undefined): Probe[] {
  const { parent } = search.prompt;
  // Only its own conversation was given a response's id.
  if (parent !== undefined) return [probeExact(keys.response(parent), 0, 'all')];
  return lastReply ? [probeReply(search, lastReply)] : probeFolded(search, 0);
}

/** Goes through the probes in order, until one finds a turn that may lend. */
export async function runProbes(
  probes: readonly Probe[],
  records: readonly (string | undefined)[],
  likely?: Match,
): Promise<Matches | undefined> {
  let at = 0;
  for (const probe of probes) {
    const match = await probe.match(records.slice(at, (at += probe.keys.length)));
    likely ??= match;
    if (match && match.owns !== 'none') return { likely: likely!, lending: match };
  }
  return likely && { likely, lending: undefined };
}

/** The slower search, for a request whose last reply led to no turn, or to none that it has proved to be its own. */
export async function searchFurther(
  search: Search,
  lastReply: PastReply,
  likely: Match | undefined,
  sessionKey: string | undefined,
): Promise<Matches | undefined> {
  const { prompt, read } = search;
  const earlier = prompt.pastReplies(MAX_REPLIES_BACK - 1, lastReply.index);
  // An app that edits every turn may have had its last proof long ago.
  const provenAt = likely?.turn.tools.provenAt;
  if (provenAt !== undefined && provenAt < (earlier.at(-1) ?? lastReply).index) {
    const near = prompt.pastReplies(MAX_REPLIES_BACK, Math.min(lastReply.index, provenAt + MAX_REPLIES_BACK));
    earlier.push(...near.filter(({ index }) => index === provenAt));
  }
  const probes = [
    ...(likely ? [] : [...probeFolded(search, lastReply.index), ...probeEditedQuestion(search, lastReply)]),
    ...earlier.map((each) => probeReply(search, each)),
  ];
  const found = await runProbes(
    probes,
    probes.length > 0 ? await read(probes.flatMap((probe) => probe.keys)) : [],
    likely,
  );
  if (found || sessionKey === undefined) return found;
  // A session header only says where to look: sub-agents share one.
  const match = await followPointer(read, (await read([sessionKey]))[0], lastReply.index);
  return match && { likely: { ...match, bySession: true }, lending: undefined };
}
