// An app that keeps its history as the provider gave it, reasoning included.
import { loadConfig } from '../../src/config/load.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { forClaude, forResponses, marked, MESSAGES, prose, RESPONSES, startRaw, user } from '../pipeline/raw.ts';
import { faulty } from '../support/faulty-store.ts';
import { localEnv } from '../support/toolpin.ts';

let said = 0;
export const fresh = (wish = '') => `${prose(200, said++)}${wish}`;

export async function start(t, options: any = {}) {
  const store = faulty(new MemoryStore(() => stack.clock.now()));
  const stack = await startRaw(t, { store, ...options });
  const last = () => stack.sim.requests.at(-1) as any;
  const wipe = async () => Promise.all((await store.spaces('')).map((space) => store.drop(space)));

  function reloadWith(policy) {
    const config = loadConfig({ ...localEnv(`${stack.sim.url}/v1`), ...options.env });
    t.ok(stack.proxy.reload(() => ({ ...config, policy: { ...config.policy, ...policy } })));
  }

  function claude(usual = {}, post = stack.app('/t/acme')) {
    const messages: any[] = [];
    const say = async (tools, more = {}, wish = '') => {
      const body = { model: 'claude-opus-5-6', max_tokens: 99, system: marked(prose(1500)), tools: forClaude(tools) };
      const text = fresh(wish);
      const reply = await post(MESSAGES, { ...body, messages: [...messages, user(marked(text))], ...usual, ...more });
      messages.push(user(text), { role: 'assistant', content: reply.content });
      return { ...reply, got: last() };
    };
    return { messages, say };
  }

  function gpt(usual = {}, post = stack.app('/t/acme')) {
    const input: any[] = [{ role: 'developer', content: prose(1500) }];
    const body = (tools, more = {}) => ({
      model: 'gpt-5.6-luna',
      tools: forResponses(tools),
      input,
      ...usual,
      ...more,
    });
    const say = async (tools, more = {}, wish = '') => {
      input.push(user(fresh(wish)));
      const reply = await post(RESPONSES, body(tools, more));
      input.push(...reply.output);
      return { ...reply, got: last() };
    };
    return { input, body, say, post };
  }
  return { ...stack, store, last, wipe, reloadWith, claude, gpt };
}
