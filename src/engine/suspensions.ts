import { LRUCache } from 'lru-cache';
import type { RewriteKind } from '../apis/api.ts';
import { HOUR, MINUTE, type Clock } from '../clock.ts';
import { update, type Store } from '../store/store.ts';
import { keys } from './keys.ts';

export const SUSPENSION_MS = HOUR;
/** Misses may be an outage of the provider's, so they suspend briefly, and twice as long each time they go on. */
export const FIRST_PAUSE_MS = MINUTE;

/** How many of a trouble, with no good reply between them, suspend a rewrite. */
const LIMITS = { missing: 12, ignored: 3 };
/** A mask that is obeyed proves little, since the model may just not have wanted a lent tool. */
const OBEYED_PER_IGNORED = 20;

const NONE: ReadonlySet<RewriteKind> = new Set();

type Record = Partial<{ [Kind in RewriteKind]: number }>;

export function readSuspensions(record: string | undefined, now: number): ReadonlySet<RewriteKind> {
  if (record === undefined) return NONE;
  const live = Object.entries(JSON.parse(record) as Record).filter(([, until]) => until > now);
  return new Set(live.map(([kind]) => kind as RewriteKind));
}

/** Stops a kind of rewrite for a while, in one scope and on one model, when it is refused or does not work. */
export class Suspensions {
  readonly #store: Store;
  readonly #now: Clock;
  readonly #strikes = new LRUCache<string, typeof LIMITS & { pauses: number }>({ max: 10_000 });

  constructor(store: Store, now: Clock) {
    this.#store = store;
    this.#now = now;
  }

  async suspend(scope: string, model: string, kind: RewriteKind): Promise<void> {
    this.#strikes.delete(scope + kind + model);
    await this.#pause(scope, model, kind, SUSPENSION_MS);
  }

  async strike(scope: string, model: string, kind: RewriteKind, trouble: keyof typeof LIMITS): Promise<void> {
    const strikes = this.#strikes.get(scope + kind + model) ?? { missing: 0, ignored: 0, pauses: 0 };
    this.#strikes.set(scope + kind + model, strikes);
    if (Math.ceil(++strikes[trouble]) < LIMITS[trouble]) return;
    if (trouble === 'ignored') return this.suspend(scope, model, kind);
    strikes.missing = 0;
    await this.#pause(scope, model, kind, Math.min(SUSPENSION_MS, FIRST_PAUSE_MS * 2 ** strikes.pauses++));
  }

  worked(scope: string, model: string, kind: RewriteKind): void {
    const strikes = this.#strikes.size > 0 ? this.#strikes.peek(scope + kind + model) : undefined;
    if (!strikes) return;
    strikes.missing = strikes.pauses = 0;
    strikes.ignored = Math.max(0, strikes.ignored - 1 / OBEYED_PER_IGNORED);
  }

  async #pause(scope: string, model: string, kind: RewriteKind, ms: number): Promise<void> {
    await update(this.#store, scope, keys.suspensions(model), SUSPENSION_MS, (text) => {
      const record = JSON.parse(text ?? '{}') as Record;
      return JSON.stringify({ ...record, [kind]: Math.max(record[kind] ?? 0, this.#now() + ms) });
    });
  }
}
