import { setTimeout as sleep } from 'node:timers/promises';
import pino, { type DestinationStream, type Logger } from 'pino';
import { SECOND } from '../base/clock.ts';
import { terminalLine } from './terminal.ts';

const BATCH_LENGTH = 32 * 1024;
const BATCH_MS = 100;
/** A reader that has stalled costs log lines past this size, and never requests. */
const MAX_WAITING_BYTES = 16 * 2 ** 20;

type Output = DestinationStream & { flush: (done: () => void) => void };

/** Writes each line as soon as the last is out. `flush` waits for the operating system to have them, and not the disk. */
function promptOutput(): Output {
  const destination = pino.destination({ sync: false, maxLength: MAX_WAITING_BYTES, maxWrite: 2 * BATCH_LENGTH });
  let waiting: (() => void)[] | undefined;
  const release = (): void => {
    for (const done of waiting ?? []) done();
    waiting = undefined;
  };
  // A log that cannot be written, as on a full disk, does not stop the proxy.
  destination.on('drain', release).on('error', release);
  return {
    write(line) {
      waiting ??= [];
      destination.write(line);
    },
    flush(done) {
      if (waiting) waiting.push(done);
      else done();
    },
  };
}

/** pino's own batching copies and measures the whole batch again for each line. */
function batched(output: Output): Output {
  let batch = '';
  const send = (): void => {
    if (batch) output.write(batch);
    batch = '';
  };
  setInterval(send, BATCH_MS).unref();
  // A write that is only begun at exit may never happen.
  process.on('exit', () => {
    if (batch)
      pino
        .destination({ sync: true })
        .on('error', () => {})
        .write(batch);
  });
  return {
    write(line) {
      if ((batch += line).length >= BATCH_LENGTH) send();
    },
    flush: (done) => (send(), output.flush(done)),
  };
}

/** Logs to standard output: text on a terminal, and otherwise JSON lines, written in batches unless `audited`. */
export function createLogger({ audited = false } = {}): Logger {
  const { stdout } = process;
  if (stdout.isTTY) {
    return pino({ base: null }, { write: (json) => void stdout.write(terminalLine(json, stdout.hasColors())) });
  }
  return pino({ base: null }, audited ? promptOutput() : batched(promptOutput()));
}

export async function flushLog(log: Logger): Promise<void> {
  await Promise.race([new Promise((resolve) => log.flush(resolve)), sleep(SECOND, undefined, { ref: false })]);
}
