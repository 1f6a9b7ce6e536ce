/** For work on the store that no request waits for. It must still end, or a hung store would hold it for ever. */
export const BACKGROUND_DEADLINE_MS = 1000;

class DeadlinePassed extends Error {
  readonly code = 'STORE_TIMEOUT';
}

/** Rejects if `work` has not settled in time. The work itself goes on. */
export function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // On a busy process the answer may be waiting in a socket, which is read between the timer and the immediate.
    const timer = setTimeout(
      () => setImmediate(() => reject(new DeadlinePassed('the store did not answer in time'))),
      ms,
    );
    work.then(
      (value) => {
        clearTimeout(timer);
        resolve(value);
      },
      (error: unknown) => {
        clearTimeout(timer);
        reject(error as Error);
      },
    );
  });
}

export const RECALL_DEADLINE_MS = 30;
export const RECORD_DEADLINE_MS = 15;
/** All that one request may wait for the store, a little short of the 50 ms that is promised. */
const STORE_WAIT_MS = 45;

/** One request's allowance of time for the store. */
export class Patience {
  #leftMs = STORE_WAIT_MS;

  /** Rejects if `work` fails, or takes more than `ms` or than is left. */
  async waitFor<T>(work: Promise<T>, ms = STORE_WAIT_MS): Promise<T> {
    const start = performance.now();
    try {
      return await within(Math.max(0, Math.min(ms, this.#leftMs)), work);
    } finally {
      this.#leftMs -= performance.now() - start;
    }
  }
}
