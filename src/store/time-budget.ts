// The one deadline around the store.
import { StoreUnavailable } from './store.ts';

const TICK_MS = 2;
/** A longer gap between ticks means that this process was busy or paused, which is not charged to the store. */
const LONGEST_GAP_MS = 5;
/** For work that no request waits for. It must still end, or a hung store would hold it for ever. */
export const BACKGROUND_MS = 1000;

const elapsedMs = (): number => performance.now();

interface Wait {
  readonly budget: TimeBudget;
  readonly limitMs: number;
  /** Gone once the wait is over. */
  reject: ((error: Error) => void) | undefined;
  since: number;
}

/** One request's allowance of time for the store. */
export class TimeBudget {
  /** All waits share one timer, since most end before their first tick. */
  static #waits: Wait[] = [];
  static #ticker: NodeJS.Timeout | undefined;
  readonly #totalMs: number;
  readonly #now: () => number;
  #spentMs = 0;

  constructor(totalMs: number, now = elapsedMs) {
    this.#totalMs = totalMs;
    this.#now = now;
  }

  /** Rejects once the request has waited for `share` of its allowance in all. The work itself goes on. */
  wait<T>(work: Promise<T>, share = 1): Promise<T> {
    return new Promise((resolve, reject) => {
      const wait: Wait = { budget: this, limitMs: share * this.#totalMs, reject, since: this.#now() };
      TimeBudget.#waits.push(wait);
      TimeBudget.#ticker ??= setTimeout(TimeBudget.#tick, TICK_MS);
      work.then(
        (value) => (this.#end(wait), resolve(value)),
        (error: Error) => (this.#end(wait), reject(error)),
      );
    });
  }

  static #tick(this: void): void {
    TimeBudget.#waits = TimeBudget.#waits.filter((wait) => wait.reject && wait.budget.#goesOn(wait));
    TimeBudget.#ticker = TimeBudget.#waits.length > 0 ? TimeBudget.#ticker?.refresh() : undefined;
  }

  #spend(wait: Wait): number {
    const gapMs = this.#now() - wait.since;
    wait.since += gapMs;
    return (this.#spentMs += Math.min(gapMs, LONGEST_GAP_MS));
  }

  #end(wait: Wait): void {
    if (wait.reject) this.#spend(wait);
    wait.reject = undefined;
  }

  #goesOn(wait: Wait): boolean {
    if (this.#spend(wait) < wait.limitMs) return true;
    // On a busy process the answer may be waiting in a socket, which is read before the immediate.
    setImmediate(wait.reject!, new StoreUnavailable('the store did not answer in time'));
    wait.reject = undefined;
    return false;
  }
}

/** A deadline for one piece of work, outside any request's allowance. */
export function within<T>(work: Promise<T>, ms = BACKGROUND_MS): Promise<T> {
  return new TimeBudget(ms).wait(work);
}
