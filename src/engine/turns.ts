import { isDeepStrictEqual } from 'node:util';
import type { Prompt } from '../apis/api.ts';
import { readChecksums, type Chain } from '../ledger/chain.ts';
import { joinDepths, packDepths, unpackDepths } from '../ledger/depths.ts';
import type { Turn } from '../ledger/turn.ts';
import { holds, NO_TOOLS, toolList, type Tool, type ToolList } from '../pins/tools.ts';
import type { Store } from '../store/store.ts';
import type { Definitions } from './definitions.ts';
import { keys, TURN_LIFETIME } from './keys.ts';

/** How many replies back a conversation is still recognised, when its later turns left no record. */
const MAX_REPLIES_BACK = 8;
/** A reply shorter than this, such as "OK", says too little to name a conversation by itself. */
const TELLING_TEXT_LENGTH = 48;

const MAX_MERGE_ATTEMPTS = 8;

export interface FoundTurn {
  key: string;
  turn: Turn;
  exact: boolean;
  /** Where its reply stands in this request's history, if that is not where the turn left it. */
  movedTo?: number | undefined;
}

/** A turn that is written before it is sent. It holds its new definitions, since the provider may yet refuse them. */
export interface PendingTurn {
  turn: Turn;
  list: readonly Tool[];
  added: readonly Tool[];
}

/** `before` is the index of the item that the reply answered. */
function echoKey(prompt: Prompt, chain: Chain, mark: string, before: number): string {
  const telling = !mark.startsWith('text:') || mark.length >= TELLING_TEXT_LENGTH;
  return keys.echo(telling ? mark : `${mark} ${chain.checksum(prompt.history[before])}`);
}

export function decodeTurn(record: string): Turn {
  return JSON.parse(record) as Turn;
}

/** Whether a mark, such as a call's id, should belong to one reply only. */
function isUnique(mark: string): boolean {
  return !mark.startsWith('text:');
}

/**
 * Where a turn may be. One whose reply has an id is kept under that alone, which saves a write; under its whole
 * prompt too only if some other prompt got a reply with the same id.
 */
export function keysOfTurn(link: string, mark: string): string[] {
  return isUnique(mark) ? [keys.turn(link, mark), keys.echo(mark)] : [keys.turn(link, mark)];
}

/** The turn among the records under `keysOfTurn`, or under a handle, if it is of this very prompt. */
export function pickTurn(
  [key, echo]: readonly string[],
  [own, shared]: readonly (string | undefined)[],
  link: string,
): FoundTurn | undefined {
  const other = shared?.startsWith('{') ? decodeTurn(shared) : undefined;
  if (own === undefined) return other?.link === link ? { key: echo!, turn: other, exact: true } : undefined;
  const turn = decodeTurn(own);
  // Two alike conversations whose records never met: neither's tools are known to be this one's.
  return { key: key!, turn: other?.link === link ? { ...turn, owned: NO_TOOLS.id, alike: true } : turn, exact: true };
}

/** The turn that an echo record is, or points to. */
async function follow(
  store: Store,
  scope: string,
  key: string,
  echo: string | undefined,
): Promise<{ key: string; turn: Turn } | undefined> {
  if (echo === undefined) return undefined;
  if (echo.startsWith('{')) return { key, turn: decodeTurn(echo) };
  const [record] = await store.get(scope, [echo]);
  return record === undefined ? undefined : { key: echo, turn: decodeTurn(record) };
}

/** Whether the compaction of this mark was made of the first items of the turn's history. */
async function wasSummedUp(store: Store, scope: string, mark: string | undefined, turn: Turn): Promise<boolean> {
  const key = keys.echo(mark ?? '');
  const summary = await follow(store, scope, key, (await store.get(scope, [key]))[0]);
  if (!summary) return false;
  const { items, sent } = summary.turn;
  const summed = readChecksums(items);
  return sent === turn.sent && readChecksums(turn.items).every((sum, index) => sum === (summed[index] ?? sum));
}

/** The slower search, for a request whose last reply led to no record. */
export async function searchTurns(
  store: Store,
  definitions: Definitions,
  scope: string,
  prompt: Prompt,
  chain: Chain,
): Promise<FoundTurn | undefined> {
  const replies = prompt.pastReplies(MAX_REPLIES_BACK);
  const links = chain.links(replies.map(({ index }) => index).reverse()).reverse();
  const turnKeys = replies.map(({ mark }, at) => keys.turn(links[at]!, mark));
  const echoKeys = replies.map(({ mark, index }) => echoKey(prompt, chain, mark, index - 1));
  const records = await store.get(scope, [...turnKeys, ...echoKeys, keys.pending(links[0]!)]);

  for (const [at, key] of turnKeys.entries()) {
    const record = records[at];
    if (record !== undefined) return { key, turn: decodeTurn(record), exact: true };
    const pending = at === 0 ? records.at(-1) : undefined;
    if (pending !== undefined) {
      const { turn, list, added } = JSON.parse(pending) as PendingTurn;
      definitions.remember([...list, ...added], toolList(list));
      return { key, turn, exact: true };
    }
    const echo = records[turnKeys.length + at];
    const echoed = echo === undefined ? undefined : await follow(store, scope, echoKeys[at]!, echo);
    if (!echoed) continue;
    const { turn } = echoed;
    const exact = turn.link === links[at];
    // A stock answer can turn up in any conversation: without a call id, something else must match too.
    const alike = turn.instructions === chain.instructions || turn.declared === prompt.tools.set;
    const unique = isUnique(replies[at]!.mark);
    const compacted =
      !exact &&
      prompt.compaction !== undefined &&
      turn.instructions === chain.instructions &&
      (unique || (await wasSummedUp(store, scope, prompt.compaction.mark, turn)));
    if (exact || alike || unique)
      return { key: echoed.key, turn, exact, movedTo: compacted ? replies[at]!.index : undefined };
  }
  return undefined;
}

/** Two conversations can be alike up to a turn. Either may find its record, so that lends only what both declared. */
async function mergeAlike(
  store: Store,
  definitions: Definitions,
  scope: string,
  key: string,
  turn: Turn,
  owned: ToolList,
): Promise<void> {
  for (let attempt = 0; attempt < MAX_MERGE_ATTEMPTS; attempt++) {
    const [record] = await store.get(scope, [key]);
    const rival = record === undefined ? turn : decodeTurn(record);
    const theirId = rival.owned ?? rival.sent;
    const theirs = theirId === owned.id ? owned : ((await definitions.list(scope, theirId)) ?? NO_TOOLS);
    const both = toolList(owned.tools.filter((tool) => holds(theirs, tool)));
    await Promise.all(definitions.saveList(scope, both, false));
    const merged: Turn = {
      ...turn,
      owned: both.id,
      alike: rival.alike ?? (rival.sent !== turn.sent || !isDeepStrictEqual(rival.changes, turn.changes) || undefined),
      stopped: turn.stopped ?? rival.stopped,
      depths: packDepths(joinDepths(unpackDepths(turn.depths, turn.number), unpackDepths(rival.depths, rival.number))),
    };
    if (await store.swap(scope, key, record, JSON.stringify(merged), TURN_LIFETIME)) return;
  }
  await store.delete(scope, key);
}

/** Writes a turn under everything that its next request may bring. */
export function saveTurn(
  store: Store,
  definitions: Definitions,
  scope: string,
  { prompt, chain, turn, owned }: { prompt: Prompt; chain: Chain; turn: Turn; owned: ToolList },
  marks: readonly string[],
): Promise<unknown>[] {
  const [mark, ...others] = marks;
  if (mark === undefined || prompt.parent !== undefined) return [];
  const record = JSON.stringify(turn);
  const echoOf = (each: string): string => echoKey(prompt, chain, each, prompt.history.length - 1);
  const point = (from: readonly string[], to: string): Promise<void>[] =>
    from.map((each) => store.set(scope, echoOf(each), to, TURN_LIFETIME));
  const put = async (key: string): Promise<void> => {
    if (!(await store.swap(scope, key, undefined, record, TURN_LIFETIME)))
      await mergeAlike(store, definitions, scope, key, turn, owned);
  };
  if (!isUnique(mark)) {
    const key = keys.turn(turn.link, mark);
    return [put(key), ...point(marks, key)];
  }

  const echo = echoOf(mark);
  const putUnderEcho = async (): Promise<unknown> => {
    if (await store.swap(scope, echo, undefined, record, TURN_LIFETIME)) return undefined;
    const [holder] = await store.get(scope, [echo]);
    if (holder?.includes(turn.link)) return mergeAlike(store, definitions, scope, echo, turn, owned);
    const key = keys.turn(turn.link, mark);
    return Promise.all([put(key), ...point(others, key)]);
  };
  return [putUnderEcho(), ...point(others, echo)];
}
