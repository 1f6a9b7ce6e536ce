/** How much of a value's start is looked up. Enough to reach a tool's name in every format. */
const OPENING_LENGTH = 80;
const MAX_PER_OPENING = 4;
const MAX_BYTES = 16 * 2 ** 20;

export interface Known<T> {
  text: string;
  value: T;
}

/** JSON objects that were read before, to be recognised by one comparison of their bytes in place of a scan. */
export class KnownValues<T> {
  readonly #byOpening = new Map<string, Known<T>[]>();
  #bytes = 0;

  /** The known object that starts at `at`, if any. */
  find(text: string, at: number): Known<T> | undefined {
    // `startsWith` compares a character at a time, and takes a hundred times as long as this.
    return this.#byOpening
      .get(text.slice(at, at + OPENING_LENGTH))
      ?.find((known) => known.text === text.slice(at, at + known.text.length));
  }

  /** `text` is a valid object, and no slice of a longer string, which it would keep alive. */
  add(text: string, value: T): void {
    if (text.length < OPENING_LENGTH || this.find(text, 0)) return;
    if ((this.#bytes += text.length + 200) > MAX_BYTES) {
      this.#byOpening.clear();
      this.#bytes = 0;
    }
    const opening = text.slice(0, OPENING_LENGTH);
    const others = this.#byOpening.get(opening)?.slice(0, MAX_PER_OPENING - 1) ?? [];
    this.#byOpening.set(opening, [{ text, value }, ...others]);
  }
}
