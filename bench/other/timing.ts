import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { MAIN } from '../../test/support/process.ts';
import { median } from '../speed/load.ts';

/** Milliseconds, by what was timed. */
export type Timings = Record<string, number>;

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  while (times.length < 3) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return median(times);
}

/** A whole run of the built command, start-up included. */
export function timedCommand(args: string[], env: NodeJS.ProcessEnv = {}): Promise<number> {
  return timed(() => promisify(execFile)(process.execPath, [MAIN, ...args], { env, maxBuffer: Infinity }));
}
