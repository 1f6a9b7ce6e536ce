import { SECOND } from '../clock.ts';

/** A prompt of one conversation that a lane has cached. */
export type Depth = [key: number, tokens: number, at: number, turn: number];

const MAX_DEPTHS = 24;
/** A key, a time in seconds, and the tokens with the turn's last byte. As JSON they would be half of a turn's record. */
const WORDS = 3;
const MAX_TOKENS = 2 ** 24 - 1;

export function packDepths(depths: readonly Depth[]): string {
  const bytes = Buffer.allocUnsafe(Math.min(depths.length, MAX_DEPTHS) * WORDS * 4);
  for (let [index, offset] = [0, 0]; offset < bytes.length; index++) {
    const [key, tokens, at, turn] = depths[index]!;
    offset = bytes.writeUInt32LE(key, offset);
    offset = bytes.writeUInt32LE((at / SECOND) >>> 0, offset);
    offset = bytes.writeUInt32LE(Math.min(tokens, MAX_TOKENS) * 256 + (turn & 0xff), offset);
  }
  return bytes.toString('base64url');
}

/** `latestTurn` is the number of the turn that packed them. */
export function unpackDepths(packed: string, latestTurn: number): Depth[] {
  const bytes = Buffer.from(packed, 'base64url');
  const depths: Depth[] = [];
  for (let offset = 0; offset < bytes.length; offset += WORDS * 4) {
    const last = bytes.readUInt32LE(offset + 8);
    const turn = latestTurn - ((latestTurn - last) & 0xff);
    depths.push([bytes.readUInt32LE(offset), last >>> 8, bytes.readUInt32LE(offset + 4) * SECOND, turn]);
  }
  return depths;
}

export function joinDepths(fresh: readonly Depth[], older: readonly Depth[]): Depth[] {
  return [...fresh, ...older.filter((entry) => !fresh.some((each) => each[0] === entry[0]))];
}
