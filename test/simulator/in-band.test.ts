import t from 'tap';
import { mask, names, setup, tools, user } from './setup.ts';

const extra = { type: 'function', name: 'extra', parameters: { type: 'object' } };
const additional = (list: any[]) => ({ type: 'additional_tools', role: 'developer', tools: list });
const update = (change: any) => ({ type: 'configuration_update', tools: change });
const ref = (name: any) => ({ type: 'function', name });

t.test('changes act from their position and keep the prefix', async (t) => {
  const { usage, respond, sim } = await setup(t);
  const input: any[] = [user('Hi')];
  let before = await usage({ input });
  const steps: [any, string[]][] = [
    [additional([extra]), [...names, 'extra']],
    [update({ remove: [ref(names[0])] }), [...names.slice(1), 'extra']],
    [update({ replace: [{ reference: ref(names[0]) }] }), [names[0]!]],
  ];
  for (const [item, offered] of steps) {
    input.push(item, user('Next'));
    const now = await usage({ input });
    t.same([now.cached, sim.requests.at(-1)!.offered], [before.input - 3, offered]);
    before = now;
  }
  input.push(user('call:extra'));
  t.equal((await respond({ input })).output[0]!.type, 'message');
  sim.settings.inBand = 'ignore';
  t.match((await respond({ input })).output, [{ name: 'extra' }]);
  sim.settings.inBand = 'refuse';
  await t.rejects(respond({ input }), { status: 400, param: 'input[1].type' });
});

t.test('a leading item is a tool list, and a chain keeps it', async (t) => {
  const { respond } = await setup(t);
  const first = await respond({ tools: undefined, input: [additional(tools), user('Hi')] });
  const next = await respond({ tools: undefined, previous_response_id: first.id, input: `call:${names[1]}` });
  t.match(next.output, [{ name: names[1] }]);
  t.ok(next.usage!.input_tokens_details.cached_tokens > 1024);
});

t.test('refusals', async (t) => {
  const { respond } = await setup(t);
  const removal = update({ remove: [ref(names[0])] });
  const cases: [any, string][] = [
    [{ input: [additional([extra])], tool_choice: mask(['extra']) }, 'tool_choice'],
    [{ input: [additional([extra])], tool_choice: ref('extra') }, 'tool_choice'],
    [{ tools: [{ type: 'namespace', name: 'n', tools: [extra] }], tool_choice: mask(['extra']) }, 'tool_choice'],
    [{ input: [removal, removal] }, 'input[1]'],
    [{ input: [update({ remove: [ref('nope')] })] }, 'input[0].tools.remove[0]'],
    [{ input: [update({ replace: [], remove: [] })] }, 'input[0].tools'],
    [{ input: [update({ add: [{ definition: tools[0] }], remove: [ref(names[0])] })] }, 'input[0].tools'],
    [{ input: [removal], truncation: 'auto' }, 'truncation'],
    [{ input: [removal], model: 'gpt-5.4' }, 'input[0].type'],
  ];
  for (const [body, param] of cases) await t.rejects(respond(body), { status: 400, param });
});

t.test('a deferred tool is searched for once', async (t) => {
  const { respond, sim } = await setup(t);
  const deferred = { ...extra, defer_loading: true };
  const body = { tools: [deferred, { type: 'tool_search' }], input: 'call:extra' };
  const first = await respond(body);
  t.match(first.output, [{ type: 'tool_search_call' }, { tools: [deferred] }, { name: 'extra' }]);
  t.match((await respond({ ...body, previous_response_id: first.id })).output, [{ type: 'function_call' }]);
  await respond({ ...body, tools: [deferred, { type: 'tool_search', execution: 'client' }] });
  t.same(sim.requests.at(-1)!.offered, ['tool_search']);
});
