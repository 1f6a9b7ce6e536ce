import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import type { Outbound } from '../config/config.ts';
import { createDispatcher } from '../outbound.ts';

/**
 * The connections to upstreams. llama.cpp promises to keep one open and then closes it after a stream, which loses a
 * request that has just reused it. That request may not be sent again, so such a server gets a new connection each time.
 */
export class Connections {
  readonly pooled: Dispatcher;
  readonly #singleUse: Dispatcher;
  readonly #closers = new Set<string>();

  constructor(outbound: Outbound) {
    this.pooled = createDispatcher(outbound);
    this.#singleUse = createDispatcher(outbound, { reuse: false });
  }

  to(origin: string): Dispatcher {
    return this.#closers.has(origin) ? this.#singleUse : this.pooled;
  }

  /** Given a reply's headers, which come before its connection is free, so that even the first is not reused. */
  learn(origin: string, { server }: IncomingHttpHeaders): void {
    if (server === 'llama.cpp') this.#closers.add(origin);
  }

  async destroy(): Promise<void> {
    await Promise.all([this.pooled.destroy(), this.#singleUse.destroy()]);
  }
}
