// On models that bind reasoning to the prefix, what works direct works through toolpin, whatever becomes of its state.
import t from 'tap';
import { DAY, HOUR } from '../../src/base/clock.ts';
import { RESPONSES, user } from '../pipeline/raw.ts';
import { FEWER, LAST, TOOLS } from '../pipeline/setup.ts';
import { start } from './app.ts';

const THINKS = { thinking: { type: 'adaptive' } };
const REASONS = {
  model: 'gpt-6.2-sol',
  reasoning: { effort: 'low' },
  store: false,
  include: ['reasoning.encrypted_content'],
};
const withoutThinking = (messages) => {
  for (const each of messages)
    if (each.role === 'assistant') each.content = each.content.filter(({ type }) => type !== 'thinking');
};

t.test('an app that drops its thinking only when its tools change keeps its own list', async (t) => {
  const { claude, wipe } = await start(t);
  const { say, messages } = claude(THINKS);
  const turns = [await say(TOOLS), await say(TOOLS)];
  withoutThinking(messages);
  turns.push(await say(FEWER), await say(FEWER));
  await wipe();
  turns.push(await say(FEWER));
  for (const { report, got } of turns) {
    t.match(report, { plan: 'untouched', fallback: undefined });
    t.equal(got.reasoning.dropped, 0);
  }
});

/** A conversation whose change of tools would be refused direct, so that it is on a layout of toolpin's. */
async function departed(t) {
  const stack = await start(t);
  const app = stack.claude(THINKS);
  await app.say(TOOLS);
  t.equal((await app.say(FEWER)).report.plan, 'in-band');
  return { ...stack, ...app };
}

t.test('it keeps its thinking after a long pause, and after a turn on another model', async (t) => {
  const { say, clock } = await departed(t);
  clock.advance(10 * DAY);
  t.same((await say(FEWER)).got.reasoning, { kept: 2, dropped: 0 });
  await say(FEWER, { model: 'claude-sonnet-4-6', thinking: undefined });
  t.match(await say(FEWER), { report: { plan: 'in-band', fallback: undefined }, got: { reasoning: { dropped: 0 } } });
});

for (const loss of ['wiped', 'down']) {
  t.test(`with the store ${loss} it goes on, and the reasoning that was dropped is counted`, async (t) => {
    const { say, wipe, store } = await departed(t);
    if (loss === 'wiped') await wipe();
    else store.fault = 'down';
    const { report, got } = await say(FEWER);
    t.match(report, { status: 200, fallback: 'dropped-reasoning' });
    t.ok(report.droppedReasoning > 0);
    t.same(
      got.offered,
      FEWER.map(({ name }) => name),
    );
    t.equal((await say(FEWER)).report.status, 200);
  });
}

t.test('an app that asks for the error gets it', async (t) => {
  const { claude, app, wipe } = await start(t);
  const thinking = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'error' } };
  const { say } = claude({ thinking }, app('/t/acme', { 'anthropic-beta': 'thinking-binding-controls-2026-08-01' }));
  await say(TOOLS);
  await say(FEWER);
  await wipe();
  await t.rejects(say(FEWER), /bound to a different conversation/);
});

t.test('a model that keeps calling a removed tool does not get the conversation refused', async (t) => {
  const { say, sim } = await departed(t);
  sim.settings.inBand = 'ignore';
  const { content, report } = await say(FEWER, {}, `call:${LAST.name}`);
  t.equal(report.status, 200);
  t.notOk(content.some(({ name }) => name === LAST.name));
});

t.test('a description that changes on every turn stays within the cap', async (t) => {
  const { say } = (await start(t)).claude(THINKS);
  const extra: number[] = [];
  for (let turn = 0; turn < 25; turn++) {
    const description = `${turn} ${'Say what time it is. '.repeat(200)}`;
    const { got } = await say([...FEWER, { ...LAST, description }]);
    extra.push(got.raw.toString().split('Say what time').length - 1);
  }
  t.ok(Math.max(...extra) > 400, 'superseded definitions did pile up');
  t.ok((Math.max(...extra) - 200) * 6 <= 10_000);
});

t.test('lending stops on a bound model whose cache is always cold', async (t) => {
  const { claude, clock } = await start(t);
  const { say } = claude(THINKS);
  const reports: any[] = [];
  for (let turn = 0; turn < 20; turn++) {
    reports.push((await say(turn === 0 ? TOOLS : TOOLS.slice(0, 1))).report);
    clock.advance(2 * HOUR);
  }
  t.ok(reports[1].lentTools > 0);
  t.equal(reports.at(-1).lentTools, 0);
});

t.test('gpt-6.2 starts on the app’s list, and stays on the list that its reasoning was made under', async (t) => {
  const { gpt, app, store } = await start(t, { env: { TOOLPIN_MODE: 'always' } });
  const post = app('/t/acme');
  await gpt(REASONS, post).say(TOOLS);
  t.equal((await gpt(REASONS, post).say(FEWER)).report.plan, 'untouched');

  const { say } = gpt(REASONS, post);
  await say(TOOLS);
  for (const more of [{}, { background: true, store: true }, {}]) {
    t.match(await say(FEWER, more), { report: { plan: 'masked' }, got: { reasoning: { dropped: 0 } } });
  }
  store.fault = 'down';
  const { report, got } = await say(FEWER);
  t.match(report, { status: 200, droppedReasoning: got.reasoning.dropped, miss: undefined });
  t.ok(got.reasoning.dropped > 0);
});

t.test('gpt-6.2 keeps its reasoning when a new tool is forced, however long the agent has run', async (t) => {
  const { gpt } = await start(t);
  const force = { tool_choice: { type: 'function', name: LAST.name } };
  for (let conversation = 0; conversation < 9; conversation++) {
    const { say, input } = gpt(REASONS);
    await say(FEWER);
    await say(TOOLS);
    const made = input.filter(({ type }) => type === 'reasoning').length;
    t.same((await say(TOOLS, force)).got.reasoning, { kept: made - 1, dropped: 1 });
  }
});

t.test('gpt-6.2 keeps a lent list where all that the conversation ever declared would pass the cap', async (t) => {
  const { gpt, app, reloadWith } = await start(t);
  reloadWith({ maxLentTokens: 1000 });
  const { say } = gpt(REASONS, app());
  for (const tools of [TOOLS.slice(4, 7), TOOLS.slice(0, 4), TOOLS.slice(0, 4).toReversed()]) await say(tools);
  const [first, second] = [await say([]), await say([])];
  t.ok(first.report.lentTools > 0);
  t.match(second, {
    report: { lentTools: first.report.lentTools },
    got: { reasoning: { dropped: first.got.reasoning.dropped } },
  });
});

t.test('gpt-6.2 stays on its list in observe mode, also after a turn on which the app sent that list', async (t) => {
  const { gpt, reloadWith } = await start(t);
  const { say } = gpt(REASONS);
  for (const tools of [TOOLS, TOOLS.toReversed(), TOOLS]) await say(tools);
  reloadWith({ mode: 'observe' });
  t.same((await say(TOOLS.toReversed())).got.reasoning, { kept: 3, dropped: 0 });
});

t.test('a background reply that calls a lent tool counts as withheld, so asking again ends well', async (t) => {
  const { gpt, sim, proxy } = await start(t);
  const { say, post, body, input } = gpt(REASONS);
  await say(TOOLS);
  await say(FEWER);
  input.push(user('Go on.'));
  sim.settings.model = () => ({ calls: [{ name: LAST.name }] });
  const seen: unknown[] = [];
  for (let attempt = 0; attempt < 3; attempt++) {
    const { id, report } = await post(RESPONSES, body(FEWER, { background: true, store: true }));
    const poll = () => fetch(`${proxy.url}/t/acme${RESPONSES}/${id}`, { headers: { authorization: 'Bearer key-0' } });
    seen.push([report.plan, (await poll()).status, (await poll()).status]);
  }
  t.same(seen, [
    ['masked', 422, 422],
    ['masked', 422, 422],
    ['untouched', 200, 200],
  ]);
});

t.test('a change stays in its place when the app respells an earlier message', async (t) => {
  const { say, messages } = (await start(t)).claude(THINKS);
  await say(TOOLS);
  await say(TOOLS);
  await say(FEWER);
  messages[1].content.at(-1).text += ' ';
  t.match(await say(FEWER), { report: { plan: 'in-band', fallback: undefined }, got: { reasoning: { kept: 3 } } });
});
