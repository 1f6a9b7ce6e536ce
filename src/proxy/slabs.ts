import { SECOND } from '../clock.ts';

/** A smaller body is as quickly joined, and a larger slab would too seldom be wanted again. */
const [LEAST_BYTES, MOST_BYTES] = [128 * 1024, 16 * 2 ** 20];
const MAX_POOL_BYTES = 96 * 2 ** 20;
const DROP_IDLE_EVERY_MS = 30 * SECOND;

/** Each has a power of two for its size. */
const idle: Buffer[] = [];
let poolBytes = 0;

function dropIdle(): void {
  for (const { length } of idle.splice(0)) poolBytes -= length;
}

function allocate(size: number): Buffer | undefined {
  if (poolBytes + size > MAX_POOL_BYTES) dropIdle();
  if (poolBytes + size > MAX_POOL_BYTES) return undefined;
  poolBytes += size;
  return Buffer.allocUnsafeSlow(size);
}

setInterval(dropIdle, DROP_IDLE_EVERY_MS).unref();

/**
 * Memory for one large body, to be used again. A new buffer for each would outlive the young generation, and V8
 * answers every 64 MB of those with a full collection: nearly half the CPU of a 2 MB request.
 */
export class Slab {
  #memory: Buffer | undefined;

  /** Nothing if a body of this size is not worth a slab, or too many are out. It still holds its last user's bytes. */
  take(bytes: number): Buffer | undefined {
    if (bytes < LEAST_BYTES || bytes > MOST_BYTES) return undefined;
    const size = 2 ** Math.ceil(Math.log2(bytes));
    const at = idle.findLastIndex(({ length }) => length === size);
    this.#memory = at === -1 ? allocate(size) : idle.splice(at, 1)[0];
    return this.#memory?.subarray(0, bytes);
  }

  /** `isSpent`: nothing will read it again. Whatever did would see another request's bytes. */
  release(isSpent: boolean): void {
    if (!this.#memory) return;
    if (isSpent) idle.push(this.#memory);
    else poolBytes -= this.#memory.length;
    this.#memory = undefined;
  }
}
