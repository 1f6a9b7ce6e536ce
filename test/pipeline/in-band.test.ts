import t from 'tap';
import { MemoryStore } from '../../src/store/memory.ts';
import { startConfigured } from '../support/configured.ts';
import { Conversation } from '../support/formats/conversation.ts';
import { failingStore } from '../support/formats/failing-store.ts';
import { chat, MODEL, responses } from '../support/formats/openai.ts';
import { FEWER, LAST, setup, TOOLS, words } from './setup.ts';

const first = (count: number) => TOOLS.slice(0, count);
const itemsOf = (turn, type: string) =>
  turn.sent.body.input.flatMap((item, index) => (item.type === type ? [{ index, ...item }] : []));

t.test('a discovered tool is an item in the history, put back in its place on every later turn', async (t) => {
  const { talk } = await setup(t);
  const app = talk();
  let before = await app.say(words(), first(7));
  const places: number[] = [];
  for (const count of [8, 8, 9, 10, 10]) {
    const turn = await app.say(words(`call:${TOOLS[count - 1]!.name}`), first(count), { stream: count === 9 });
    t.match(turn.report, { plan: 'in-band', outcome: 'hit', lentTools: 0 });
    t.ok(turn.sent.usage!.cached >= before.sent.usage!.input - 3, 'the whole previous turn is read');
    t.equal(turn.sent.head, before.sent.head);
    t.same(turn.sent.offered.toSorted(), turn.asked.callable);
    t.equal(turn.answer.calls[0]!.name, TOOLS[count - 1]!.name);
    for (const echo of turn.answer.echoes) t.same(echo.callable, turn.asked.callable);
    const now = itemsOf(turn, 'additional_tools').map(({ index }) => index);
    t.same(now.slice(0, places.length), places);
    places.splice(0, Infinity, ...now);
    before = turn;
  }
  t.equal(places.length, 3);
});

t.test('what an added tool cannot take part in goes out with no additions', async (t) => {
  const { talk } = await setup(t);
  const after = async (tools, more = {}) => {
    const app = talk();
    await app.say(words(), FEWER);
    await app.say(words(), TOOLS);
    return app.say(words(), tools, more);
  };
  for (const turn of [
    await after(TOOLS.slice(1)),
    await after(TOOLS, { choice: { force: LAST.name } }),
    await after([...FEWER, { ...LAST, description: 'Edited.' }]),
    await after(TOOLS, { extra: { truncation: 'auto' } }),
  ]) {
    t.same(itemsOf(turn, 'additional_tools'), []);
    t.same(turn.sent.callable, turn.asked.callable);
    t.same(
      turn.attempts.map(({ status }) => status),
      [200],
    );
    t.not(turn.report.miss?.cause, 'provider');
  }
});

t.test('nothing goes in-band on Chat, or where the provider holds the history', async (t) => {
  const { drop } = await setup(t);
  t.equal((await drop({ link: 'reply-id' }, FEWER, TOOLS)).report.plan, 'untouched');
  t.equal((await (await setup(t, {}, chat)).drop({}, FEWER, TOOLS)).report.plan, 'untouched');
});

t.test('a tool that went into a stored history is masked once the app drops it, and its calls withheld', async (t) => {
  const { talk, sim } = await setup(t);
  const app = talk();
  await app.say(words(), FEWER);
  const { answer } = await app.say(words(), TOOLS);
  app.history = [];
  const parent = { link: 'reply-id', id: answer.id! } as const;
  t.notOk((await app.say(words(), FEWER, { parent })).sent.offered.includes(LAST.name));
  app.history = [];
  sim.settings.masks = 'ignore';
  const turn = await app.say(words(`call:${LAST.name}`), FEWER, { parent });
  t.equal(turn.sent.answer!.calls![0]!.name, LAST.name);
  t.same(turn.answer.calls, []);
  t.match(turn.answer.raw, 'toolpin_mask_ignored');
});

t.test('a stored response shows the added tool among the others', async (t) => {
  const { drop, proxy } = await setup(t);
  const { answer, report } = await drop({}, FEWER, TOOLS);
  t.equal(report.plan, 'in-band');
  const reply = await fetch(`${proxy.url}/v1/responses/${answer.id}`, { headers: { authorization: 'Bearer sk-test' } });
  t.same(
    ((await reply.json()) as any).tools.map(({ name }) => name),
    TOOLS.map(({ name }) => name),
  );
});

t.test("a refused addition falls back to the app's request, and nothing of it stays", async (t) => {
  const { drop, store } = await setup(t, { simulator: { inBand: 'refuse' } });
  const refused = await drop({}, FEWER, TOOLS);
  t.same(
    refused.attempts.map(({ status }) => status),
    [400, 200],
  );
  t.equal(refused.attempts[1]!.text, refused.body);
  t.same(await store.list((await store.spaces('scope/'))[0]!, 'p'), []);
  t.equal((await drop({}, FEWER, TOOLS)).attempts.length, 1);
  t.equal((await drop()).report.plan, 'masked', 'masks are not suspended with it');
});

t.test('a change that could not be recorded is said again', async (t) => {
  let fault = 'up';
  const { talk } = await setup(t, { store: failingStore(new MemoryStore(Date.now), () => fault) });
  const app = talk();
  await app.say(words(), FEWER);
  fault = 'full';
  await app.say(words(), TOOLS);
  fault = 'up';
  const { sent, report } = await app.say(words(), TOOLS);
  t.same([report.plan, sent.offered.toSorted()], ['in-band', TOOLS.map(({ name }) => name).toSorted()]);
});

t.test('a leading additional_tools item is the tool list', async (t) => {
  const { proxy, sim, reports } = await setup(t);
  const input: object[] = [{ role: 'developer', content: 'You fix bugs.' }];
  for (const tools of [FEWER, FEWER.toReversed(), TOOLS.toReversed()]) {
    input.push({ role: 'user', content: words() });
    const list = {
      type: 'additional_tools',
      role: 'developer',
      tools: tools.map((tool) => ({ type: 'function', ...tool })),
    };
    const body = JSON.stringify({ model: MODEL, input: [list, ...input], store: false });
    const { text } = await responses.send({ origin: proxy.url, key: 'sk-test' }, body);
    input.push({ role: 'assistant', content: text });
    t.same(sim.requests.at(-1)!.offered.toSorted(), tools.map(({ name }) => name).toSorted());
    t.notOk((sim.requests.at(-1)!.body as any).tools);
  }
  t.match(reports, [{ plan: 'untouched' }, { plan: 'reordered', outcome: 'hit' }, { plan: 'in-band', outcome: 'hit' }]);
});

t.test('deferred tools and tool search get one order, and nothing else', async (t) => {
  const { talk } = await setup(t, { env: { TOOLPIN_MODE: 'always', TOOLPIN_TENANT: 'acme' } });
  const app = talk();
  const deferring = (tools) => ({
    extra: {
      tools: [
        { type: 'tool_search' },
        ...tools.map((tool) => ({ type: 'function', ...tool, defer_loading: tool === TOOLS[0] || undefined })),
      ],
    },
  });
  await app.say(words(), [], deferring(TOOLS));
  t.match((await app.say(words(), [], deferring(TOOLS.toReversed()))).report, { plan: 'reordered', outcome: 'hit' });
  const fewer = await app.say(words(), [], deferring(FEWER));
  t.equal(fewer.sent.text, fewer.body);
  t.equal(fewer.report.reason, 'unmaskable-tool');
});

t.test('with configuration_update turned on, removals and edits go in-band too', async (t) => {
  const stack = await startConfigured(t, 'upstreams:\n  openai:\n    capabilities:\n      in_band: full\n');
  const app = new Conversation(stack, responses);
  const extra = { model: 'gpt-6-sol', store: false };
  const edited = [...TOOLS.slice(1, -1), { ...LAST, description: 'Edited.' }];
  await app.say(words(), FEWER, { extra });
  for (const tools of [TOOLS, TOOLS.slice(2), edited, TOOLS]) {
    const turn = await app.say(words(), tools, { extra });
    t.match(turn.report, { plan: 'in-band', outcome: 'hit' });
    t.same(turn.sent.offered.toSorted(), tools.map(({ name }) => name).toSorted());
    t.ok(itemsOf(turn, 'configuration_update').length > 0);
  }

  const stored = new Conversation(stack, responses);
  const plans: string[] = [];
  for (const tools of [FEWER, TOOLS, TOOLS.slice(2)])
    plans.push((await stored.say(words(), tools, { extra: { ...extra, store: true } })).report.plan);
  t.match(plans, [/./, 'in-band', /^(?!in-band)/], 'a response that the app may go on from by id gets only additions');
});
