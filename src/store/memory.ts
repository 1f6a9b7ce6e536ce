import { LRUCache } from 'lru-cache';
import { type Clock, MINUTE } from '../clock.ts';
import { isEvictable, type Limits, MAX_SPACE_BYTES, MEBIBYTE, type Store } from './store.ts';

interface Space {
  name: string;
  entries: Map<string, Entry>;
  bytes: number;
}

interface Entry {
  space: Space;
  key: string;
  value: string;
  bytes: number;
  expiresAt: number;
  lastUse: number;
}

/** About what the heap spends on a record besides its text. */
const ENTRY_BYTES = 256;
/** A full space is trimmed to this share, so that the next write does not sort it again. */
const TRIM_TO = 0.9;
const SWEEP_EVERY_MS = 5 * MINUTE;

/** A store in this process. Past either limit, the scopes' records that were used longest ago go first. */
export class MemoryStore implements Store {
  readonly #now: Clock;
  readonly #maxSpaceBytes: number;
  readonly #spaces = new Map<string, Space>();
  /** Owns the evictable entries: one leaves its space when it leaves this cache. */
  readonly #recency: LRUCache<Entry, Entry>;
  #uses = 0;
  #nextSweep = 0;

  constructor(now: Clock, { maxBytes = 128 * MEBIBYTE, maxSpaceBytes = MAX_SPACE_BYTES }: Partial<Limits> = {}) {
    this.#now = now;
    this.#maxSpaceBytes = Math.min(maxBytes, maxSpaceBytes);
    this.#recency = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: (entry) => entry.bytes,
      dispose: (entry) => this.#unlink(entry),
    });
  }

  async get(space: string, keys: readonly string[]): Promise<(string | undefined)[]> {
    const now = this.#now();
    const found = this.#spaces.get(space);
    return keys.map((key) => this.#read(found, key, now));
  }

  async set(space: string, key: string, value: string, ttlMs: number): Promise<void> {
    this.#write(space, key, value, ttlMs);
  }

  async swap(space: string, key: string, expected: string | undefined, value: string, ttlMs: number): Promise<boolean> {
    if (this.#read(this.#spaces.get(space), key, this.#now()) !== expected) return false;
    this.#write(space, key, value, ttlMs);
    return true;
  }

  async delete(space: string, key: string): Promise<void> {
    this.#remove(space, key);
  }

  async list(space: string, prefix: string): Promise<[key: string, value: string][]> {
    const now = this.#now();
    return this.#entriesOf(space)
      .filter((entry) => entry.expiresAt > now && entry.key.startsWith(prefix))
      .map((entry) => [entry.key, entry.value]);
  }

  async spaces(prefix: string): Promise<string[]> {
    this.#sweep(this.#now());
    return [...this.#spaces.keys()].filter((name) => name.startsWith(prefix));
  }

  async drop(space: string): Promise<void> {
    for (const entry of this.#entriesOf(space)) this.#evict(entry);
  }

  async close(): Promise<void> {
    this.#recency.clear();
    this.#spaces.clear();
  }

  #entriesOf(space: string): Entry[] {
    return [...(this.#spaces.get(space)?.entries.values() ?? [])];
  }

  #read(space: Space | undefined, key: string, now: number): string | undefined {
    const entry = space?.entries.get(key);
    if (!entry || entry.expiresAt <= now) return undefined;
    entry.lastUse = ++this.#uses;
    this.#recency.get(entry);
    return entry.value;
  }

  #evict(entry: Entry): void {
    if (!this.#recency.delete(entry)) this.#unlink(entry);
  }

  #unlink({ space, key, bytes }: Entry): void {
    space.entries.delete(key);
    space.bytes -= bytes;
    if (space.entries.size === 0) this.#spaces.delete(space.name);
  }

  #remove(space: string, key: string): void {
    const entry = this.#spaces.get(space)?.entries.get(key);
    if (entry) this.#evict(entry);
  }

  #write(name: string, key: string, value: string, ttlMs: number): void {
    const bytes = ENTRY_BYTES + key.length + value.length;
    if (bytes > this.#maxSpaceBytes) {
      throw new RangeError(`a record of ${bytes} bytes is over the store's limit of ${this.#maxSpaceBytes}`);
    }
    const now = this.#now();
    if (now >= this.#nextSweep) this.#sweep(now);
    this.#remove(name, key);

    const space = this.#spaces.get(name) ?? { name, entries: new Map(), bytes: 0 };
    const entry = { space, key, value, bytes, expiresAt: now + ttlMs, lastUse: ++this.#uses };
    this.#spaces.set(name, space);
    space.entries.set(key, entry);
    space.bytes += bytes;
    if (!isEvictable(name)) return;
    this.#recency.set(entry, entry);
    if (space.bytes > this.#maxSpaceBytes) this.#trim(space);
  }

  #trim(space: Space): void {
    const allButNewest = [...space.entries.values()].sort((a, b) => a.lastUse - b.lastUse).slice(0, -1);
    for (const entry of allButNewest) {
      if (space.bytes <= this.#maxSpaceBytes * TRIM_TO) return;
      this.#evict(entry);
    }
  }

  #sweep(now: number): void {
    this.#nextSweep = now + SWEEP_EVERY_MS;
    for (const space of this.#spaces.values()) {
      for (const entry of space.entries.values()) if (entry.expiresAt <= now) this.#evict(entry);
    }
  }
}
