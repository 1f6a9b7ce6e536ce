// The stored form of a turn. Every request reads one and writes one, so its larger parts are arrays with no names, which
// halves both the size and the time. The order is part of the store's format: add new members at the end.
import type { CacheEntry, SentPrompt, StoredLayout, StoredView, Turn } from '../domain/turn.ts';

export interface TurnRecord {
  /** Absent while every request with this prompt has failed. */
  readonly turn?: Turn | undefined;
  /** Once conversations with different tools have reached this prompt: the hashes of the tools that all of them declared. */
  readonly common?: readonly number[] | undefined;
  /** They also got the same reply, so that does not tell them apart. */
  readonly sameReply?: true | undefined;
  /** With no turn: a digest of the tools of the requests that failed, if they all had the same. */
  readonly failedWith?: string | undefined;
  /** How often the prompt was answered with a call to a lent tool. */
  readonly withheld?: number | undefined;
  /** On a record under a response's id. */
  readonly view?: StoredView | undefined;
}

/** JSON has no `undefined`, so an absent member of an array comes back as `null`. */
type Stored<Pack extends (value: never) => unknown> = ReturnType<Pack>;
/** Makes a member that is added to `T`, and not here, a type error. */
type Whole<T> = { [Key in keyof Required<T>]: T[Key] };

const packLayout = ({ list, tokens, changes }: StoredLayout) => [list, tokens, changes] as const;

function unpackLayout(stored: Stored<typeof packLayout>): Whole<StoredLayout> {
  return { list: stored[0], changes: stored[2] ?? undefined, tokens: stored[1] };
}

const packSent = (sent: SentPrompt) =>
  [
    sent.at,
    sent.model,
    sent.settings,
    sent.sideSettings,
    sent.instructions,
    sent.stable,
    sent.declared,
    sent.list,
    sent.key,
    sent.prefixHash,
    sent.tokens,
    sent.toolTokens,
    sent.instructionTokens,
    sent.cacheable,
    sent.basis,
    sent.read,
    sent.covered.staticPrefix,
    sent.covered.history,
    sent.everMarked,
    sent.servedBy,
    sent.ttlMs,
    sent.warming,
  ] as const;

function unpackSent(stored: Stored<typeof packSent>): Whole<SentPrompt> {
  return {
    at: stored[0],
    model: stored[1],
    settings: stored[2],
    sideSettings: stored[3] ?? undefined,
    instructions: stored[4],
    stable: stored[5] ?? undefined,
    declared: stored[6],
    list: stored[7],
    key: stored[8],
    prefixHash: stored[9],
    tokens: stored[10],
    toolTokens: stored[11],
    instructionTokens: stored[12],
    cacheable: stored[13],
    basis: stored[14],
    read: stored[15] ?? undefined,
    covered: { staticPrefix: stored[16], history: stored[17] },
    everMarked: stored[18] ?? undefined,
    servedBy: stored[19] ?? undefined,
    ttlMs: stored[20],
    warming: stored[21] ?? undefined,
  };
}

/** Times and turns count back from this turn's, since small integers are shorter and quicker to read. */
function packCache({ cache, sent, number }: Turn): number[] {
  const numbers: number[] = [];
  for (const entry of cache) numbers.push(entry[0], entry[1], sent.at - entry[2], number - entry[3]);
  return numbers;
}

function unpackCache(numbers: readonly number[], at: number, turn: number): CacheEntry[] {
  const cache: CacheEntry[] = [];
  for (let i = 0; i < numbers.length; i += 4)
    cache.push([numbers[i]!, numbers[i + 1]!, at - numbers[i + 2]!, turn - numbers[i + 3]!]);
  return cache;
}

const packTurn = (turn: Turn) =>
  [
    turn.conversation,
    turn.number,
    turn.agent,
    turn.runConversation,
    packSent(turn.sent),
    turn.history,
    turn.reply,
    turn.tools,
    turn.instructions,
    turn.limits,
    turn.trend,
    packCache(turn),
    turn.shadows.kept && packLayout(turn.shadows.kept),
    turn.shadows.pin && packLayout(turn.shadows.pin),
  ] as const;

function unpackTurn(stored: Stored<typeof packTurn>): Whole<Turn> {
  return {
    conversation: stored[0],
    number: stored[1],
    agent: stored[2],
    runConversation: stored[3] ?? undefined,
    sent: unpackSent(stored[4]),
    history: stored[5],
    reply: stored[6],
    tools: stored[7],
    instructions: stored[8] ?? undefined,
    limits: stored[9],
    trend: stored[10],
    cache: unpackCache(stored[11], stored[4][0], stored[1]),
    shadows: {
      kept: stored[12] ? unpackLayout(stored[12]) : undefined,
      pin: stored[13] ? unpackLayout(stored[13]) : undefined,
    },
  };
}

export function encodeRecord(record: TurnRecord): string {
  return JSON.stringify({ ...record, turn: record.turn && packTurn(record.turn) });
}

export function decodeRecord(text: string | undefined): TurnRecord | undefined {
  if (text === undefined) return undefined;
  const record = JSON.parse(text) as { turn?: Turn | Stored<typeof packTurn> };
  if (Array.isArray(record.turn)) record.turn = unpackTurn(record.turn as Stored<typeof packTurn>);
  return record as TurnRecord;
}

/** A record with its text, which a swap must name. */
export interface FoundRecord {
  readonly text: string;
  readonly record: TurnRecord;
}

export function foundRecord(text: string | undefined): FoundRecord | undefined {
  return text === undefined ? undefined : { text, record: decodeRecord(text)! };
}
