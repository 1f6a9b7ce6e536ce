import type { KnownValues } from './known.ts';

/** A range of bytes. */
export interface Span {
  start: number;
  end: number;
}

/** A value that was scanned. */
export interface Value extends Span {
  /** If it is an object: its last member with a watched key. See `watchedIn`. */
  last: Sighting | undefined;
}

/** An element of an array. */
export interface Element extends Value {
  /** What it was recognised as, without a scan. */
  known?: unknown;
}

/** Objects to recognise in the arrays under members with one of `keys`. Watched keys inside them are not reported. */
interface Shortcut {
  keys: readonly string[];
  known: KnownValues<unknown>;
}

/** An object member. The span is its value's. */
export interface Member extends Value {
  key: string;
  keyStart: number;
  /** Set when the value is an array. */
  elements: Element[] | undefined;
}

/** A member with a watched key. */
export interface Sighting extends Member {
  /** Where its object starts, and the watched member before it there. */
  holder: number;
  before: Sighting | undefined;
  /** Its string, for a reader that asks often. */
  text: string | undefined;
}

/** An object's member with a watched key, found with no second scan. */
export function watchedIn(object: Value | undefined, key: string): Sighting | undefined {
  let member = object?.last;
  while (member && member.key !== key) member = member.before;
  return member;
}

export type Members = Map<string, Member>;

export type UnreadableReason =
  | 'not-json'
  | 'duplicate-member'
  | 'duplicate-tool'
  | 'bad-history'
  | 'bad-tools'
  | 'too-deep'
  | 'too-many-items'
  | 'too-many-tools'
  | 'legacy-functions';

/** Input that toolpin will not interpret. It goes through as it is, counted under `reason`. */
export class Unreadable extends Error {
  readonly reason: UnreadableReason;

  constructor(reason: UnreadableReason) {
    super(reason);
    this.reason = reason;
  }
}

export const MAX_DEPTH = 256;
export const MAX_ENTRIES = 100_000;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const [LETTER_F, LETTER_N, LETTER_T] = [0x66, 0x6e, 0x74];
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
/** Up to this many bytes, a loop reads a string sooner than a native call does. */
const LONGEST_WORD = 32;
/** Short strings by a hash of their bytes. Keys, roles and types recur, and making each again takes longer. */
const words = Array.from({ length: 1024 }, () => '');
const NOT_ASCII = /[\x80-\xff]/;

/** The UTF-8 text of a string that holds one byte per character. */
export function decodeBytes(binary: string): string {
  return NOT_ASCII.test(binary) ? Buffer.from(binary, 'latin1').toString() : binary;
}

export function encodeBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

function isInNumber(code: number): boolean {
  return (code >= 0x30 && code <= 0x39) || code === 0x2d || code === 0x2b || code === 0x2e || (code | 0x20) === 0x65;
}

/**
 * Finds values in JSON without building them. Its strings hold one byte per character, so offsets are byte offsets.
 * The grammar is checked; the insides of strings are not, since they are only ever copied or given to `JSON.parse`.
 */
export class Json {
  readonly bytes: Buffer;
  #text: string | undefined;
  /** Members with a watched key that `root` passed, at any depth, in the order that they end. */
  readonly sightings: Sighting[] = [];
  #watched: readonly string[] = [];
  #isAtRoot = false;
  /** The last watched member of the value that was just scanned. */
  #last: Sighting | undefined;
  readonly #shortcut: Shortcut | undefined;
  /** Set while the scan is under one of the shortcut's keys. */
  #known: KnownValues<unknown> | undefined;

  constructor(source: Buffer | string, shortcut?: Shortcut) {
    this.bytes = typeof source === 'string' ? Buffer.from((this.#text = source), 'latin1') : source;
    this.#shortcut = shortcut;
  }

  /** The whole text. Making this string costs more than scanning a large body does. */
  get text(): string {
    return (this.#text ??= this.bytes.toString('latin1'));
  }

  /** The members of the object that is the whole text. */
  root(watched: readonly string[] = []): Members {
    const members: Members = new Map();
    const start = this.#skipSpace(0);
    if (this.bytes[start] !== OPEN_OBJECT) throw new Unreadable('not-json');
    this.#watched = watched;
    this.#isAtRoot = true;
    const end = this.#object(start, 0, members);
    this.#isAtRoot = false;
    if (this.#skipSpace(end) !== this.bytes.length) throw new Unreadable('not-json');
    return members;
  }

  /** The members of an object; none if the value is anything else. */
  members(span: Span | undefined): Members {
    const members: Members = new Map();
    if (span && this.bytes[span.start] === OPEN_OBJECT) this.#object(span.start, 0, members);
    return members;
  }

  raw(span: Span): string {
    return this.bytes.toString('latin1', span.start, span.end);
  }

  /** An absent value and `null` both read as `undefined`. */
  parse(span: Span | undefined): unknown {
    if (!span) return undefined;
    try {
      return JSON.parse(this.bytes.toString('utf8', span.start, span.end)) ?? undefined;
    } catch {
      throw new Unreadable('not-json');
    }
  }

  isString(span: Span | undefined): boolean {
    return span !== undefined && this.bytes[span.start] === QUOTE;
  }

  /** Neither absent nor `null`. */
  isSet(span: Span | undefined): span is Span {
    return span !== undefined && this.bytes[span.start] !== LETTER_N;
  }

  isTrue(span: Span | undefined): boolean {
    return span !== undefined && this.bytes[span.start] === LETTER_T;
  }

  isFalse(span: Span | undefined): boolean {
    return span !== undefined && this.bytes[span.start] === LETTER_F;
  }

  string(span: Span | undefined): string | undefined {
    return this.isString(span) ? (this.#word(span!) ?? (this.parse(span) as string)) : undefined;
  }

  /** A short string of plain ASCII, such as the type of each block. */
  #word({ start, end }: Span): string | undefined {
    const length = end - start - 2;
    if (length > LONGEST_WORD) return undefined;
    let slot = 0;
    for (let at = start + 1; at < end - 1; at++) {
      const code = this.bytes[at]!;
      if (code < 0x20 || code > 0x7e || code === BACKSLASH) return undefined;
      slot = (slot * 31 + code) & (words.length - 1);
    }
    const known = words[slot]!;
    if (known.length === length && this.#hasAt(known, start + 1)) return known;
    return (words[slot] = this.bytes.toString('latin1', start + 1, end - 1));
  }

  #skipSpace(from: number): number {
    const { bytes } = this;
    let at = from;
    for (let code = bytes[at]; code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09;) {
      code = bytes[++at];
    }
    return at;
  }

  #value(start: number, depth: number, elements?: Element[]): number {
    const code = this.bytes[start];
    this.#last = undefined;
    if (code === QUOTE) return this.#string(start);
    if (depth >= MAX_DEPTH) throw new Unreadable('too-deep');
    if (code === OPEN_OBJECT) return this.#object(start, depth + 1, undefined);
    if (code === OPEN_ARRAY) return this.#array(start, depth + 1, elements);
    const word = code === LETTER_N ? 'null' : code === LETTER_T ? 'true' : code === LETTER_F ? 'false' : undefined;
    if (word && this.#hasAt(word, start)) return start + word.length;
    let end = start;
    while (isInNumber(this.bytes[end] ?? 0)) end++;
    if (!NUMBER.test(this.raw({ start, end }))) throw new Unreadable('not-json');
    return end;
  }

  #string(start: number): number {
    const { bytes } = this;
    let at = start + 1;
    for (const limit = Math.min(bytes.length, at + LONGEST_WORD); at < limit && bytes[at] !== BACKSLASH; at++)
      if (bytes[at] === QUOTE) return at + 1;
    for (let quote = bytes.indexOf(QUOTE, at); quote !== -1; quote = bytes.indexOf(QUOTE, quote + 1)) {
      let before = quote - 1;
      while (bytes[before] === BACKSLASH) before--;
      if ((quote - before) % 2 === 1) return quote + 1;
    }
    throw new Unreadable('not-json');
  }

  #hasAt(word: string, start: number): boolean {
    for (let index = 0; index < word.length; index++)
      if (this.bytes[start + index] !== word.charCodeAt(index)) return false;
    return true;
  }

  #array(start: number, depth: number, elements: Element[] | undefined): number {
    let at = this.#skipSpace(start + 1);
    this.#last = undefined;
    if (this.bytes[at] === CLOSE_ARRAY) return at + 1;
    for (;;) {
      const known = this.#known?.find(this.bytes, at);
      const end = known ? at + known.bytes.length : this.#value(at, depth);
      if (elements && elements.push({ start: at, end, last: this.#last, known: known?.value }) > MAX_ENTRIES)
        throw new Unreadable('too-many-items');
      this.#last = undefined;
      at = this.#skipSpace(end);
      const code = this.bytes[at];
      if (code === CLOSE_ARRAY) return at + 1;
      if (code !== COMMA) throw new Unreadable('not-json');
      at = this.#skipSpace(at + 1);
    }
  }

  #object(start: number, depth: number, members: Members | undefined): number {
    const { bytes } = this;
    let at = this.#skipSpace(start + 1);
    if (bytes[at] === CLOSE_OBJECT) return at + 1;
    for (let before: Sighting | undefined; ;) {
      if (bytes[at] !== QUOTE) throw new Unreadable('not-json');
      const keyEnd = this.#string(at);
      const colon = this.#skipSpace(keyEnd);
      if (bytes[colon] !== COLON) throw new Unreadable('not-json');
      const valueStart = this.#skipSpace(colon + 1);
      const key = this.#watchedKey(at, keyEnd);
      const elements = key !== undefined && !members && bytes[valueStart] === OPEN_ARRAY ? [] : undefined;
      const end = members ? this.#member(members, at, keyEnd, valueStart) : this.#value(valueStart, depth, elements);
      if (key !== undefined) {
        const last = this.#last;
        before = { key, keyStart: at, start: valueStart, end, elements, last, holder: start, before, text: undefined };
        if (this.#isAtRoot && this.sightings.push(before) > 10 * MAX_ENTRIES) throw new Unreadable('too-many-items');
      }
      this.#last = before;
      at = this.#skipSpace(end);
      const code = bytes[at];
      if (code === CLOSE_OBJECT) return at + 1;
      if (code !== COMMA) throw new Unreadable('not-json');
      at = this.#skipSpace(at + 1);
    }
  }

  #member(members: Members, keyStart: number, keyEnd: number, start: number): number {
    const key = this.string({ start: keyStart, end: keyEnd })!;
    // Parsers disagree on which of two members wins.
    if (members.has(key)) throw new Unreadable('duplicate-member');
    if (members.size >= MAX_ENTRIES) throw new Unreadable('too-many-items');
    const elements = this.bytes[start] === OPEN_ARRAY ? [] : undefined;
    this.#known = this.#shortcut?.keys.includes(key) ? this.#shortcut.known : undefined;
    const end = elements ? this.#array(start, 1, elements) : this.#value(start, 0);
    members.set(key, { key, keyStart, start, end, elements, last: this.#last });
    return end;
  }

  #watchedKey(keyStart: number, keyEnd: number): string | undefined {
    for (const key of this.#watched) {
      if (key.length === keyEnd - keyStart - 2 && this.#hasAt(key, keyStart + 1)) return key;
    }
    return undefined;
  }
}
