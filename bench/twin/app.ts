// The app. One copy goes direct and one through toolpin, and neither knows which it is.
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { type Clock, MINUTE } from '../../src/base/clock.ts';
import type { RecordedRequest } from '../../src/simulator/index.ts';
import type { Answer, Ask, Choice, Target } from '../../test/support/formats/format.ts';
import {
  type Asked,
  builtInOf,
  edited,
  type Entry,
  messagesOf,
  sameTools,
  unlinked,
  withoutReasoning,
} from './history.ts';
import type { Material } from './material.ts';
import { type Cue, type Provider, USER_HEADER } from './provider.ts';
import { answers, type Scenario, type Turn } from './scenario.ts';
import { MODELS, wireOf } from './wires.ts';

/** In real time. Nothing in a scenario takes more than milliseconds. */
const PATIENCE_MS = 10_000;
const SOCKET_LIFETIME_MS = 50 * MINUTE;
const SCRIPT_TOKENS = 40;

/** The failures that the app has an answer to, and any other. */
export type Trouble = 'stopped' | 'cut' | 'withheld call' | 'bound thinking' | 'lost chain' | 'too long' | 'error';

const RETRIED: Trouble[] = ['cut', 'withheld call', 'bound thinking', 'lost chain'];

/** One request: what the app sent and got, and what the simulator received for it. */
export interface Try {
  body: string;
  answer: Answer | undefined;
  trouble: Trouble | undefined;
  error: string | undefined;
  received: RecordedRequest[];
}

/** One copy's surroundings. */
export interface Arm {
  scenario: Scenario;
  material: Material;
  now: Clock;
  provider: Provider;
  dispatcher: Dispatcher;
  /** toolpin's origin, while it is in the path. */
  proxyUrl: () => string | undefined;
}

function troubleIn({ raw, error = '' }: Answer): Trouble {
  if (/toolpin_(?:mask_ignored|call_withheld)/i.test(raw)) return 'withheld call';
  if (error.includes('bound to a different conversation')) return 'bound thinking';
  if (/context (window|length)|too long|exceeds the maximum number of tokens/.test(error)) return 'too long';
  return raw.includes('previous_response_not_found') ? 'lost chain' : 'error';
}

export class Conversation {
  #entries: Entry[];
  readonly #arm: Arm;
  readonly #user: number;
  readonly #held: NonNullable<Target['held']> = {};
  #connectedAt = 0;
  #wasBound: boolean;
  #key: string | undefined;
  #lastInstructions: string | undefined;

  constructor(arm: Arm, user: number, parent?: Conversation) {
    this.#arm = arm;
    this.#user = user;
    this.#entries = parent ? parent.#entries : [];
    this.#lastInstructions = parent && parent.#lastInstructions;
    this.#wasBound = parent ? parent.#wasBound : false;
  }

  /** Whether all that it has said, and will say next, is what other users say too. */
  get isScripted(): boolean {
    return this.#entries.length < (this.#arm.scenario.users[this.#user]!.scripted ?? 0);
  }

  keyOf({ otherKey }: Turn): string {
    return `sk-twin-${this.#arm.scenario.users[this.#user]!.key ?? 0}${otherKey ? '-spare' : ''}`;
  }

  /** Gets the history ready for a turn, and says what the app will ask and the model will do. */
  prepare(turn: Turn, number: number): Cue {
    const { scenario, material, now } = this.#arm;
    const { habits } = scenario;
    const tools = material.toolsOf(turn);
    const last = this.#entries.at(-1);
    const instructions = this.#instructions(turn);
    const isReworded = (this.#lastInstructions ?? instructions) !== instructions;
    this.#lastInstructions = instructions;
    const changed = last && (isReworded || !(sameTools(last.tools, tools) && last.builtIn === builtInOf(turn)));
    if (turn.edit && habits.link !== 'conversation-id') this.#entries = edited(this.#entries, turn.edit);
    if (habits.reasoning === 'drops' || (habits.reasoning === 'drops on a change' && changed)) {
      this.#entries = withoutReasoning(this.#entries);
    }
    const key = this.keyOf(turn);
    if (key !== this.#key) this.#entries = unlinked(this.#entries);
    if (key !== this.#key || now() - this.#connectedAt > SOCKET_LIFETIME_MS) this.disconnect();
    this.#key = key;

    const functions = tools.map(({ name }) => name).toSorted();
    if (this.isScripted) {
      const step = this.#entries.length;
      const text = `Step ${step}. ${material.words(-step, SCRIPT_TOKENS)}`;
      return { text, functions, calls: habits.scriptCalls === true, searches: false, strays: 0 };
    }
    // Where reasoning is bound, a retry keeps toolpin's list, so only a model that then behaves can succeed.
    this.#wasBound ||= MODELS[turn.model ?? scenario.model]!.binds === true;
    const strays = !turn.strays ? 0 : this.#wasBound ? 1 : Infinity;
    const text = `Turn ${number}. ${material.words(number, turn.tokens)}`;
    return { text, functions, calls: turn.calls === true, searches: turn.searches === true, strays };
  }

  /** Sends a turn. It tries again once for each kind of trouble that it can mend. */
  async play(turn: Turn, text: string): Promise<Try[]> {
    const { scenario, material } = this.#arm;
    const call = this.#entries.at(-1)?.reply.calls[0];
    const question = call ? ({ role: 'tool', call, text } as const) : ({ role: 'user', text } as const);
    const asked = { question, tools: material.toolsOf(turn), builtIn: builtInOf(turn), effort: turn.effort };
    const tries: Try[] = [];
    let { interrupt } = turn;
    for (;;) {
      const last = await this.#send(turn, this.#ask(turn, asked), interrupt === 'regenerate' ? undefined : interrupt);
      const { trouble, answer } = last;
      const isNew = tries.every((earlier) => earlier.trouble !== trouble);
      tries.push(last);
      if (trouble === undefined && interrupt !== 'regenerate') this.#remember(turn, asked, answer!);
      else if (trouble === 'stopped' && interrupt === 'stop and keep') {
        const reply = { role: 'assistant' as const, text: 'I have looked [stopped]', calls: [] };
        this.#entries = [...this.#entries, { ...asked, reply, id: undefined }];
      }
      if (trouble === 'bound thinking') this.#entries = withoutReasoning(this.#entries);
      if (trouble === 'lost chain') this.#entries = unlinked(this.#entries);
      if (trouble === 'too long')
        this.#entries = scenario.habits.link === 'conversation-id' ? this.#entries : edited(this.#entries, 'trim');
      const again = trouble ? isNew && RETRIED.includes(trouble) : interrupt === 'regenerate';
      // A socket holds only its last response, and none after an error.
      if ((trouble || again) && scenario.habits.link === 'unstored') this.#entries = unlinked(this.#entries);
      if (!again) return tries;
      if (trouble === undefined || trouble === 'cut') interrupt = undefined;
    }
  }

  /** Fetches what the provider has stored of a turn: the items of its conversation, or else the reply of this id. */
  async retrieve(turn: Turn, id: string | undefined): Promise<Answer | undefined> {
    const { wire, habits } = this.#arm.scenario;
    const stored = habits.link === 'conversation-id' ? this.#parent(turn, []) : id && { link: 'reply-id' as const, id };
    return stored ? wireOf(wire).format.retrieve?.(this.#target(turn), stored) : undefined;
  }

  disconnect(): void {
    this.#held.socket?.on('error', () => {}).terminate();
    this.#held.socket = undefined;
    this.#connectedAt = this.#arm.now();
    if (this.#arm.scenario.habits.link === 'unstored') this.#entries = unlinked(this.#entries);
  }

  #remember(turn: Turn, asked: Asked, { text, calls, reasoning, items, id }: Answer): void {
    const own = calls.filter(({ name }) => asked.tools.some((tool) => tool.name === name));
    const rebuilds = this.#arm.scenario.habits.rebuilds && !turn.compact;
    const reply = { role: 'assistant' as const, text, calls: own, reasoning, items: rebuilds ? undefined : items };
    const entry = { ...asked, reply, id };
    this.#entries = answers(turn)
      ? [...this.#entries, entry]
      : [{ ...entry, question: undefined, effort: undefined, id: undefined }];
  }

  #parent(turn: Turn, tools: Asked['tools']): Ask['parent'] {
    const { link, leading, ownChanges } = this.#arm.scenario.habits;
    if (link === 'conversation-id') return { link, id: `conv_${this.#user}` };
    const last = this.#entries.at(-1);
    if (!link || !last?.id || turn.unchained || (link === 'unstored' && turn.edit)) return undefined;
    // Tools at the head of the history can be changed only by sending all of it again.
    const keepsHead = last.builtIn === builtInOf(turn) && (ownChanges || sameTools(last.tools, tools));
    if (leading === 'tools and instructions' && !keepsHead) return undefined;
    return { link: 'reply-id', id: last.id };
  }

  #instructions({ status, rule }: Turn): string {
    const { scenario, material, now } = this.#arm;
    const { agent = 0 } = scenario.users[this.#user]!;
    const { stamp, tagged } = scenario.habits;
    const name = `You help [[user ${this.#user}]].`;
    const lines = [
      `You are agent ${agent}.`,
      ...(stamp?.includes('time') ? [`The time is ${new Date(now()).toISOString()}.`] : []),
      ...(stamp?.includes('user') ? (tagged ? ['<user>', 'Address them politely.', name, '</user>'] : [name]) : []),
      ...material.words(-100 - agent, scenario.sizes.instructionTokens).split('\n'),
    ];
    // Some statuses stand on a line of their own, and some at the end of another.
    const at = lines.length - 1 - ((status ?? 0) % 2);
    if (status) lines[at] += `${status > 4 ? ' ' : '\n'}Status: [[status ${status} of user ${this.#user}]].`;
    return [...lines, ...(rule ? ['Never give refunds.'] : [])].join('\n');
  }

  #choice({ choice, tools }: Turn): Choice | undefined {
    const { material, scenario } = this.#arm;
    const names = tools.map((index) => material.tool(index).name);
    if (names.length === 0) return undefined;
    if (choice === 'force') return { force: names[0]! };
    if (choice === 'allow') return { allow: names.slice(0, 2), required: false };
    if (choice !== 'force a dropped tool') return choice;
    const dropped = Array.from({ length: scenario.sizes.tools }).findIndex((_, index) => !tools.includes(index));
    return { force: material.tool(Math.max(0, dropped)).name };
  }

  #ask(turn: Turn, asked: Asked): Ask {
    const { habits, model, wire } = this.#arm.scenario;
    const parent = this.#parent(turn, asked.tools);
    const question = { ...asked.question!, text: asked.question!.text + (habits.reminder ? '\nBe brief.' : '') };
    const thinking = !habits.reasoning ? 'off' : habits.wantsBindingError ? 'or error' : 'on';
    return {
      model: turn.model ?? model,
      instructions: this.#instructions(turn),
      leading: habits.leading,
      history: messagesOf(this.#entries, { ...asked, question }, parent ? this.#entries.length : 0, habits),
      tools: (habits.ownChanges && this.#entries[0]?.tools) || asked.tools,
      hosted: turn.hosted && `[[token ${this.#user}]]`,
      computer: turn.computer,
      thinking: wireOf(wire).features.includes('reasoning') ? thinking : undefined,
      markers: habits.markers,
      compact: turn.compact,
      background: turn.background,
      store: habits.link === 'unstored' ? false : undefined,
      cacheKey: this.#name(habits.cacheKey),
      choice: this.#choice(turn),
      parent,
      stream: turn.stream,
      respelled: turn.respelled,
    };
  }

  #name(kind: 'own' | 'shared' | undefined): string | undefined {
    return kind && (kind === 'own' ? `session-${this.#user}` : 'default');
  }

  #target(turn: Turn): Target {
    const { scenario, provider, dispatcher, proxyUrl } = this.#arm;
    const origin = proxyUrl();
    const session = this.#name(scenario.habits.session);
    const { tenant } = scenario.users[this.#user]!;
    return {
      ...(origin ? { origin, tenant, base: wireOf(scenario.wire).format.base } : { origin: provider.url }),
      key: this.keyOf(turn),
      headers: { [USER_HEADER]: String(this.#user), ...(session && { 'x-toolpin-conversation': session }) },
      dispatcher,
      held: this.#held,
    };
  }

  async #send(turn: Turn, ask: Ask, interrupt: Turn['interrupt']): Promise<Try> {
    const { provider, scenario } = this.#arm;
    const { format } = wireOf(scenario.wire);
    const body = format.build(ask);
    const hangUp = new AbortController();
    const timer = setTimeout(() => hangUp.abort(new Error('no answer came')), PATIENCE_MS);
    let broken: Promise<unknown> | undefined;
    if (interrupt) {
      provider.link!.trap = (socket) => {
        broken = once(socket, 'close', { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => socket.destroy());
        if (interrupt === 'cut') socket.end();
        else void settle().then(() => hangUp.abort());
      };
    }
    let answer: Answer | undefined;
    let error: string | undefined;
    try {
      answer = await format.send({ ...this.#target(turn), signal: hangUp.signal }, body, ask);
      if (!answer.ok) error = answer.error ?? 'the reply did not end';
    } catch (thrown) {
      error = (hangUp.signal.reason ?? thrown).message;
    }
    clearTimeout(timer);
    if (interrupt) provider.link!.trap = undefined;
    if (broken || !answer) this.disconnect();
    if (broken) await broken.then(settle);
    let trouble: Trouble | undefined;
    if (broken && error !== undefined) trouble = interrupt === 'cut' ? 'cut' : 'stopped';
    else if (error !== undefined) trouble = answer ? troubleIn(answer) : 'error';
    return { body, answer, trouble, error, received: provider.take(this.#user) };
  }
}

/** Lets bytes that are on their way cross two sockets. */
async function settle(): Promise<void> {
  for (let turns = 0; turns < 6; turns++) await setImmediate();
}
