// Conversations of every format whose tools change on each turn, with a fault on every other request.
import { Agent } from 'node:http';
import { defaultModel, type Answer, type Turn } from '../../src/simulator/index.ts';
import { seededRandom, toolLibrary, type Random } from '../../src/simulator/library.ts';
import type { Ask, Message } from '../../test/support/formats/format.ts';
import { ask } from './app.ts';
import { succeeded } from './audit.ts';
import { ENDPOINTS } from './endpoints.ts';
import { HARMLESS, LOSSY, type Fault, type Trial } from './trial.ts';

const LIBRARY = toolLibrary({ count: 14 });
const INSTRUCTIONS = 'You run the back office. '.repeat(120);
const TURNS = 6;
/** Ignored masks and refusals suspend lending for a key, so keys do not last long. */
const CONVERSATIONS_PER_KEY = 10;
const HTTP_ONLY: readonly Fault[] = ['error page', 'HTML with a 200', 'slow reader', 'upload abandoned'];

/** The tenant whose replies are never cut, and the one whose may be. */
export const TENANTS = ['uncut', 'cut'] as const;

/** Calls a tool that it was shown and may not call, when the app says so. */
export function waywardModel(turn: Turn): Answer {
  const name = turn.declared.find((each) => !turn.callable.includes(each));
  return name && turn.lastItem.text.includes('ignored mask') ? { calls: [{ name }] } : defaultModel(turn);
}

export class Load {
  readonly trials: Trial[];
  /** The origin that each open request went to. */
  readonly open = new Map<Trial, string>();
  readonly agent = new Agent({ keepAlive: true });
  readonly #random: Random;
  #conversations = 0;

  constructor(trials: Trial[], seed: number) {
    this.trials = trials;
    this.#random = seededRandom(seed);
  }

  /** Keeps `callers` busy until `work` ends. `originFor` picks the replica for a conversation's next request. */
  async during(
    callers: number,
    originFor: (conversation: number) => string,
    work: () => Promise<unknown>,
  ): Promise<void> {
    const state = { stopping: false };
    const calling = Array.from({ length: callers }, async () => {
      while (!state.stopping) await this.#converse(originFor, state);
    });
    await Promise.all([work().finally(() => (state.stopping = true)), ...calling]);
  }

  /** A stream that stalls until told, to keep a replica that is shutting down alive. */
  anchor(origin: string, stallUntil: Promise<unknown>): Promise<Trial> {
    const base = { endpoint: ENDPOINTS[0]!, overSocket: false, tenant: 'anchor', key: 'sk-anchor', stallUntil };
    return this.#try(
      origin,
      { ...base, fault: 'stall' },
      { history: [{ role: 'user', text: 'Wait' }], tools: [], stream: true },
    );
  }

  async #converse(originFor: (conversation: number) => string, state: { stopping: boolean }): Promise<void> {
    const random = this.#random;
    const number = this.#conversations++;
    const kind = number % (ENDPOINTS.length + 1);
    const [endpoint, overSocket] = [ENDPOINTS[kind] ?? ENDPOINTS[0]!, kind === ENDPOINTS.length];
    const tenant = random.pick(TENANTS);
    const key = `sk-${Math.floor(number / CONVERSATIONS_PER_KEY)}`;
    const faults = [...HARMLESS, ...(tenant === 'cut' ? [...LOSSY, ...LOSSY] : [])].filter(
      (fault) => !overSocket || !HTTP_ONLY.includes(fault),
    );
    const past: Message[] = [];
    for (let turn = 0; turn < TURNS && !state.stopping; turn++) {
      const fault = random.next() < 0.5 ? 'none' : random.pick(faults);
      const history: Message[] = [...past, { role: 'user', text: `Step ${turn} of ${number}: ${fault}.` }];
      const trial = await this.#try(
        originFor(number),
        { endpoint, overSocket, tenant, key, fault },
        {
          history,
          tools: past.length === 0 ? LIBRARY : random.sample(LIBRARY, 11),
          stream: overSocket ? undefined : random.next() < 0.6,
          respelled: random.next() < 0.3,
          extra: overSocket ? { type: 'response.create' } : {},
        },
      );
      const text = trial.served.at(-1)?.answer?.text;
      if (succeeded(trial) && text) past.push(history.at(-1)!, { role: 'assistant', text, calls: [] });
    }
  }

  async #try(
    origin: string,
    given: Omit<Trial, 'id' | 'body' | 'place' | 'sent' | 'served'>,
    wish: Omit<Ask, 'instructions'>,
  ): Promise<Trial> {
    const body = given.endpoint.format.build({ instructions: INSTRUCTIONS, ...wish });
    const trial: Trial = { ...given, id: this.trials.length, body, place: this.#random.next(), sent: [], served: [] };
    this.trials.push(trial);
    this.open.set(trial, origin);
    await ask(trial, origin, this.agent);
    this.open.delete(trial);
    return trial;
  }
}
