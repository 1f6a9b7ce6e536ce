import { giveUp } from './deadline.ts';

/** The parts of a request's allowance that recall, and then each write, may take. */
export const TO_RECALL = 2 / 3;
export const TO_RECORD = 1 / 3;

const TICK_MS = 2;
/** A longer gap between ticks is this process being busy or paused, and giving up on the store would not shorten it. */
const LONGEST_GAP_MS = 5;

/** One request's allowance of time for the store. */
export class Patience {
  readonly #totalMs: number;
  readonly #now: () => number;
  #spentMs = 0;

  constructor(totalMs: number, now = (): number => performance.now()) {
    this.#totalMs = totalMs;
    this.#now = now;
  }

  /** Rejects if `work` fails, or takes more than `part` of the allowance or than is left. The work itself goes on. */
  async waitFor<T>(work: Promise<T>, part = 1): Promise<T> {
    const limitMs = Math.min(this.#spentMs + part * this.#totalMs, this.#totalMs);
    let since = this.#now();
    const spend = (): number => {
      const gapMs = this.#now() - since;
      since += gapMs;
      return (this.#spentMs += Math.min(gapMs, LONGEST_GAP_MS));
    };
    let ticker: NodeJS.Timeout | undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        ticker = setInterval(() => {
          if (spend() >= limitMs) giveUp(reject);
        }, TICK_MS);
        work.then(resolve, reject);
      });
    } finally {
      clearInterval(ticker);
      spend();
    }
  }
}
