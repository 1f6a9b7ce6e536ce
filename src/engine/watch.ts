import { LRUCache } from 'lru-cache';
import { type Clock, MINUTE } from '../clock.ts';

/** So many unchanged prefixes in a row that read nothing are an outage, not bad luck. */
const OUTAGE_MISSES = 3;
/** Too few for chance to make an alert of. */
const MAX_STRAYS = 2;
const FRESH_MS = 5 * MINUTE;
const MAX_ENTRIES = 10_000;

interface Trouble {
  /** Unchanged prefixes that read nothing, since anything was read. */
  zeros: number;
  zeroAt: number;
  /** When a turn last read the opening and not its history, unless one has read its history since. */
  stuckAt: number;
  /** Misses, while turns were stuck, of requests that need only the opening. */
  strays: number;
}

const NO_TROUBLE: Readonly<Trouble> = { zeros: 0, zeroAt: -Infinity, stuckAt: -Infinity, strays: 0 };

/** What explaining a miss needs to know of other conversations. Each replica keeps its own. */
export class Watch {
  readonly #now: Clock;
  readonly #troubles = new LRUCache<string, Trouble>({ max: MAX_ENTRIES });
  readonly #changes = new LRUCache<string, true>({ max: MAX_ENTRIES });

  constructor(now: Clock) {
    this.#now = now;
  }

  /** How the cache is failing on `path`, a scope and a model: it reads nothing, or turns read only their opening. */
  trouble(path: string): { out: boolean; stuck: boolean } {
    const { zeros, zeroAt, stuckAt } = this.#troubles.peek(path) ?? NO_TROUBLE;
    const since = this.#now() - FRESH_MS;
    return { out: zeros >= OUTAGE_MISSES && zeroAt >= since, stuck: stuckAt >= since };
  }

  /** A prompt collapsed to `cached` tokens. */
  failed(path: string, cached: number): void {
    const trouble = this.#troubles.peek(path) ?? NO_TROUBLE;
    const news = cached > 0 ? { stuckAt: this.#now() } : { zeros: trouble.zeros + 1, zeroAt: this.#now() };
    this.#troubles.set(path, { ...trouble, ...news });
  }

  /** Notes a stray miss, and says whether it counts. Hits like it do not, so if all did, chance alone would alert. */
  countsStray(path: string): boolean {
    const trouble = this.#troubles.peek(path);
    return !trouble || ++trouble.strays <= MAX_STRAYS;
  }

  /** Something was read. Unless it was `deep`, turns may still be stuck. */
  worked(path: string, deep: boolean): void {
    if (deep) {
      this.#troubles.delete(path);
      return;
    }
    const trouble = this.#troubles.peek(path);
    if (trouble) trouble.zeros = 0;
  }

  /** Notes a change, and says whether another request has made the very same. */
  isShared(change: string): boolean {
    const shared = this.#changes.get(change) ?? false;
    this.#changes.set(change, true);
    return shared;
  }
}
