import type { Logger } from 'pino';
import type { Clock } from '../base/clock.ts';
import { ConfigError } from '../base/config-error.ts';
import type { Backend, Write } from './backend.ts';
import { Breaker } from './breaker.ts';
import { CORRUPT, escapeSpace, type Listing, wrapRecord, spaceOf, spacePrefix, unwrapRecord } from './format.ts';
import { checkLimit, MEBIBYTE, shownSpace, type Store, type StoreSettings } from './store.ts';
import { Sweeper } from './sweeper.ts';

/** In characters. At three bytes each, a name still fits LMDB's 1,978. */
const MAX_NAME_LENGTH = 600;
const MAX_VALUE_LENGTH = 8 * MEBIBYTE;

function checked(name: string): string {
  checkLimit('name', name.length, MAX_NAME_LENGTH);
  return name;
}

function nameOf(space: string, key: string): string {
  return checked(spacePrefix(space) + key);
}

/** What LMDB and Redis share: names, lifetimes, checksums, size caps and the breaker. */
export class DurableStore implements Store {
  readonly health: Breaker;
  readonly sweeper: Sweeper;
  readonly #backend: Backend;
  readonly #now: Clock;
  readonly #log: Logger;

  /** A back end that is down is opened all the same. A `ConfigError`, such as for a newer format, is thrown. */
  static async open(backend: Backend, options: StoreSettings): Promise<DurableStore> {
    const store = new DurableStore(backend, options);
    try {
      await backend.probe();
    } catch (error) {
      if (error instanceof ConfigError) {
        await store.close();
        throw error;
      }
      store.health.goDown(error);
    }
    backend.onFault = store.health.goDown;
    return store;
  }

  private constructor(backend: Backend, { now, log, limits }: StoreSettings) {
    this.#backend = backend;
    this.#now = now;
    this.#log = log;
    this.health = new Breaker(backend, log);
    this.sweeper = new Sweeper(
      { expiresByItself: backend.expiresByItself, scan: this.#scan.bind(this), write: this.#write.bind(this) },
      { now, log, limits },
    );
  }

  async get(space: string, keys: readonly string[]): Promise<(string | undefined)[]> {
    if (keys.length === 0) return [];
    const prefix = spacePrefix(space);
    const names = keys.map((key) => checked(prefix + key));
    return this.#unwrap(names, await this.health.run(this.#backend.read(names)));
  }

  async set(space: string, key: string, value: string, ttlMs: number): Promise<void> {
    const name = nameOf(space, key);
    const record = this.#encode(name, value, ttlMs);
    await this.#write({ kind: 'set', name, record, ttlMs });
    this.sweeper.wrote(space, name.length + record.length);
  }

  async swap(space: string, key: string, expected: string | undefined, value: string, ttlMs: number): Promise<boolean> {
    const name = nameOf(space, key);
    const record = this.#encode(name, value, ttlMs);
    const swapped = await this.#write({ kind: 'swap', name, record, ttlMs, expected, now: this.#now() });
    if (swapped) this.sweeper.wrote(space, Math.max(0, name.length + record.length - (expected?.length ?? 0)));
    return swapped;
  }

  async delete(space: string, key: string): Promise<void> {
    await this.#write({ kind: 'delete', name: nameOf(space, key) });
  }

  async list(space: string, prefix: string): Promise<[key: string, value: string][]> {
    const keyAt = spacePrefix(space).length;
    const found = new Map<string, string>();
    for await (const page of this.#scan(nameOf(space, prefix))) {
      const names = page.map(({ name }) => name);
      const values = this.#unwrap(names, await this.health.run(this.#backend.read(names)));
      for (const [i, value] of values.entries()) if (value !== undefined) found.set(page[i]!.name.slice(keyAt), value);
    }
    return [...found];
  }

  async spaces(prefix: string): Promise<string[]> {
    const now = this.#now();
    const found = new Set<string>();
    for await (const page of this.#scan(escapeSpace(prefix))) {
      for (const { name, expiresAt } of page) if (expiresAt > now) found.add(spaceOf(name));
    }
    return [...found];
  }

  async drop(space: string): Promise<void> {
    for await (const page of this.#scan(nameOf(space, '')))
      await Promise.all(page.map(({ name }) => this.#write({ kind: 'delete', name })));
  }

  async confirmed<T>(space: string | undefined, work: () => Promise<T>): Promise<T> {
    const confirm = this.#backend.fence?.(space);
    const result = await work();
    if (confirm) await this.health.run(confirm());
    return result;
  }

  async close(): Promise<void> {
    this.health.stop();
    this.sweeper.stop();
    await this.#backend.close();
  }

  #encode(name: string, value: string, ttlMs: number): string {
    checkLimit('record', value.length, MAX_VALUE_LENGTH);
    const expiresAt = Math.ceil(this.#now() + ttlMs);
    if (!Number.isSafeInteger(expiresAt)) throw new RangeError(`a lifetime of ${ttlMs} ms cannot be stored`);
    return wrapRecord(name, value, expiresAt, ttlMs);
  }

  #unwrap(names: string[], records: (string | undefined)[]): (string | undefined)[] {
    const now = this.#now();
    return records.map((record, i) => {
      const value = unwrapRecord(record, now);
      if (value !== CORRUPT) return value;
      // Redis's swap does not verify checksums, so a corrupt record that stayed would block it.
      this.health.errors++;
      this.#log.warn({ space: shownSpace(spaceOf(names[i]!)) }, 'discarded a record that failed its checksum');
      this.#write({ kind: 'delete', name: names[i]! }).catch(() => undefined);
      return undefined;
    });
  }

  #write(write: Write): Promise<boolean> {
    return this.health.run(this.#backend.write(write));
  }

  async *#scan(prefix: string): AsyncIterable<Listing[]> {
    const pages = this.#backend.scan(prefix);
    for (;;) {
      const page = await this.health.run(pages.next());
      if (page.done) return;
      if (page.value.length > 0) yield page.value;
    }
  }
}
