import { crc32 } from 'node:zlib';
import { digest } from '../base/hash.ts';
import type { Span } from '../base/json/scan.ts';
import type { Prompt } from '../domain/prompt.ts';
import { pack, type Packed } from './blocks.ts';

const ITEMS_PER_BLOCK = 32;

/** Visits a span's bytes, less the prompt's noise. */
export function eachPiece({ bytes, noise }: Prompt, { start, end }: Span, visit: (piece: Buffer) => unknown): void {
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

export function checksumOf(prompt: Prompt, span: Span | undefined): number {
  let sum = 0;
  if (span) eachPiece(prompt, span, (piece) => (sum = crc32(piece, sum)));
  return sum;
}

/** The hashes that place a request in its conversation. Breakpoints are no part of any. */
export class PromptHashes {
  /** The instructions that the provider caches, and their hash. */
  readonly instructionSpans: readonly Span[];
  readonly instructions: string;
  /** A CRC-32 for each item. Forging one gains nothing: that takes knowing the item, which could simply be repeated. */
  readonly items: Uint32Array;
  /** The prefix hash of the whole prompt but its tools. */
  readonly whole: string;
  readonly #head: string;
  /** `items` as text, four characters each. */
  readonly #sums: string;

  /** `restatedLast`: the model puts the `restated` instructions after the history, where no cache reaches. */
  constructor(prompt: Prompt, restatedLast: boolean, conversation = '') {
    const { instructions, restated, history, parent = '' } = prompt;
    this.instructionSpans = restatedLast ? instructions.filter((span) => span !== restated) : instructions;
    const pieces: Buffer[] = [];
    for (const span of this.instructionSpans) eachPiece(prompt, span, (piece) => pieces.push(piece));
    this.instructions = digest(pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces));
    // From Node's pool, whose slices are aligned, since memory of its own is slow to get and to free.
    const sums = Buffer.allocUnsafe(4 * history.length);
    this.items = new Uint32Array(sums.buffer, sums.byteOffset, history.length);
    for (let index = 0; index < history.length; index++) this.items[index] = checksumOf(prompt, history[index]);
    this.#sums = sums.toString('latin1');
    this.#head = `${this.instructions}${parent.length} ${parent}${conversation}\n`;
    this.whole = this.prefix(history.length);
  }

  /** The hash of the instructions and the first `count` items. */
  prefix(count: number): string {
    return digest(this.#head + this.#sums.slice(0, 4 * count));
  }
}

/** Two bytes of each checksum are enough to say later which item or line changed. */
export function encodeChecksums(checksums: ArrayLike<number>): string {
  const bytes = Buffer.allocUnsafe(2 * checksums.length);
  for (let index = 0; index < checksums.length; index++) bytes.writeUInt16BE(checksums[index]! & 0xffff, 2 * index);
  return bytes.toString('base64url');
}

export function decodeChecksums(encoded: string): number[] {
  const sums = Buffer.from(encoded, 'base64url');
  return Array.from({ length: sums.length / 2 }, (_, index) => sums.readUInt16BE(index * 2));
}

export function packItems(items: Uint32Array): Packed {
  return pack(items.length, ITEMS_PER_BLOCK, (from, to) => encodeChecksums(items.subarray(from, to)));
}
