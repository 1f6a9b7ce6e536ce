// Writes a turn under everything that its next request may bring.
import { LRUCache } from 'lru-cache';
import { MINUTE, SECOND } from '../base/clock.ts';
import { digest } from '../base/hash.ts';
import { NO_TOOLS, type ToolList } from '../domain/tool.ts';
import { afterIgnoredMask, type StoredLayout, type StoredView, type Turn } from '../domain/turn.ts';
import { type Store, update } from '../store/store.ts';
import type { Definitions } from './definitions.ts';
import { pointerName, type ReplyDigest } from './fingerprints.ts';
import { keys, LASTING_LIFETIME, TURN_LIFETIME } from './keys.ts';
import { decodeRecord, encodeRecord, type FoundRecord, foundRecord, type TurnRecord } from './turn-record.ts';

const MAX_ATTEMPTS = 8;
/** A turn that is the same as one this recent would add nothing, and many of them at once would fight over the record. */
const SAME_TURN_MS = SECOND;
/** A prompt's record that another reply leaves as it is gets a new lifetime only once its turn is this old. */
const RENEW_AFTER_MS = 10 * MINUTE;
/** Prefixes a pointer whose id several replies had. Such an id proves nothing. */
export const SHARED_POINTER = '?';

/** What is stored of every request, answered or not: which prompt it had, and with which tools. */
export interface Visit {
  readonly scope: string;
  readonly prefixHash: string;
  /** The prompt's record as the lookup found it. */
  readonly promptRecord: FoundRecord | undefined;
  readonly owned: ToolList;
  readonly layout: StoredLayout;
  readonly withheld: number;
}

/** What else leads to a turn, for a request whose history was edited. */
interface Pointers {
  readonly replies: readonly ReplyDigest[];
  /**
   * The checksum of the item that was answered, and the prefix hash of all before it. They tell short replies apart.
   */
  readonly questionSum: number | undefined;
  readonly precedingHash: () => string;
  readonly sessionKey: string | undefined;
}

/** Reasoning that is bound to toolpin's layout must find that after a long pause. */
export function lifetimeOf(turn: Turn | undefined): number {
  return turn?.tools.bound || turn?.limits.boundHead ? LASTING_LIFETIME : TURN_LIFETIME;
}

function toolsDigest(owned: string, { list, changes }: StoredLayout): string {
  return digest(`${owned} ${list} ${changes?.join(' ')}`);
}

function hasSameReply(existing: Turn | undefined, turn: Turn | undefined): boolean {
  return existing?.reply.digests.some((each) => turn?.reply.digests.includes(each)) === true;
}

export class Turns {
  readonly #store: Store;
  readonly #definitions: Definitions;
  /** The app retries a withheld reply at once, which may be before a slow store has the record of it. */
  readonly #withheld = new LRUCache<string, number>({ max: 10_000 });
  readonly #unsavedViews = new LRUCache<string, StoredView>({ max: 1000 });
  /** When a request last went on from each turn. Branches are few and close together, so replicas do not share this. */
  readonly #readAt = new LRUCache<string, number>({ max: 10_000 });

  constructor(store: Store, definitions: Definitions) {
    this.#store = store;
    this.#definitions = definitions;
  }

  /** How often this replica has withheld a reply to a prompt. */
  withheldHere(scope: string, prefixHash: string): number {
    return this.#withheld.size > 0 ? (this.#withheld.get(scope + prefixHash) ?? 0) : 0;
  }

  /** Notes that a request goes on from a turn, which renews its cache entry. Returns when another request last did. */
  noteRead(scope: string, { key, turn }: { key: string; turn: Turn }, now: number): number | undefined {
    // A turn that 0.1.0 stored has no key.
    const name = scope + (key || turn.conversation);
    const before = this.#readAt.get(name);
    this.#readAt.set(name, now);
    return before !== undefined && before >= turn.sent.at ? before : undefined;
  }

  /** Saves a visit under its prompt, and its turn there or, if another reply has that place, beside it. */
  async save(visit: Visit, turn?: Turn, pointers?: Pointers): Promise<unknown> {
    const { scope, prefixHash, promptRecord } = visit;
    const promptKey = keys.prompt(prefixHash);
    if (visit.withheld > 0)
      this.#withheld.set(scope + prefixHash, this.withheldHere(scope, prefixHash) + visit.withheld);
    if (!turn || !pointers) return this.#upsert(visit, undefined, promptKey, promptRecord);
    // The usual prompt is new, and all of its writes go out together.
    const isNew = promptRecord === undefined;
    const [place] = await Promise.all([
      this.#upsert(visit, turn, promptKey, promptRecord),
      isNew && this.point(scope, turn, promptKey, pointers),
    ]);
    if (place === 'stored' && !isNew) return this.point(scope, turn, promptKey, pointers);
    const [reply] = pointers.replies;
    if (place !== 'occupied' || !reply) return undefined;
    const key = keys.otherTurn(prefixHash, reply.digest);
    return Promise.all([
      this.#upsert(visit, turn, key, undefined),
      this.point(scope, turn, key, pointers, isNew ? promptKey : undefined),
    ]);
  }

  /** Writes the pointers to the turn under `key`. `before` is the key that this request has already pointed them to. */
  point(
    scope: string,
    turn: Turn,
    key: string,
    { replies, questionSum, precedingHash, sessionKey }: Pointers,
    before?: string,
  ): Promise<unknown> {
    const store = this.#store;
    const lifetime = lifetimeOf(turn);
    const writes = replies.map(async (each) => {
      const pointer = keys.reply(pointerName(each, questionSum));
      if (each.isProof && (await store.swap(scope, pointer, before, key, lifetime))) return;
      await store.set(scope, pointer, each.isProof ? SHARED_POINTER + key : key, lifetime);
    });
    const [first] = replies;
    if (first && !first.isDistinctive)
      writes.push(store.set(scope, keys.reply(pointerName(first, precedingHash())), key, lifetime));
    if (sessionKey) writes.push(store.set(scope, sessionKey, key, lifetime));
    return writes.length === 1 ? writes[0]! : Promise.all(writes);
  }

  /** Lets a request that names a response find its turn. One that needs a view is kept for as long as the provider keeps it. */
  async saveResponse(scope: string, id: string, record: TurnRecord): Promise<void> {
    const lifetime = record.view || record.turn?.tools.layout.changes ? LASTING_LIFETIME : TURN_LIFETIME;
    if (record.view) this.#unsavedViews.set(scope + id, record.view);
    await this.#store.set(scope, keys.response(id), encodeRecord(record), lifetime);
    if (record.view) this.#unsavedViews.delete(scope + id);
  }

  /** An app polls a background response at once, which may be before a slow store has its view. */
  unsavedView(scope: string, id: string): StoredView | undefined {
    return this.#unsavedViews.get(scope + id);
  }

  /** Notes that `count` replies to a prompt were withheld. An app may fetch one of them any number of times. */
  noteWithheld(scope: string, prefixHash: string, count: number): Promise<unknown> {
    this.#withheld.set(scope + prefixHash, Math.max(count, this.withheldHere(scope, prefixHash)));
    return update(this.#store, scope, keys.prompt(prefixHash), LASTING_LIFETIME, (text) => {
      const record = decodeRecord(text) ?? { common: [] };
      return encodeRecord({ ...record, withheld: Math.max(count, record.withheld ?? 0) });
    });
  }

  /** After a call to a lent tool, whatever goes on from this turn is lent nothing. */
  stopLending(scope: string, key: string): Promise<unknown> {
    return update(this.#store, scope, key, LASTING_LIFETIME, (text) => {
      const record = decodeRecord(text);
      const turn = record?.turn && afterIgnoredMask(record.turn);
      return turn && encodeRecord({ ...record, turn });
    });
  }

  /**
   * Merges a visit into a record. Its turn is then `stored`, is a `duplicate`, or finds the place `occupied` by
   * another.
   */
  async #upsert(
    visit: Visit,
    turn: Turn | undefined,
    key: string,
    first: FoundRecord | undefined,
  ): Promise<'stored' | 'duplicate' | 'occupied'> {
    const { scope } = visit;
    let found = first;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const existing = found?.record;
      const record =
        !existing && turn ? { turn, withheld: visit.withheld || undefined } : await this.#merged(visit, turn, existing);
      const isKnown = hasSameReply(existing?.turn, turn);
      const place = isKnown ? 'duplicate' : record.turn === turn ? 'stored' : 'occupied';
      const age = turn && existing?.turn ? turn.sent.at - existing.turn.sent.at : Infinity;
      const isFresh = place !== 'stored' && age < (isKnown ? SAME_TURN_MS : RENEW_AFTER_MS);
      if (isFresh && visit.withheld === 0 && record.common?.length === existing!.common?.length) return place;
      if (await this.#store.swap(scope, key, found?.text, encodeRecord(record), lifetimeOf(record.turn))) return place;
      found = foundRecord((await this.#store.get(scope, [key]))[0]);
    }
    // With no record, the prompt lends nothing.
    await this.#store.delete(scope, key);
    return 'duplicate';
  }

  /**
   * Any conversation with this prompt may find its record, so the record lends only what all of them declared. If one
   * came with tools A and B, and another with A and C, `common` is A.
   */
  async #merged(
    { scope, owned, layout, withheld }: Visit,
    turn: Turn | undefined,
    existing: TurnRecord | undefined,
  ): Promise<TurnRecord> {
    const own = (): number[] => owned.tools.map(({ hash }) => hash);
    const calls = withheld + (existing?.withheld ?? 0) || undefined;
    const mine = toolsDigest(owned.id, layout);
    const theirs =
      existing?.turn && !existing.common
        ? toolsDigest(existing.turn.tools.owned, existing.turn.tools.layout)
        : existing?.failedWith;
    const agree = !existing || theirs === mine;
    const sameReply = hasSameReply(existing?.turn, turn);
    const kept = turn && (sameReply || !existing?.turn?.reply.digests.length) ? turn : existing?.turn;
    if (agree) return kept ? { turn: kept, withheld: calls } : { common: own(), failedWith: mine, withheld: calls };

    const theirList = existing.common ? NO_TOOLS : await this.#definitions.list(scope, existing.turn!.tools.owned);
    const theirHashes = new Set(existing.common ?? theirList?.tools.map(({ hash }) => hash));
    const common = own().filter((hash) => theirHashes.has(hash));
    return { turn: kept, common, sameReply: sameReply || existing.sameReply, withheld: calls };
  }
}
