import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from '../../test/support/process.ts';
import type { Owner } from '../owner.ts';
import { FORMATS } from '../speed/formats.ts';
import { bodyOf, makeTraffic, serialOf, type Size, SIZES } from '../speed/traffic.ts';
import { timedCommand, type Timings } from './timing.ts';

const FILE_MB = 10;

function writeLog(path: string, size: Size, bytes: number): string {
  const { conversations } = makeTraffic(FORMATS.responses, size, 'growing', 1, 1);
  for (let [index, written] = [0, 0]; written < bytes; index++) {
    const serial = serialOf(index);
    const lines = conversations[index % conversations.length]!.map((turn) => `${bodyOf(turn, serial).toString()}\n`);
    const text = lines.join('');
    appendFileSync(path, text);
    written += text.length;
  }
  return path;
}

export async function timeReplay(owner: Owner, scale: number): Promise<Timings> {
  const timings: Timings = {};
  for (const size of ['S', 'M'] as const) {
    const log = writeLog(join(tempFolder(owner), 'requests.jsonl'), SIZES[size], FILE_MB * 1e6 * scale);
    timings[`toolpin replay, ${FILE_MB} MB of ${size}`] = await timedCommand(['replay', log]);
  }
  return timings;
}
