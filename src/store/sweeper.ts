import { type Clock, MINUTE, SECOND } from '../clock.ts';
import type { Backend, Listing } from './backend.ts';
import { spaceOf, spacePrefix } from './format.ts';
import { isEvictable, type Limits, SCOPE_PREFIX } from './store.ts';

/** Records are trimmed to this share of a limit, and measured again once the rest of it has been written. */
const TRIM_TO = 0.75;
const SWEEP_EVERY_MS = 30 * MINUTE;

const secondOf = ({ expiresAt }: Listing): number => Math.floor(expiresAt / SECOND);

function addTo<K>(sums: Map<K, number>, key: K, amount: number): number {
  const sum = (sums.get(key) ?? 0) + amount;
  sums.set(key, sum);
  return sum;
}

/** Picks the records that expire soonest, until at most `target` bytes are left. */
function soonestPast(target: number, bytesBySecond: Map<number, number>): ((listing: Listing) => boolean) | undefined {
  let room = target;
  for (const [second, bytes] of [...bytesBySecond].sort(([a], [b]) => b - a)) {
    if (bytes > room) {
      return (listing) => secondOf(listing) < second || (secondOf(listing) === second && (room -= listing.bytes) < 0);
    }
    room -= bytes;
  }
  return undefined;
}

/**
 * Deletes expired records and holds scopes to their limits, in the background. It scans, so that a write need not keep
 * an index or a stored total up to date; each scan is paid for by a quarter of a limit's worth of writes.
 */
export class Sweeper {
  readonly #backend: Backend;
  readonly #now: Clock;
  readonly #limits: Limits;
  readonly #onFault: (error: unknown) => void;
  readonly #timer: NodeJS.Timeout;
  /** Bytes that this process has written to each scope since it was measured. */
  readonly #written = new Map<string, number>();
  readonly #due = new Set<string>();
  #writtenInAll = 0;
  #nextSweep: number;
  #running: Promise<void> | undefined;

  constructor(backend: Backend, now: Clock, limits: Limits, onFault: (error: unknown) => void) {
    this.#backend = backend;
    this.#now = now;
    this.#limits = limits;
    this.#onFault = onFault;
    this.#nextSweep = now() + MINUTE;
    this.#timer = setInterval(() => void this.catchUp(), MINUTE).unref();
  }

  wrote(space: string, bytes: number): void {
    if (!isEvictable(space)) return;
    const { maxBytes, maxSpaceBytes } = this.#limits;
    if (addTo(this.#written, space, bytes) > maxSpaceBytes * (1 - TRIM_TO)) this.#due.add(space);
    if ((this.#writtenInAll += bytes) > maxBytes * (1 - TRIM_TO)) this.#nextSweep = 0;
    if (this.#due.size > 0 || this.#nextSweep === 0) void this.catchUp();
  }

  /** Resolves when nothing is due. */
  catchUp(): Promise<void> {
    return (this.#running ??= this.#work()
      .catch(this.#onFault)
      .finally(() => (this.#running = undefined)));
  }

  /** A scan under way ends when the back end closes. */
  stop(): void {
    clearInterval(this.#timer);
  }

  async #work(): Promise<void> {
    for (;;) {
      const [space] = this.#due;
      if (this.#now() >= this.#nextSweep) await this.#sweep();
      else if (space !== undefined) await this.#trimSpace(space);
      else return;
    }
  }

  async #sweep(): Promise<void> {
    const now = this.#now();
    this.#nextSweep = now + SWEEP_EVERY_MS;
    this.#writtenInAll = 0;
    this.#written.clear();
    const sizes = new Map<string, number>();
    await this.#delete('', ({ name, expiresAt, bytes }) => {
      if (expiresAt > now && isEvictable(name)) addTo(sizes, spaceOf(name), bytes);
      return expiresAt <= now;
    });
    let total = 0;
    for (const [space, bytes] of sizes) {
      total += bytes;
      if (bytes > this.#limits.maxSpaceBytes * TRIM_TO) await this.#trimSpace(space);
    }
    if (total > this.#limits.maxBytes * TRIM_TO) await this.#trim(SCOPE_PREFIX, this.#limits.maxBytes);
  }

  #trimSpace(space: string): Promise<void> {
    this.#due.delete(space);
    this.#written.delete(space);
    return this.#trim(spacePrefix(space), this.#limits.maxSpaceBytes);
  }

  async #trim(prefix: string, limit: number): Promise<void> {
    const bytesBySecond = new Map<number, number>();
    for await (const page of this.#backend.scan(prefix)) {
      for (const listing of page) addTo(bytesBySecond, secondOf(listing), listing.bytes);
    }
    const chosen = soonestPast(limit * TRIM_TO, bytesBySecond);
    if (chosen) await this.#delete(prefix, chosen);
  }

  async #delete(prefix: string, chosen: (listing: Listing) => boolean): Promise<void> {
    for await (const page of this.#backend.scan(prefix)) {
      await Promise.all(
        page
          .filter(chosen)
          .map(({ name, expiresAt }) => this.#backend.write({ kind: 'delete', name, expiresBy: expiresAt })),
      );
    }
  }
}
