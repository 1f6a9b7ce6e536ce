import t from 'tap';
import { experiment, nextTurn, startConfigured } from '../support/configured.ts';
import { metricSum } from '../support/toolpin.ts';

const { A1, C1, D1 } = experiment();

t.test("each tenant's mode and limits", async (t) => {
  const tenants = {
    observe: '{ mode: observe }',
    order: '{ mode: order }',
    auto: '{ mode: auto }',
    tools: '{ max_lent_tools: 0 }',
    tokens: '{ max_lent_tokens: 10 }',
    always: '{ mode: always, max_lent_tools: 0 }',
    never: '{ mode: always, never_lend: "*_products" }',
  };
  const lines = Object.entries(tenants).map(([name, policy]) => `  ${name}: ${policy}`);
  const { post } = await startConfigured(t, `tenants:\n${lines.join('\n')}`);
  const results = {};
  for (const tenant of Object.keys(tenants)) {
    const send = (body) => post(`/t/${tenant}/v1`, body, { authorization: `Bearer ${tenant}` });
    await send(A1);
    const [reordered, removed] = [await send(D1), await send(C1)];
    results[tenant] = [reordered.plan, reordered.cached > 0, removed.plan, removed.cached > 0];
    t.equal(removed.got.offered.length, 19);
    if (tenant === 'observe') t.equal(reordered.got.raw.toString(), JSON.stringify(D1));
  }
  const ordered = ['reordered', true, 'untouched', false];
  const masked = ['reordered', true, 'masked', true];
  t.same(results, {
    observe: ['untouched', false, 'untouched', false],
    order: ordered,
    auto: masked,
    tools: ordered,
    tokens: ordered,
    always: masked,
    never: ordered,
  });
});

/** Conversations that each lose another pair of tools on their second turn. */
async function converse({ post }, tenant, count) {
  const turns: any[] = [];
  for (let i = 0; i < count; i++) {
    const send = (body) => post(`/t/${tenant}/v1`, body, { authorization: `Bearer ${tenant}` });
    const opening = { ...A1, input: [{ role: 'user', content: `Question ${i}. ${'More words. '.repeat(200)}` }] };
    const first = await send(opening);
    turns.push([first, await send(nextTurn(opening, first.json, A1.tools.toSpliced(i % 19, 1)))]);
  }
  return turns;
}

t.test('observe predicts what auto saves', async (t) => {
  const stack = await startConfigured(t, 'tenants:\n  watched: { mode: observe }');
  await converse(stack, 'watched', 10);
  await converse(stack, 'live', 10);
  const scrape = await stack.metrics();
  const dollars = (name, tenant) => metricSum(scrape, `toolpin_${name}input_dollars_total`, { tenant })!;
  t.ok(dollars('', 'live') < 0.7 * dollars('', 'watched'));
  t.ok(Math.abs(dollars('auto_', 'watched') - dollars('', 'live')) < 0.1 * dollars('', 'watched'));
});

t.test('a holdout takes whole conversations, and measures the saving', async (t) => {
  const stack = await startConfigured(
    t,
    'holdout_percent: 30\ntenants:\n  all: { holdout_percent: 100 }\n  none: { holdout_percent: 0 }',
  );
  const turns = await converse(stack, 'some', 80);
  const held = turns.filter(([first]) => first.reason === 'holdout');
  t.ok(held.length >= 10 && held.length <= 40, `${held.length} of 80`);
  t.same(
    turns.map(([, second]) => second.plan),
    turns.map(([first]) => (first.reason === 'holdout' ? 'untouched' : 'masked')),
  );
  t.ok((await converse(stack, 'all', 3)).flat().every(({ reason }) => reason === 'holdout'));
  t.ok((await converse(stack, 'none', 3)).flat().every(({ reason }) => reason !== 'holdout'));

  const scrape = await stack.metrics();
  const sum = (name, arm) => metricSum(scrape, `toolpin_arm_${name}_total`, { tenant: 'some', arm })!;
  t.same([sum('requests', 'holdout'), sum('requests', 'treated')], [2 * held.length, 160 - 2 * held.length]);
  t.equal(
    sum('input_tokens', 'holdout'),
    held.flat().reduce((total, { got }) => total + got.usage.input, 0),
  );
  t.equal(
    sum('cached_tokens', 'holdout'),
    held.flat().reduce((total, { cached }) => total + cached, 0),
  );
  const mean = (arm) => sum('input_dollars', arm) / sum('requests', arm);
  const measured = 1 - mean('treated') / mean('holdout');
  const estimated = 1 - sum('input_dollars', 'treated') / sum('direct_input_dollars', 'treated');
  t.ok(measured > 0.2 && estimated > 0.2, `measured ${measured.toFixed(2)}, estimated ${estimated.toFixed(2)}`);
});
