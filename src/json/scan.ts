import type { KnownValues } from './known.ts';

/** A range of bytes. */
export interface Span {
  start: number;
  end: number;
}

/** An element of an array. */
export interface Element extends Span {
  /** What it was recognised as, without a scan. */
  known?: unknown;
}

/** Objects to recognise in the arrays under members with one of `keys`. Nothing inside them is sighted. */
export interface Shortcut {
  keys: readonly string[];
  known: KnownValues<unknown>;
}

/** An object member. The span is its value's. */
export interface Member extends Span {
  key: string;
  keyStart: number;
  /** Set when the value is an array. */
  elements: Element[] | undefined;
}

/** A member with a watched key. `holder` is where its object starts. */
export type Sighting = Member & { holder: number };

export type Members = Map<string, Member>;

/** Input that toolpin will not interpret. It goes through as it is, counted under `reason`. */
export class Unreadable extends Error {
  readonly reason: string;

  constructor(reason: string) {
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
const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const SHORT_AND_PLAIN = /^[\w.-]{0,12}$/;
const NOT_ASCII = /[\x80-\xff]/;

/** The UTF-8 text of a string that holds one byte per character. */
export function decodeBytes(binary: string): string {
  return NOT_ASCII.test(binary) ? Buffer.from(binary, 'latin1').toString() : binary;
}

export function encodeBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/**
 * Finds values in JSON without building them. `text` holds one byte per character, so its offsets are byte offsets.
 * The grammar is checked; the insides of strings are not, since they are only ever copied or given to `JSON.parse`.
 */
export class Json {
  readonly text: string;
  /** Members with a watched key that `root` passed, at any depth, in the order that they end. */
  readonly sightings: Sighting[] = [];
  #watched: readonly string[] = [];
  readonly #shortcut: Shortcut | undefined;
  /** Set while the scan is under one of the shortcut's keys. */
  #known: KnownValues<unknown> | undefined;

  constructor(text: string, shortcut?: Shortcut) {
    this.text = text;
    this.#shortcut = shortcut;
  }

  /** The members of the object that is the whole text. */
  root(watched: readonly string[] = []): Members {
    const members: Members = new Map();
    const start = this.#skipSpace(0);
    if (this.text.charCodeAt(start) !== OPEN_OBJECT) throw new Unreadable('not-json');
    this.#watched = watched;
    const end = this.#object(start, 0, members);
    this.#watched = [];
    if (this.#skipSpace(end) !== this.text.length) throw new Unreadable('not-json');
    return members;
  }

  /** The members of an object; none if the value is anything else. */
  members(span: Span | undefined): Members {
    const members: Members = new Map();
    if (span && this.text.charCodeAt(span.start) === OPEN_OBJECT) this.#object(span.start, 0, members);
    return members;
  }

  raw(span: Span): string {
    return this.text.slice(span.start, span.end);
  }

  /** An absent value and `null` both read as `undefined`. */
  parse(span: Span | undefined): unknown {
    if (!span) return undefined;
    try {
      return JSON.parse(decodeBytes(this.raw(span))) ?? undefined;
    } catch {
      throw new Unreadable('not-json');
    }
  }

  isString(span: Span | undefined): boolean {
    return span !== undefined && this.text.charCodeAt(span.start) === QUOTE;
  }

  /** Neither absent nor `null`. */
  isSet(span: Span | undefined): span is Span {
    return span !== undefined && !this.text.startsWith('null', span.start);
  }

  isTrue(span: Span | undefined): boolean {
    return span !== undefined && this.text.startsWith('true', span.start);
  }

  isFalse(span: Span | undefined): boolean {
    return span !== undefined && this.text.startsWith('false', span.start);
  }

  string(span: Span | undefined): string | undefined {
    if (!span || !this.isString(span)) return undefined;
    const inside = this.text.slice(span.start + 1, span.end - 1);
    // A longer slice would keep the whole body alive.
    return SHORT_AND_PLAIN.test(inside) ? inside : (this.parse(span) as string);
  }

  #skipSpace(from: number): number {
    const { text } = this;
    let at = from;
    for (let code = text.charCodeAt(at); code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09;) {
      code = text.charCodeAt(++at);
    }
    return at;
  }

  #value(start: number, depth: number, elements?: Span[]): number {
    const code = this.text.charCodeAt(start);
    if (code === QUOTE) return this.#string(start);
    if (depth >= MAX_DEPTH) throw new Unreadable('too-deep');
    if (code === OPEN_OBJECT) return this.#object(start, depth + 1, undefined);
    if (code === OPEN_ARRAY) return this.#array(start, depth + 1, elements);
    LITERAL.lastIndex = start;
    if (!LITERAL.test(this.text)) throw new Unreadable('not-json');
    return LITERAL.lastIndex;
  }

  #string(start: number): number {
    const { text } = this;
    for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
      let before = quote - 1;
      while (text.charCodeAt(before) === BACKSLASH) before--;
      if ((quote - before) % 2 === 1) return quote + 1;
    }
    throw new Unreadable('not-json');
  }

  #array(start: number, depth: number, elements: Element[] | undefined): number {
    let at = this.#skipSpace(start + 1);
    if (this.text.charCodeAt(at) === CLOSE_ARRAY) return at + 1;
    for (;;) {
      const known = this.#known?.find(this.text, at);
      const end = known ? at + known.text.length : this.#value(at, depth);
      if (elements && elements.push({ start: at, end, known: known?.value }) > MAX_ENTRIES)
        throw new Unreadable('too-many-items');
      at = this.#skipSpace(end);
      const code = this.text.charCodeAt(at);
      if (code === CLOSE_ARRAY) return at + 1;
      if (code !== COMMA) throw new Unreadable('not-json');
      at = this.#skipSpace(at + 1);
    }
  }

  #object(start: number, depth: number, members: Members | undefined): number {
    const { text } = this;
    let at = this.#skipSpace(start + 1);
    if (text.charCodeAt(at) === CLOSE_OBJECT) return at + 1;
    for (;;) {
      if (text.charCodeAt(at) !== QUOTE) throw new Unreadable('not-json');
      const keyEnd = this.#string(at);
      const colon = this.#skipSpace(keyEnd);
      if (text.charCodeAt(colon) !== COLON) throw new Unreadable('not-json');
      const valueStart = this.#skipSpace(colon + 1);
      const key = this.#watchedKey(at, keyEnd);
      const elements = key !== undefined && !members && text.charCodeAt(valueStart) === OPEN_ARRAY ? [] : undefined;
      const end = members ? this.#member(members, at, keyEnd, valueStart) : this.#value(valueStart, depth, elements);
      if (key !== undefined) {
        const count = this.sightings.push({ key, keyStart: at, start: valueStart, end, elements, holder: start });
        if (count > 10 * MAX_ENTRIES) throw new Unreadable('too-many-items');
      }
      at = this.#skipSpace(end);
      const code = text.charCodeAt(at);
      if (code === CLOSE_OBJECT) return at + 1;
      if (code !== COMMA) throw new Unreadable('not-json');
      at = this.#skipSpace(at + 1);
    }
  }

  #member(members: Members, keyStart: number, keyEnd: number, start: number): number {
    let key = this.text.slice(keyStart + 1, keyEnd - 1);
    if (key.includes('\\')) key = this.parse({ start: keyStart, end: keyEnd }) as string;
    // Parsers disagree on which of two members wins.
    if (members.has(key)) throw new Unreadable('duplicate-member');
    if (members.size >= MAX_ENTRIES) throw new Unreadable('too-many-items');
    const elements = this.text.charCodeAt(start) === OPEN_ARRAY ? [] : undefined;
    this.#known = this.#shortcut?.keys.includes(key) ? this.#shortcut.known : undefined;
    const end = elements ? this.#array(start, 1, elements) : this.#value(start, 0);
    members.set(key, { key, keyStart, start, end, elements });
    return end;
  }

  #watchedKey(keyStart: number, keyEnd: number): string | undefined {
    for (const key of this.#watched) {
      if (key.length === keyEnd - keyStart - 2 && this.text.startsWith(key, keyStart + 1)) return key;
    }
    return undefined;
  }
}
