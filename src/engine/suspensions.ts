import { LRUCache } from 'lru-cache';
import type { RewriteKind } from '../apis/api.ts';
import { HOUR, type Clock } from '../clock.ts';
import { update, type Store } from '../store/store.ts';
import { keys } from './keys.ts';

export const SUSPENSION_MS = HOUR;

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
  readonly #strikes = new LRUCache<string, typeof LIMITS>({ max: 10_000 });

  constructor(store: Store, now: Clock) {
    this.#store = store;
    this.#now = now;
  }

  async suspend(scope: string, model: string, kind: RewriteKind): Promise<void> {
    this.#strikes.delete(scope + kind + model);
    await update(this.#store, scope, keys.suspensions(model), SUSPENSION_MS, (record) =>
      JSON.stringify({ ...(JSON.parse(record ?? '{}') as Record), [kind]: this.#now() + SUSPENSION_MS }),
    );
  }

  async strike(scope: string, model: string, kind: RewriteKind, trouble: keyof typeof LIMITS): Promise<void> {
    const strikes = this.#strikes.get(scope + kind + model) ?? { missing: 0, ignored: 0 };
    this.#strikes.set(scope + kind + model, strikes);
    if (Math.ceil(++strikes[trouble]) >= LIMITS[trouble]) await this.suspend(scope, model, kind);
  }

  worked(scope: string, model: string, kind: RewriteKind): void {
    const strikes = this.#strikes.size > 0 ? this.#strikes.peek(scope + kind + model) : undefined;
    if (!strikes) return;
    strikes.missing = 0;
    strikes.ignored = Math.max(0, strikes.ignored - 1 / OBEYED_PER_IGNORED);
  }
}
