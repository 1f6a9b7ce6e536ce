import { createCipheriv, createHash, createSecretKey, type Hash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import type { Prompt } from '../apis/api.ts';
import { digest, DIGEST_LENGTH } from '../hash.ts';
import type { Span } from '../json/scan.ts';

const MAX_LINES = 4096;
const CHECKSUM_BYTES = 2;
const BLOCK_ITEMS = 16;
const GMAC_KEY = createSecretKey(Buffer.from('toolpin history.'));
const GMAC_IV = Buffer.alloc(12);

/** An app that edits its instructions, or one old item, on every turn still repeats most of its blocks. */
const blockChecksums = new LRUCache<string, string>({ max: 20_000 });

/** The hashes that place a request in its conversation. Cache markers are no part of any. */
export class Chain {
  /** Names the leading instructions. */
  readonly instructions: string;
  readonly instructionBytes: number;
  readonly uncachedBytes: number;
  readonly historyBytes: number;
  readonly #prompt: Prompt;
  readonly #tags: string[] = [];

  /** `restatedLast`: the model puts the `restated` instructions after the history, where no cache reaches. */
  constructor(prompt: Prompt, restatedLast: boolean) {
    const { history, restated } = prompt;
    const instructions = restatedLast ? prompt.instructions.filter((span) => span !== restated) : prompt.instructions;
    this.uncachedBytes = restatedLast && restated ? restated.end - restated.start : 0;
    this.#prompt = prompt;
    const hash = createHash('sha256');
    let bytes = 0;
    for (const span of instructions) {
      this.#eachPiece(span, (piece) => hash.update(piece));
      bytes += span.end - span.start;
    }
    this.instructions = hash.digest('base64url').slice(0, DIGEST_LENGTH);
    this.instructionBytes = bytes;
    this.historyBytes = (history.at(-1)?.end ?? 0) - (history[prompt.compaction?.index ?? 0]?.start ?? 0);
  }

  /** The hash of the instructions and the first `count` items, for each of the ascending `counts`. */
  links(counts: readonly number[]): string[] {
    let hash: Hash | undefined;
    let done = 0;
    return counts.map((count, index) => {
      const blocks = Math.floor(count / BLOCK_ITEMS);
      if (!hash || done < blocks * BLOCK_ITEMS) {
        let head = `${this.instructions}${this.#prompt.parent ?? ''} ${blocks} `;
        for (let block = 0; block < blocks; block++) head += this.#tag(block);
        hash = createHash('sha256').update(head);
        done = blocks * BLOCK_ITEMS;
      }
      const running = hash;
      this.#eachPieceOfItems(done, count, (piece) => running.update(piece));
      done = count;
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
    const sums = Buffer.allocUnsafe(history.length * CHECKSUM_BYTES);
    for (let index = Math.floor(sums.write(known, 'base64url') / CHECKSUM_BYTES); index < history.length;) {
      const tag = index % BLOCK_ITEMS === 0 ? this.#tags[index / BLOCK_ITEMS] : undefined;
      const at = index * CHECKSUM_BYTES;
      const seen = tag && blockChecksums.get(tag);
      const end = index + (tag ? BLOCK_ITEMS : 1);
      if (seen) sums.write(seen, at, 'latin1');
      else {
        for (; index < end; index++) sums.writeUInt16BE(this.checksum(history[index]) & 0xffff, index * CHECKSUM_BYTES);
        if (tag) blockChecksums.set(tag, sums.toString('latin1', at, end * CHECKSUM_BYTES));
      }
      index = end;
    }
    return sums.toString('base64url');
  }

  /**
   * A whole block of items is summed with GMAC, which is five times as fast as SHA-256 and as safe from chance
   * collisions. A forged one gains nothing, since it takes knowing the other history, which could simply be repeated.
   */
  #tag(block: number): string {
    const known = this.#tags[block];
    if (known) return known;
    const mac = createCipheriv('aes-128-gcm', GMAC_KEY, GMAC_IV);
    this.#eachPieceOfItems(block * BLOCK_ITEMS, (block + 1) * BLOCK_ITEMS, (piece) => mac.setAAD(piece));
    mac.final();
    return (this.#tags[block] = mac.getAuthTag().toString('base64url'));
  }

  #eachPieceOfItems(from: number, to: number, visit: (piece: Buffer) => unknown): void {
    const { history } = this.#prompt;
    // The first item's span may be narrower than the item, so it stands apart from the run that follows it.
    if (from === 0 && to > 0) this.#eachPiece(history[0]!, visit);
    if (to <= Math.max(from, 1)) return;
    this.#eachPiece({ start: from > 1 ? history[from - 1]!.end : history[1]!.start, end: history[to - 1]!.end }, visit);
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
