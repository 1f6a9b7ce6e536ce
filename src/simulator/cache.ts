import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Random, seededRandom } from './random.ts';
import { CHARS_PER_TOKEN, tokensIn } from './text.ts';
import type { Settings } from './types.ts';

const MAX_ENTRIES = 300_000;

/** A format's rules applied to one prompt. Every position is a character offset into `text`. */
export type CachePlan = {
  /** The credential, the model and each setting whose change breaks reuse. */
  partition: string;
  text: string;
  floorTokens: number;
  /** Where the tools and leading instructions end. */
  opening: number;
  lookups: number[];
  writes: { at: number; ttlMs: number }[];
};

export type Points = Pick<CachePlan, 'lookups' | 'writes'>;

export type CacheUse = { cached: number; writes: { tokens: number; ttlMs: number }[] };

/** For a cache that keeps an entry every so many tokens, wherever the messages end. */
export function pointsEvery(tokens: number, text: string, ttlMs: number): Points {
  const step = tokens * CHARS_PER_TOKEN;
  const lookups = Array.from({ length: Math.floor(text.length / step) }, (_, index) => (index + 1) * step);
  return { lookups, writes: lookups.map((at) => ({ at, ttlMs })) };
}

/** The tokens newly written with at least this lifetime. */
export function writtenFor({ cached, writes }: CacheUse, leastTtlMs = 0): number {
  return writes.reduce((most, { tokens, ttlMs }) => (ttlMs >= leastTtlMs ? Math.max(most, tokens - cached) : most), 0);
}

type Entry = { expires: number; ttlMs: number };

/** A provider's prefix cache. It keeps hashes of prefixes and knows no wire format. */
export class PrefixCache {
  readonly #entries = new LRUCache<string, Entry>({ maxSize: MAX_ENTRIES, sizeCalculation: () => 1 });
  readonly #settings: Settings;
  readonly #now: () => number;
  #misses: { seed: number; random: Random } | undefined;

  constructor(settings: Settings, now: () => number) {
    this.#settings = settings;
    this.#now = now;
  }

  /** Reads the longest live prefix, then writes. Returns the tokens read and each write that went past them. */
  use(plan: CachePlan): CacheUse {
    const now = this.#now();
    const limit = this.#readLimit(plan);
    const lookups = plan.lookups.filter((at) => at <= limit).sort((a, b) => b - a);
    const writes = plan.writes.filter(({ at }) => tokensIn(at) >= plan.floorTokens);
    const keys = prefixKeys(plan, [...lookups, ...writes.map(({ at }) => at)]);

    const hit = lookups.find((at) => this.#live(keys.get(at)!, now));
    if (hit !== undefined) this.#keep(keys.get(hit)!, 0, now);
    for (const { at, ttlMs } of writes) this.#keep(keys.get(at)!, ttlMs, now);

    const cached = tokensIn(hit ?? 0);
    const sized = writes.map(({ at, ttlMs }) => ({ tokens: tokensIn(at), ttlMs }));
    return { cached, writes: sized.filter(({ tokens }) => tokens > cached) };
  }

  #live(key: string, now: number): Entry | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expires > now ? entry : undefined;
  }

  /** Writes or renews an entry, never shortening the lifetime it was written with. */
  #keep(key: string, wantedTtlMs: number, now: number): void {
    const ttlMs = Math.max(wantedTtlMs, this.#live(key, now)?.ttlMs ?? 0);
    this.#entries.set(key, { expires: now + ttlMs, ttlMs });
  }

  #readLimit(plan: CachePlan): number {
    const { cache, missRate, seed } = this.#settings;
    if (this.#misses?.seed !== seed) this.#misses = { seed, random: seededRandom(seed) };
    if (cache === 'off' || (missRate > 0 && this.#misses.random.next() < missRate)) return 0;
    return cache === 'opening-only' ? plan.opening : Infinity;
  }
}

/** Hashes the text once, taking a digest at each position. */
function prefixKeys({ partition, text }: CachePlan, positions: number[]): Map<number, string> {
  const hash = createHash('sha256').update(partition).update('\0');
  const keys = new Map<number, string>();
  let from = 0;
  for (const at of [...new Set(positions)].sort((a, b) => a - b)) {
    // UTF-16, so that a position inside a surrogate pair does not change the digests after it.
    hash.update(text.slice(from, at), 'utf16le');
    keys.set(at, hash.copy().digest('base64'));
    from = at;
  }
  return keys;
}
