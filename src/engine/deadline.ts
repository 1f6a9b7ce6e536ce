/** For work on the store that no request waits for. It must still end, or a hung store would hold it for ever. */
export const BACKGROUND_DEADLINE_MS = 1000;

class DeadlinePassed extends Error {
  readonly code = 'STORE_TIMEOUT';
}

/** For a timer to call. On a busy process the answer may be waiting in a socket, which is read before the immediate. */
export function giveUp(reject: (error: Error) => void): void {
  setImmediate(() => reject(new DeadlinePassed('the store did not answer in time')));
}

/** Rejects if `work` has not settled in time. The work itself goes on. */
export function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(giveUp, ms, reject);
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
