import { StoreFault } from './backend.ts';

const TICK_MS = 50;
/** Counted in ticks, so that a pause of this process or of the whole machine counts once, however long it is. */
const SILENT_TICKS = 5;

/** Fails calls at once while a server is silent. The commands already sent are the probe: any reply closes it. */
export class Breaker {
  readonly #waiting = new Set<(error: unknown) => void>();
  readonly #timer = setInterval(() => this.#tick(), TICK_MS).unref();
  #silentTicks = 0;
  #fault: StoreFault | undefined;

  get fault(): StoreFault | undefined {
    return this.#fault;
  }

  run<T>(send: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#fault) return reject(this.#fault);
      const sent = send();
      this.#waiting.add(reject);
      const heard = (): void => {
        this.#waiting.delete(reject);
        this.#silentTicks = 0;
        this.#fault = undefined;
      };
      sent.then(heard, heard);
      sent.then(resolve, reject);
    });
  }

  /** The connection has ended, so no reply will come. */
  reset(error: unknown): void {
    this.#giveUp(error);
    this.#fault = undefined;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    if (this.#waiting.size === 0 || ++this.#silentTicks <= SILENT_TICKS) return;
    this.#giveUp((this.#fault = new StoreFault(`no answer for ${SILENT_TICKS * TICK_MS} ms`)));
  }

  #giveUp(error: unknown): void {
    for (const reject of this.#waiting) reject(error);
    this.#waiting.clear();
    this.#silentTicks = 0;
  }
}
