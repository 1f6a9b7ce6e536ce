import { setTimeout as sleep } from 'node:timers/promises';
import pino, { type Logger } from 'pino';
import { SECOND } from '../clock.ts';
import { terminalLine } from './terminal.ts';

const BUFFERED = {
  sync: false,
  minLength: 8192,
  periodicFlush: 100,
  // A reader that has stalled costs log lines past this size, and never requests.
  maxLength: 16 * 2 ** 20,
};

/** Logs to standard output: text on a terminal, and otherwise JSON lines, written in batches. */
export function createLogger(): Logger {
  const { stdout } = process;
  if (stdout.isTTY) {
    return pino({ base: null }, { write: (json) => void stdout.write(terminalLine(json, stdout.hasColors())) });
  }
  // Nor does a log that cannot be written, as on a full disk, stop the proxy.
  const destination = pino.destination(BUFFERED).on('error', () => {});
  return pino({ base: null }, destination);
}

export async function flushLog(log: Logger): Promise<void> {
  await Promise.race([new Promise((resolve) => log.flush(resolve)), sleep(SECOND, undefined, { ref: false })]);
}
