// One ping, from the checks before it to its bill. This is the only place where keep-warm spends money.
import type { Clock } from '../base/clock.ts';
import type { Report } from '../domain/report.ts';
import { FORMATS } from '../formats/index.ts';
import { HOSTS } from '../providers/hosts.ts';
import type { Store } from '../store/store.ts';
import { within } from '../store/time-budget.ts';
import { costOf, faultOf, isLate, reportOf, type Stop, worstCost } from './entry.ts';
import type { Held, Holdings } from './holdings.ts';
import { Ledger } from './ledger.ts';
import type { Ping, SendPing } from './send.ts';
import { rateLimitPauseMs, TrackRecord } from './track-record.ts';

export interface PingerOptions {
  store: Store;
  now: Clock;
  send: SendPing;
  onReport: (report: Report) => void;
}

/** A ping is to `wait` while other pings have reserved what is left of the cap. */
export type Pinged = { renewedAt: number } | 'wait' | Stop;

export class Pinger {
  readonly #options: PingerOptions;
  readonly #holdings: Holdings;
  readonly #signal: AbortSignal;
  readonly #ledger: Ledger;
  readonly #record = new TrackRecord();

  constructor(options: PingerOptions, holdings: Holdings, signal: AbortSignal) {
    this.#options = options;
    this.#holdings = holdings;
    this.#signal = signal;
    this.#ledger = new Ledger(options.store, options.now);
  }

  /** Rejects if the store fails, and then no further ping is to be sent. */
  async ping(held: Held, capDollars: number): Promise<Pinged> {
    const { store, now, send, onReport } = this.#options;
    const { entry, ticket } = held;
    const { scope, pingScope, upstream } = entry.caller;
    const isWanted = (): boolean => this.#holdings.has(held) && !isLate(entry, now());

    const [current] = await within(store.get(scope, [ticket.key]));
    if (current !== ticket.value) return 'superseded';
    if (!isWanted()) return 'late';
    const pause = await this.#ledger.whyPaused(scope, entry.about.model);
    if (pause) return pause;
    const reservation = await this.#ledger.reserve(pingScope ?? scope, worstCost(entry), capDollars);
    if (typeof reservation === 'string') return reservation === 'spent' ? 'cap' : 'wait';

    const sentAt = now();
    const reply = isWanted() ? await send({ ...this.#pingOf(held), upstream, isWanted }) : 'unsent';
    if (reply === 'unsent') {
      await this.#ledger.settle(reservation, 0);
      return isWanted() ? 'error' : 'late';
    }
    onReport(reportOf(entry, reply, now()));

    const { stop, pauseMs } = this.#record.note(entry, faultOf(entry, reply));
    await Promise.all([
      this.#ledger.settle(reservation, costOf(entry, reply)),
      stop === 'rate-limit' && reply !== 'cut' && this.backOff(scope, reply.retryAfterMs),
      stop && pauseMs > 0 && this.#ledger.pause(scope, entry.about.model, stop, pauseMs),
    ]);
    return stop ?? { renewedAt: sentAt };
  }

  /** Leaves a credential that has met a rate limit to the app, on every replica. */
  backOff(scope: string, retryAfterMs?: number): Promise<unknown> {
    return this.#ledger.pause(scope, undefined, 'rate-limit', rateLimitPauseMs(retryAfterMs));
  }

  #pingOf(held: Held): Omit<Ping, 'upstream' | 'isWanted'> {
    const { path: own, headers, body } = this.#holdings.requestOf(held);
    const { endpoint, caller } = held.entry;
    const path = HOSTS[caller.upstream.provider].unstreamedPath?.(own) ?? own;
    return {
      endpoint,
      path,
      headers,
      isSigned: caller.isSigned,
      body: FORMATS[endpoint.format].pingOf!(body),
      signal: this.#signal,
    };
  }
}
