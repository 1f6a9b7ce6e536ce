import { LRUCache } from 'lru-cache';
import { HOUR, type Clock } from '../base/clock.ts';
import { digest } from '../base/hash.ts';
import type { RepairKind } from '../domain/plan.ts';
import { update, type Store } from '../store/store.ts';
import { keys } from './keys.ts';

const SUSPENSION_MS = HOUR;
/** How many ignored masks, or refusals in a row, suspend a repair. A guess. */
const STRIKES = 3;
/** This many obeyed masks cancel one ignored. One proves little: the model may not have wanted a lent tool. */
const OBEYED_PER_IGNORED = 20;

/** A record keeps this many notes on single conversations. */
const MAX_NOTES = 32;
const LENDING: readonly RepairKind[] = ['mask', 'in-band'];

const NONE: ReadonlySet<RepairKind> = new Set();

/**
 * By a kind and a format, as in `mask chat`. 0.1.0 named only the kind, which holds for every format. `window ID 9000`
 * says that one conversation or prompt has no room for additions at 9,000 tokens, and `ignored ID` that the
 * model called a tool which that conversation was lent.
 */
type Untils = Record<string, number>;

/** Where a repair was tried. A gateway may refuse on one API what it takes on another. */
interface Tried {
  readonly scope: string;
  readonly model: string;
  readonly format: string;
}

export function readSuspensions(
  record: string | undefined,
  format: string,
  now: number,
  conversation?: string,
): ReadonlySet<RepairKind> {
  if (record === undefined) return NONE;
  const kinds = Object.entries(JSON.parse(record) as Untils).flatMap(([name, until]) => {
    const [kind, on = format] = name.split(' ');
    if (until <= now) return [];
    if (kind === 'ignored') return conversation !== undefined && on === digest(conversation) ? LENDING : [];
    return on === format ? (kind as RepairKind) : [];
  });
  return new Set(kinds);
}

/** The size at which a conversation or a prompt, named by one of `ids`, has lately overflowed. */
export function readWindow(record: string, ids: readonly (string | undefined)[], now: number): number {
  let least = Infinity;
  for (const [name, until] of Object.entries(JSON.parse(record) as Untils)) {
    const [kind, id, tokens] = name.split(' ');
    if (kind === 'window' && until > now && ids.some((each) => each !== undefined && digest(each) === id))
      least = Math.min(least, Number(tokens));
  }
  return least;
}

function strikeKey({ scope, model, format }: Tried, kind: RepairKind): string {
  return scope + kind + format + model;
}

/** Stops a kind of repair for a while, in one scope, model and format, when the provider does not honour it. */
export class Suspensions {
  readonly #store: Store;
  readonly #now: Clock;
  readonly #strikes = new LRUCache<string, { refused: number; ignored: number }>({ max: 10_000 });

  constructor(store: Store, now: Clock) {
    this.#store = store;
    this.#now = now;
  }

  async suspend(tried: Tried, kind: RepairKind): Promise<void> {
    this.#strikes.delete(strikeKey(tried, kind));
    await this.#add(tried, `${kind} ${tried.format}`);
  }

  /** Notes that a prompt of `tokens` tokens passed the context window with what toolpin had added to it. */
  noteOverflow(tried: Tried, id: string, tokens: number): Promise<void> {
    return this.#add(tried, `window ${digest(id)} ${Math.round(tokens)}`);
  }

  /** Lends a conversation nothing, whichever of its turns a retry is matched with. */
  noteIgnored(tried: Tried, conversation: string): Promise<void> {
    return this.#add(tried, `ignored ${digest(conversation)}`);
  }

  async strike(tried: Tried, kind: RepairKind, trouble: 'refused' | 'ignored'): Promise<void> {
    const strikes = this.#strikes.get(strikeKey(tried, kind)) ?? { refused: 0, ignored: 0 };
    this.#strikes.set(strikeKey(tried, kind), strikes);
    if (Math.ceil(++strikes[trouble]) >= STRIKES) await this.suspend(tried, kind);
  }

  worked(tried: Tried, kind: RepairKind): void {
    const strikes = this.#strikes.size > 0 ? this.#strikes.peek(strikeKey(tried, kind)) : undefined;
    if (!strikes) return;
    strikes.refused = 0;
    strikes.ignored = Math.max(0, strikes.ignored - 1 / OBEYED_PER_IGNORED);
  }

  async #add({ scope, model }: Tried, name: string): Promise<void> {
    await update(this.#store, scope, keys.suspensions(model), SUSPENSION_MS, (text) => {
      const untils: Untils = { ...(JSON.parse(text ?? '{}') as Untils), [name]: this.#now() + SUSPENSION_MS };
      const notes = Object.keys(untils).filter((each) => /^(?:window|ignored) /.test(each));
      for (const oldest of notes.slice(0, -MAX_NOTES)) delete untils[oldest];
      return JSON.stringify(untils);
    });
  }
}
