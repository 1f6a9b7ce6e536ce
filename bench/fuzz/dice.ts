import { inspect } from 'node:util';

/** Seeded choices, so that a failure can be played again. */
export class Dice {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x9e3779b1);
  }

  /** A whole number under `bound`. */
  below(bound: number): number {
    let bits = (this.#state = (this.#state + 0x6d2b79f5) | 0);
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return Math.floor((((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32) * bound);
  }

  oneIn(odds: number): boolean {
    return this.below(odds) === 0;
  }

  pick<T>(choices: ArrayLike<T>): T {
    return choices[this.below(choices.length)]!;
  }

  upTo<T>(most: number, make: (index: number) => T): T[] {
    return Array.from({ length: this.below(most + 1) }, (_, index) => make(index));
  }
}

/** How often each kind of case came up, which shows that a fuzzer reaches what it means to. */
export class Tally {
  readonly counts: Record<string, number> = {};

  add(kind: string, count = 1): void {
    this.counts[kind] = (this.counts[kind] ?? 0) + count;
  }
}

/** Runs one case, and names its input if it fails. */
export async function trying(input: unknown, check: () => unknown): Promise<void> {
  try {
    await check();
  } catch (cause) {
    const shown = inspect(input, { maxStringLength: 20_000, depth: 4 });
    throw new Error(`${(cause as Error).message.slice(0, 4000)}\nfor ${shown}`, { cause });
  }
}
