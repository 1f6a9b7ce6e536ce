/** A metadata value in GGUF's encoding, with the number that the format gives its type. */
export type Value = { type: number; bytes: Buffer };

/** Float32, with the dimension that varies fastest first. */
export type Tensor = { shape: number[]; values: Float32Array };

const VERSION = 3;
const ALIGNMENT = 32;
const FLOAT32_TENSOR = 0;

// GGUF is little-endian, as typed arrays are on the machines that run these tests.
const bytesOf = (array: ArrayBufferView) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);
const u32 = (value: number) => bytesOf(Uint32Array.of(value));
const u64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)));
const counted = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const aligned = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

export const uint = (value: number): Value => ({ type: 4, bytes: u32(value) });
export const int = (value: number): Value => ({ type: 5, bytes: bytesOf(Int32Array.of(value)) });
export const float = (value: number): Value => ({ type: 6, bytes: bytesOf(Float32Array.of(value)) });
export const text = (value: string): Value => ({ type: 8, bytes: counted(value) });
export const list = (items: Value[]): Value => ({
  type: 9,
  bytes: Buffer.concat([u32(items[0].type), u64(items.length), ...items.map(({ bytes }) => bytes)]),
});

/** A GGUF file: counts, metadata, an index of the tensors, and then their data. */
export function encodeGguf(metadata: Record<string, Value>, tensors: Record<string, Tensor>) {
  const head = [Buffer.from('GGUF'), u32(VERSION), u64(Object.keys(tensors).length), u64(Object.keys(metadata).length)];
  for (const [key, { type, bytes }] of Object.entries(metadata)) head.push(counted(key), u32(type), bytes);
  let data = Buffer.alloc(0);
  for (const [name, { shape, values }] of Object.entries(tensors)) {
    head.push(counted(name), u32(shape.length), ...shape.map(u64), u32(FLOAT32_TENSOR), u64(data.length));
    data = Buffer.concat([data, aligned(bytesOf(values))]);
  }
  return Buffer.concat([aligned(Buffer.concat(head)), data]);
}
