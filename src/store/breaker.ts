import type { Logger } from 'pino';
import { ConfigError } from '../base/config-error.ts';
import type { Backend } from './backend.ts';
import { type StoreHealth, StoreUnavailable } from './store.ts';

const PROBE_EVERY_MS = 250;

/** A library's message might quote a record or a URL, so only its code is shown. */
export function reasonOf(error: unknown): string {
  if (error instanceof StoreUnavailable || error instanceof ConfigError) return error.message;
  const { code, name, message } = error as NodeJS.ErrnoException;
  return /^[A-Z_]{3,}\b/.exec(message)?.[0] ?? String(code ?? name);
}

/**
 * The circuit breaker around a back end. The store is down from the first failure until a probe succeeds. Calls still go
 * out meanwhile, since a full store can be read, and the rest of a cluster still works.
 */
export class Breaker implements StoreHealth {
  up = true;
  errors = 0;
  readonly #backend: Backend;
  readonly #log: Logger;
  #reason = '';
  #stopped = false;

  constructor(backend: Backend, log: Logger) {
    this.#backend = backend;
    this.#log = log;
  }

  get detail(): string | undefined {
    return this.up ? this.#backend.describe?.() : this.#reason;
  }

  /** Every failure is counted, and rejects with a `StoreUnavailable`. */
  run<T>(call: Promise<T>): Promise<T> {
    return call.catch(this.#fail);
  }

  readonly #fail = (cause: unknown): never => {
    this.errors++;
    this.goDown(cause);
    throw new StoreUnavailable(reasonOf(cause), { cause });
  };

  readonly goDown = (error: unknown): void => {
    if (!this.up || this.#stopped) return;
    this.up = false;
    this.#probeSoon(error);
    this.#log.warn({ reason: this.#reason }, 'the store is down; requests go on, and may miss the cache');
  };

  stop(): void {
    this.#stopped = true;
  }

  #probeSoon(error: unknown): void {
    this.#reason = reasonOf(error);
    const goUp = (): void => {
      this.up = true;
      this.#log.info({ servers: this.detail }, 'the store is back');
    };
    setTimeout(() => {
      if (!this.#stopped) this.#backend.probe().then(goUp, (fault: unknown) => this.#probeSoon(fault));
    }, PROBE_EVERY_MS).unref();
  }
}
