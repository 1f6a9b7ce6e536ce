import { createHash, type Hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import type { Prompt } from '../apis/api.ts';
import { digest, DIGEST_LENGTH } from '../hash.ts';
import type { Span } from '../json/scan.ts';

const MAX_LINES = 4096;
const CHECKSUM_BYTES = 2;

/** The hashes that place a request in its conversation. Cache markers are no part of any. */
export class Chain {
  /** Names the leading instructions. */
  readonly instructions: string;
  readonly instructionBytes: number;
  readonly uncachedBytes: number;
  readonly historyBytes: number;
  readonly #prompt: Prompt;

  /** `restatedLast`: the model puts the `restated` instructions after the history, where no cache reaches. */
  constructor(prompt: Prompt, restatedLast: boolean) {
    const { history, restated } = prompt;
    const instructions = restatedLast ? prompt.instructions.filter((span) => span !== restated) : prompt.instructions;
    this.uncachedBytes = restatedLast && restated ? restated.end - restated.start : 0;
    this.#prompt = prompt;
    const hash = createHash('sha256');
    let bytes = 0;
    for (const span of instructions) {
      this.#feed(hash, span);
      bytes += span.end - span.start;
    }
    this.instructions = hash.digest('base64url').slice(0, DIGEST_LENGTH);
    this.instructionBytes = bytes;
    this.historyBytes = (history.at(-1)?.end ?? 0) - (history[prompt.compaction?.index ?? 0]?.start ?? 0);
  }

  /** The hash of the instructions and the first `count` items, for each of the ascending `counts`, in one pass. */
  links(counts: readonly number[]): string[] {
    const { history, parent } = this.#prompt;
    const hash = createHash('sha256').update(`${this.instructions}${parent ?? ''}`);
    let done = 0;
    return counts.map((count, index) => {
      // The first item's span may be narrower than the item, so it is hashed apart from the run that follows it.
      if (done === 0 && count > 0) this.#feed(hash, history[done++]!);
      if (count > done) {
        this.#feed(hash, {
          start: done === 1 ? history[1]!.start : history[done - 1]!.end,
          end: history[count - 1]!.end,
        });
        done = count;
      }
      return (index < counts.length - 1 ? hash.copy() : hash).digest('base64url').slice(0, DIGEST_LENGTH);
    });
  }

  checksum(span: Span | undefined): number {
    let sum = 0;
    if (span) this.#eachPiece(span, (piece) => (sum = crc32(piece, sum)));
    return sum;
  }

  /** A short checksum per item, to say later which one changed. `known` holds those of the first items. */
  itemChecksums(known = ''): string {
    const { history } = this.#prompt;
    const sums = Buffer.alloc(history.length * CHECKSUM_BYTES);
    for (let index = sums.write(known, 'base64url') / CHECKSUM_BYTES; index < history.length; index++) {
      sums.writeUInt16BE(this.checksum(history[index]) & 0xffff, index * CHECKSUM_BYTES);
    }
    return sums.toString('base64url');
  }

  #feed(hash: Hash, span: Span): void {
    this.#eachPiece(span, (piece) => hash.update(piece));
  }

  #eachPiece({ start, end }: Span, visit: (piece: Buffer) => unknown): void {
    const { bytes, noise } = this.#prompt;
    let index = 0;
    for (let high = noise.length; index < high;) {
      const middle = (index + high) >>> 1;
      if (noise[middle]!.start < start) index = middle + 1;
      else high = middle;
    }
    let at = start;
    for (let cut = noise[index]; cut && cut.start < end; cut = noise[++index]) {
      if (cut.start > at) visit(bytes.subarray(at, cut.start));
      at = cut.end;
    }
    if (at < end) visit(bytes.subarray(at, end));
  }
}

/** A short checksum per line of the instructions, to say later which one changed. */
export function lineChecksums(text: string): string {
  const lines = text.split('\n', MAX_LINES);
  const sums = Buffer.alloc(lines.length * CHECKSUM_BYTES);
  for (const [index, line] of lines.entries()) sums.writeUInt16BE(crc32(line) & 0xffff, index * CHECKSUM_BYTES);
  return sums.toString('base64url');
}

export function readChecksums(encoded: string): number[] {
  const sums = Buffer.from(encoded, 'base64url');
  return Array.from({ length: sums.length / CHECKSUM_BYTES }, (_, index) => sums.readUInt16BE(index * CHECKSUM_BYTES));
}

/** Names what an opening depends on besides its tools. */
export function contextOf(model: string, settings: Readonly<Record<string, string>>, instructions: string): string {
  let text = `${instructions}${model}`;
  for (const name of Object.keys(settings).sort()) text += ` ${name}=${settings[name]}`;
  return digest(text);
}
