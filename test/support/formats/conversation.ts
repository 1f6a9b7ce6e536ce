import { setTimeout } from 'node:timers/promises';
import type { Stack } from '../toolpin.ts';
import type { Ask, Format, Link, Message, Target } from './format.ts';

export type Rig = Pick<Stack, 'sim' | 'proxy' | 'reports'>;
export type Played = Awaited<ReturnType<Conversation['say']>>;
export type ConversationOptions = Partial<Target> & { instructions?: string; link?: Link; id?: string };

/** An app's side of one conversation. A turn that fails leaves the history as it was. */
export class Conversation {
  readonly target: Target;
  rig: Rig;
  history: Message[] = [];
  readonly #format: Format;
  readonly #instructions: string;
  readonly #link: Link;
  #parentId: string | undefined;

  constructor(rig: Rig, format: Format, options: ConversationOptions = {}) {
    const { instructions = 'You run the back office.', link = 'history', id = 'conv_1', ...target } = options;
    this.rig = rig;
    this.target = { origin: rig.proxy.url, key: 'sk-test', ...target };
    this.#format = format;
    this.#instructions = instructions;
    this.#link = link;
    this.#parentId = link === 'conversation-id' ? id : undefined;
  }

  async say(text: string, tools: Ask['tools'], more: Partial<Ask> = {}) {
    const { sim, reports } = this.rig;
    const format = this.#format;
    const history: Message[] = [...this.history, { role: 'user', text }];
    const parent = this.#parentId === undefined ? undefined : { link: this.#link, id: this.#parentId };
    const body = format.build({ instructions: this.#instructions, history, tools, parent, ...more });
    const [requestsBefore, reportsBefore] = [sim.requests.length, reports.length];
    const isProxied = this.target.origin !== sim.url;
    const answer = await format.send({ ...this.target, base: isProxied ? format.base : undefined }, body);
    // A request is reported just after its reply ends.
    if (isProxied) for (let ticks = 0; reports.length === reportsBefore && ticks < 5000; ticks++) await setTimeout(1);

    if (answer.ok) {
      const { calls } = answer;
      const results = calls.map((call): Message => ({ role: 'tool', call, text: 'Done.' }));
      const said: Message = { role: 'assistant', text: answer.text, calls };
      this.history = this.#link === 'history' ? [...history, said, ...results] : results;
      if (this.#link === 'reply-id') this.#parentId = answer.id;
    }
    const attempts = sim.requests
      .slice(requestsBefore)
      .map((request) => ({ ...request, text: request.raw.toString(), ...format.view(request.raw.toString()) }));
    const asked = format.view(body);
    const lent = [...attempts[0]!.seen.keys()].filter((name) => !asked.seen.has(name));
    return { body, asked, attempts, sent: attempts[0]!, lent, answer, report: reports[reportsBefore]! };
  }
}
