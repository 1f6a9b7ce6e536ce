// Rewrites that the provider would refuse are never sent, and trouble stays with whoever has it.
import t from 'tap';
import { forClaude, forResponses, MESSAGES, RESPONSES, user } from '../pipeline/raw.ts';
import { ALWAYS, FEWER, LAST, TOOLS } from '../pipeline/setup.ts';
import { toolLibrary } from '../../src/simulator/library.ts';
import { until } from '../support/process.ts';
import { fresh, start } from './app.ts';

const UNBOUND = { model: 'claude-opus-5' };
const noneRefused = (t, { sim }) =>
  t.same(
    sim.requests.filter(({ status }) => status !== 200),
    [],
  );

t.test('a union that would pass the limit on strict tools', async (t) => {
  const stack = await start(t, ALWAYS);
  const parameters = { type: 'object', properties: {}, additionalProperties: false };
  const strict = forClaude(toolLibrary({ count: 30, tokensEach: 100 })).map((tool) => ({
    ...tool,
    input_schema: parameters,
    strict: true,
  }));
  const { say } = stack.claude(UNBOUND);
  await say([], { tools: strict.slice(0, 15) });
  t.match((await say([], { tools: strict.slice(15) })).report, { plan: 'untouched', reason: 'tool-limit' });
  noneRefused(t, stack);
});

t.test('a computer tool whose beta the app no longer sends', async (t) => {
  const stack = await start(t, ALWAYS);
  const post = stack.app();
  let headers: object = { 'anthropic-beta': 'computer-use-2025-11-24' };
  const { say } = stack.claude(UNBOUND, (path, body) => post(path, body, headers));
  const computer = { type: 'computer_20251124', name: 'computer', display_width_px: 1024, display_height_px: 768 };
  await say([], { tools: [...forClaude(), computer] });
  headers = {};
  t.equal((await say(TOOLS)).report.plan, 'untouched');
  noneRefused(t, stack);
});

t.test('a change after a compaction trigger', async (t) => {
  const stack = await start(t, ALWAYS);
  const { say, post, body, input } = stack.gpt();
  await say(FEWER);
  await post(RESPONSES, body(TOOLS, { input: [...input, user(fresh()), { type: 'compaction_trigger' }] }));
  t.equal(stack.last().body.input.at(-1).type, 'compaction_trigger');
  noneRefused(t, stack);
});

t.test('one app’s own mistake suspends nothing for the others', async (t) => {
  const { gpt, app } = await start(t, ALWAYS);
  const post = app();
  const broken = gpt({}, post);
  await broken.say(TOOLS);
  const mistake = { role: 'narrator', content: 'Done.' };
  for (let count = 0; count < 5; count++)
    await t.rejects(post(RESPONSES, broken.body(FEWER, { input: [...broken.input, mistake] })));
  t.equal((await gpt({}, post).say(FEWER)).report.plan, 'masked');
});

t.test('a request to an unpriced model or tier teaches nothing about another', async (t) => {
  const { gpt, app } = await start(t);
  const paid: number[] = [];
  for (const odd of [undefined, { model: 'gpt-5.6-unlisted' }, { service_tier: 'ultrafast' }]) {
    const post = app('/t/acme');
    let total = 0;
    for (let index = 0; index < 24; index++) {
      if (index === 4 && odd) await gpt(odd, post).say(TOOLS);
      const { report } = await gpt({}, post).say(TOOLS.toSpliced(index % TOOLS.length, 1));
      total += report.bill.paid;
    }
    paid.push(total);
  }
  t.ok(Math.max(...paid) < 1.15 * paid[0]!, paid.join());
});

t.test('a bug in the lookup is logged as toolpin’s, and the request goes on', async (t) => {
  const { app, store, logs } = await start(t);
  store.get = () => Promise.reject(new TypeError('a bug'));
  const { report } = await app()(RESPONSES, { model: 'gpt-5.6-luna', tools: forResponses([LAST]), input: 'Hello.' });
  t.match(report, { status: 200, reason: 'internal-error' });
  t.match(logs.join('\n'), /TypeError.*toolpin hit a bug of its own/);
});

t.test("the retry of a stream that lent tools took past the window is the app's own", async (t) => {
  const { proxy, sim, last, reports } = await start(t, ALWAYS);
  async function stream(tools, text) {
    const { length } = reports;
    const body = JSON.stringify({
      model: 'gpt-5.6-luna',
      tools: forResponses(tools),
      instructions: 'You run the back office.',
      input: [user(text)],
      stream: true,
    });
    const headers = { authorization: 'Bearer sk-test', 'content-type': 'application/json' };
    await (await fetch(`${proxy.url}/t/acme/v1/responses`, { method: 'POST', headers, body })).text();
    await until(() => reports.length > length);
    return reports.at(-1);
  }
  await stream(TOOLS, 'One');
  sim.settings.contextWindow = last().usage.input - 100;
  t.match(await stream(TOOLS.slice(0, 3), 'Two'), { plan: 'masked', outcome: 'error' });
  t.match(await stream(TOOLS.slice(0, 3), 'Two'), {
    plan: 'untouched',
    reason: 'context-window',
    usage: { input: Number },
  });
  t.match(await stream(TOOLS.slice(0, -1), 'Three'), { plan: 'masked' }, 'and no other conversation is held back');
});

t.test('no marker is added to a history whose tools keep changing, where toolpin may not repair that', async (t) => {
  const { app } = await start(t, { env: { TOOLPIN_MODE: 'order' } });
  const post = app('/t/acme');
  const messages = [];
  for (let turn = 0; turn < 8; turn++) {
    messages.push(user(fresh() + fresh() + fresh()));
    const tools = forClaude(turn === 0 ? TOOLS : TOOLS.toSpliced(turn, 1));
    const { content, usage } = await post(MESSAGES, { ...UNBOUND, max_tokens: 99, tools, messages });
    messages.push({ role: 'assistant', content });
    t.equal(usage.cache_creation_input_tokens, 0);
  }
});
