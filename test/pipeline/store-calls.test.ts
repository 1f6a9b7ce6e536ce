import t from 'tap';
import { MINUTE } from '../../src/base/clock.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { chat } from '../support/formats/openai.ts';
import { setup, TOOLS, words } from './setup.ts';

/** Notes each read, and the kind of each write that is about a turn: its prompt, its own record or its reply. */
class CountingStore extends MemoryStore {
  calls: string[] = [];

  override get(space: string, keys: readonly string[]) {
    if (keys.some((key) => key.startsWith('P'))) this.calls.push('read');
    return super.get(space, keys);
  }

  override swap(space: string, key: string, expected: string | undefined, value: string, ttlMs: number) {
    if (space.startsWith('scope/') && 'PTR'.includes(key[0]!)) this.calls.push(key[0]!);
    return super.swap(space, key, expected, value, ttlMs);
  }

  take = () => this.calls.splice(0).toSorted();
}

t.test('a turn takes one read, and writes itself and a pointer', async (t) => {
  const store = new CountingStore(Date.now);
  const app = (await setup(t, { store }, chat)).talk();
  await app.say(words(`call:${TOOLS[0]!.name}`), TOOLS);
  store.take();
  await app.say(words(`call:${TOOLS[0]!.name}`), TOOLS);
  t.same(store.take(), ['P', 'R', 'read']);
});

t.test("another reply to a known prompt writes the prompt's record only to renew it", async (t) => {
  const store = new CountingStore(Date.now);
  const { talk, clock } = await setup(t, { store }, chat);
  const question = words(`call:${TOOLS[0]!.name}`);
  await talk().say(question, TOOLS);
  store.take();
  await talk().say(question, TOOLS);
  t.same(store.take(), ['R', 'T', 'read']);
  clock.advance(11 * MINUTE);
  await talk().say(question, TOOLS);
  t.same(store.take(), ['P', 'R', 'T', 'read']);
});
