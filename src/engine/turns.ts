import type { Prompt } from '../apis/api.ts';
import type { Chain } from '../ledger/chain.ts';
import type { Turn } from '../ledger/turn.ts';
import type { ToolList } from '../pins/tools.ts';
import { update, type Store } from '../store/store.ts';
import type { Definitions } from './definitions.ts';
import { keys, TURN_LIFETIME } from './keys.ts';

/** How many replies back a conversation is still recognised, when its later turns left no record. */
const MAX_REPLIES_BACK = 8;
/** A reply shorter than this, such as "OK", says too little to name a conversation by itself. */
const TELLING_TEXT_LENGTH = 48;

export interface FoundTurn {
  key: string;
  turn: Turn;
  exact: boolean;
}

/** `before` is the index of the item that the reply answered. */
function echoKey(prompt: Prompt, chain: Chain, mark: string, before: number): string {
  const telling = !mark.startsWith('text:') || mark.length >= TELLING_TEXT_LENGTH;
  return keys.echo(telling ? mark : `${mark} ${chain.checksum(prompt.history[before])}`);
}

export function decodeTurn(record: string): Turn {
  return JSON.parse(record) as Turn;
}

/** The slower search, for a request whose last reply led to no record. */
export async function searchTurns(
  store: Store,
  scope: string,
  prompt: Prompt,
  chain: Chain,
): Promise<FoundTurn | undefined> {
  const replies = prompt.pastReplies(MAX_REPLIES_BACK);
  const links = chain.links(replies.map(({ index }) => index).reverse()).reverse();
  const turnKeys = replies.map(({ mark }, at) => keys.turn(links[at]!, mark));
  const echoKeys = replies.map(({ mark, index }) => echoKey(prompt, chain, mark, index - 1));
  const records = await store.get(scope, [...turnKeys, ...echoKeys]);

  for (const [at, key] of turnKeys.entries()) {
    const record = records[at];
    if (record !== undefined) return { key, turn: decodeTurn(record), exact: true };
    const pointer = records[turnKeys.length + at];
    const [pointed] = pointer === undefined ? [] : await store.get(scope, [pointer]);
    if (pointed === undefined) continue;
    const turn = decodeTurn(pointed);
    const exact = turn.link === links[at];
    // A stock answer can turn up in any conversation: without a call id, something else must match too.
    const alike = turn.instructions === chain.instructions || turn.declared === prompt.tools.set;
    if (exact || alike || !replies[at]!.mark.startsWith('text:')) return { key: pointer!, turn, exact };
  }
  return undefined;
}

/** Writes a turn under everything that its next request may bring. */
export function saveTurn(
  store: Store,
  definitions: Definitions,
  scope: string,
  { prompt, chain, turn, sent }: { prompt: Prompt; chain: Chain; turn: Turn; sent: ToolList },
  marks: readonly string[],
): Promise<unknown>[] {
  const [mark] = marks;
  if (mark === undefined || prompt.parent !== undefined) return [];
  const key = keys.turn(turn.link, mark);

  // Two conversations can be alike up to here. Either may find this record, so it lends only what both declared.
  const merge = async (): Promise<unknown> => {
    const [record] = await store.get(scope, [key]);
    const other = record === undefined ? undefined : decodeTurn(record);
    const theirs = other && (await definitions.list(scope, other.sent));
    return update(store, scope, key, TURN_LIFETIME, (current) => {
      if (current === undefined) return JSON.stringify(turn);
      const rival = decodeTurn(current);
      const allowed = rival.shared ?? (rival.sent === theirs?.id ? theirs.tools.map(({ weight }) => weight) : []);
      const shared = sent.tools.map(({ weight }) => weight).filter((weight) => allowed.includes(weight));
      return JSON.stringify({ ...turn, shared, stopped: turn.stopped ?? rival.stopped } satisfies Turn);
    });
  };
  return [
    store.swap(scope, key, undefined, JSON.stringify(turn), TURN_LIFETIME).then((first) => first || merge()),
    ...marks.map((each) =>
      store.set(scope, echoKey(prompt, chain, each, prompt.history.length - 1), key, TURN_LIFETIME),
    ),
  ];
}
