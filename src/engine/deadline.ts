/** For work on the store that no request waits for. It must still end, or a hung store would hold it for ever. */
export const BACKGROUND_DEADLINE_MS = 1000;

export class DeadlinePassed extends Error {
  readonly code = 'STORE_TIMEOUT';
  override readonly message = 'the store did not answer in time';
}

/** Rejects if `work` has not settled in time. The work itself goes on. */
export function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // On a busy process the answer may be waiting in a socket, which is read between the timer and the immediate.
    const timer = setTimeout(() => setImmediate(reject, new DeadlinePassed()), ms);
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
