import { LRUCache } from 'lru-cache';
import { type Clock, MINUTE } from '../clock.ts';

/** So many unchanged prefixes in a row that read nothing are an outage, not bad luck. */
const OUTAGE_MISSES = 3;
const FRESH_MS = 5 * MINUTE;
const MAX_ENTRIES = 10_000;

interface Trouble {
  at: number;
  /** Unchanged prefixes that read nothing, since anything was read. */
  zeros: number;
  /** Those that read only the opening, less those that read nothing: a chance miss does not end a run of them. */
  stuck: number;
}

/** What explaining a miss needs to know of other conversations. Each replica keeps its own. */
export class Watch {
  readonly #now: Clock;
  readonly #troubles = new LRUCache<string, Trouble>({ max: MAX_ENTRIES });
  readonly #changes = new LRUCache<string, true>({ max: MAX_ENTRIES });

  constructor(now: Clock) {
    this.#now = now;
  }

  /** How the provider's cache is failing on `path`, a scope and a model, if it is. */
  trouble(path: string): 'out' | 'stuck' | undefined {
    const trouble = this.#troubles.peek(path);
    if (!trouble || this.#now() - trouble.at > FRESH_MS) return undefined;
    return trouble.zeros >= OUTAGE_MISSES ? 'out' : trouble.stuck > 0 ? 'stuck' : undefined;
  }

  /** A prefix that had not changed collapsed to `cached` tokens. */
  failed(path: string, cached: number): void {
    const { zeros = 0, stuck = 0 } = this.#troubles.peek(path) ?? {};
    const counts = cached > 0 ? { zeros: 0, stuck: stuck + 1 } : { zeros: zeros + 1, stuck: Math.max(0, stuck - 1) };
    this.#troubles.set(path, { at: this.#now(), ...counts });
  }

  worked(path: string): void {
    this.#troubles.delete(path);
  }

  /** Notes a change, and says whether another request has made the very same. */
  isShared(change: string): boolean {
    const shared = this.#changes.get(change) ?? false;
    this.#changes.set(change, true);
    return shared;
  }
}
