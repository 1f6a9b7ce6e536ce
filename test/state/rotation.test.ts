import t from 'tap';
import { DAY, MINUTE } from '../../src/base/clock.ts';
import { toolLibrary } from '../../src/simulator/library.ts';
import { passTime } from '../support/clock.ts';
import { startConfigured } from '../support/configured.ts';
import { anthropic } from '../support/formats/anthropic.ts';
import { invoke } from '../support/formats/bedrock.ts';
import { Conversation } from '../support/formats/conversation.ts';
import { storedInteractions } from '../support/formats/interactions.ts';
import { claudeOnVertex } from '../support/formats/vertex.ts';
import { startSimulator } from '../../src/simulator/index.ts';
import { until } from '../support/process.ts';
import { startUpstream } from '../support/upstream.ts';

const LIBRARY = toolLibrary({ count: 14, tokensEach: 300 });
const [TOOLS, FEWER] = [LIBRARY.slice(0, 12), LIBRARY.slice(2, 12)];
const IDENTITY = { 'x-toolpin-identity-token': 'the-token-of-the-gateway', 'x-user': 'billing' };
const CALLING = () => ({ calls: [{ name: TOOLS[5]!.name }] });
const TALKING = () => ({ text: 'That is all there is to say about the books of March, I believe.' });

let now = Date.now;
const sim = await startSimulator({ now: () => now() });
t.teardown(() => sim.close());
const scripted = await startUpstream();
t.teardown(() => scripted.close());
const settings = {
  upstreams: {
    scripted: { provider: 'vertex', url: scripted.url },
    masking: { provider: 'vertex', url: scripted.url, capabilities: { masks: true } },
  },
  mode: 'always',
  long_ttl: false,
  identity: { header: 'x-user', token_env: 'GATEWAY_TOKEN' },
  tenants: {
    warm: { keep_warm: true },
    capped: { keep_warm: true, keep_warm_dollars_per_day: 0.05 },
    stable: { stabilize_instructions: true },
  },
};
const env = { GATEWAY_TOKEN: IDENTITY['x-toolpin-identity-token'], TOOLPIN_BEDROCK_URL: sim.url };
const stack = await startConfigured(t, JSON.stringify(settings), {
  upstreamUrl: `${sim.url}/v1`,
  provider: 'vertex',
  env,
});
const { clock, proxy } = stack;
now = clock.now;
t.beforeEach(() => {
  clock.advance(40 * DAY);
  sim.settings.model = CALLING;
  sim.requests.length = 0;
});

const talk = (options = {}, format = claudeOnVertex) =>
  new Conversation({ ...stack, sim }, format, { key: 'first', ...options });

function withKey(conversation: Conversation, key: string) {
  conversation.target.key = key;
  return conversation;
}

await t.test('a conversation goes on from its latest turn, as tokens come, go and return', async (t) => {
  const conversation = talk();
  await conversation.say('Open.', TOOLS);
  for (const [index, key] of ['second', 'first', 'third', 'second'].entries()) {
    const { report, lent } = await withKey(conversation, key).say('Go on.', FEWER);
    t.match([report.turn, report.outcome, lent.length], [index + 2, 'hit', 2], key);
  }
});

await t.test('also where its latest replies have no id, and an earlier one has', async (t) => {
  const conversation = talk();
  await conversation.say('Open.', TOOLS);
  sim.settings.model = TALKING;
  await conversation.say('Go on.', FEWER);
  t.match((await withKey(conversation, 'second').say('Go on.', FEWER)).report, { turn: 3, outcome: 'hit' });
});

await t.test('the same project and the same words prove nothing', async (t) => {
  for (const tenant of [undefined, 'acme']) {
    sim.settings.model = TALKING;
    const conversation = talk({ tenant });
    await conversation.say('Open.', TOOLS);
    t.same((await withKey(conversation, 'stranger').say('Go on.', FEWER)).lent, []);
    t.same((await talk({ tenant, key: 'another' }).say('Open.', FEWER)).lent, []);
  }
});

await t.test("proof opens its own conversation, and nothing else of the earlier token's", async (t) => {
  const [proven, other] = [talk({ tenant: 'acme' }), talk({ tenant: 'acme' })];
  await proven.say('Open.', TOOLS);
  sim.settings.model = TALKING;
  await other.say('Private.', LIBRARY);
  // The other conversation's reply is quoted after the proof.
  proven.history.push(...other.history);
  t.same(
    (await withKey(proven, 'second').say('Go on.', FEWER)).lent.toSorted(),
    TOOLS.slice(0, 2)
      .map(({ name }) => name)
      .toSorted(),
  );
  const { lent } = await talk({ tenant: 'acme', key: 'second' }).say('New.', FEWER);
  t.notOk(lent.includes(LIBRARY[13]!.name));
});

await t.test("a signature of one's own, put into another conversation's history, does not open that", async (t) => {
  sim.settings.model = () => ({ reasoning: true, ...TALKING() });
  const { reasoning } = (await talk().say('Open.', TOOLS)).answer;
  sim.settings.model = TALKING;
  const other = talk();
  await other.say('Private.', LIBRARY);
  Object.assign(other.history.at(-1)!, { reasoning });
  t.same([reasoning.length, (await withKey(other, 'second').say('Go on.', FEWER)).lent], [1, []]);
});

await t.test('proof crosses no tenant, and no key of another host', async (t) => {
  const conversation = talk({ tenant: 'acme' });
  await conversation.say('Open.', TOOLS);
  conversation.target.tenant = 'other';
  t.same((await withKey(conversation, 'second').say('Go on.', FEWER)).lent, []);
  for (const [format, prefix, lent] of [
    [anthropic, 'sk-', 0],
    [invoke, 'ABSK', 0],
    [invoke, 'bedrock-api-key-', 0],
  ] as const) {
    const keyed = talk({ key: `${prefix}1` }, format);
    await keyed.say('Open.', TOOLS);
    t.equal((await withKey(keyed, `${prefix}2`).say('Go on.', FEWER)).lent.length, lent, prefix);
  }
});

/** The body that reached the scripted upstream, which answers `reply`, and what the app was shown. */
async function scriptedCall(token: string, path: string, body: string | undefined, reply: object) {
  const [before, headers] = [stack.reports.length, { authorization: `Bearer ${token}` }];
  scripted.next((response) =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply)),
  );
  const url = proxy.url + path;
  const shown: any = await (await fetch(url, { method: body ? 'POST' : 'GET', headers, body })).json();
  await until(() => stack.reports.length > before);
  return { sent: scripted.received.at(-1)!.body.toString(), shown, report: stack.reports.at(-1)! };
}

await t.test('proof crosses no project, not even by way of a request that names the right one', async (t) => {
  const call = { id: 'toolu_vrtx_01Zc8Lp2Xw6Nd3Hq9Rv4Ks', name: TOOLS[5]!.name, arguments: '{}' };
  const content = [{ type: 'tool_use', id: call.id, name: call.name, input: {} }];
  const usage = { input_tokens: 4000, output_tokens: 9 };
  async function lends(token: string, project: string, tools: typeof TOOLS, history: any[], reply: object) {
    const body = claudeOnVertex.build({ instructions: 'Help.', history, tools });
    const path = claudeOnVertex.wire.path('claude-opus-5').replace('/projects/shop/locations/global', project);
    return (await scriptedCall(token, `/scripted${path}`, body, reply)).sent.includes(LIBRARY[13]!.name);
  }
  const [shop, other] = ['shop', 'other'].map((name) => `/projects/${name}/locations/global`) as [string, string];
  const opening = [{ role: 'user', text: 'Open.' }];
  const copied = [...opening, { role: 'assistant', text: '', calls: [call] }, { role: 'tool', call, text: 'Done.' }];
  await lends('mine', shop, LIBRARY, opening, { type: 'message', content, usage });
  const done = { type: 'message', content: [{ type: 'text', text: TALKING().text }], usage };
  t.notOk(await lends('theirs', other, FEWER, copied, done));
  t.notOk(await lends('theirs', '', FEWER, copied, done));
  t.ok(await lends('my-next', shop, FEWER, copied, done));
  const later = [...copied, { role: 'assistant', text: TALKING().text, calls: [] }, { role: 'user', text: 'More.' }];
  t.notOk(await lends('my-next', other, FEWER, later, done));
});

await t.test('an id that two tokens were given, as by a gateway that caches replies, proves nothing', async (t) => {
  const call = { id: 'toolu_vrtx_01Ab3Kq7Zr9Tb4Wm1YdX5c', name: TOOLS[5]!.name, arguments: '{}' };
  const content = [{ type: 'tool_use', id: call.id, name: call.name, input: {} }];
  const reply = { type: 'message', content, usage: { input_tokens: 4000, output_tokens: 9 } };
  const ask = (token: string, tools: typeof TOOLS, history: any[]) => {
    const body = claudeOnVertex.build({ instructions: 'Help.', history, tools });
    return scriptedCall(token, `/scripted${claudeOnVertex.wire.path('claude-opus-5')}`, body, reply);
  };
  const opening = [{ role: 'user', text: 'Open.' }];
  await ask('mine', TOOLS, opening);
  await ask('theirs', LIBRARY, opening);
  const called = [
    { role: 'assistant', text: '', calls: [call] },
    { role: 'tool', call, text: 'Done.' },
  ];
  t.notMatch((await ask('my-next', FEWER, [...opening, ...called])).sent, LIBRARY[13]!.name);
});

await t.test("a stored response's id is proof, unless it could be guessed", async (t) => {
  const path = '/masking/v1beta1/projects/shop/locations/global/interactions';
  const usage = { total_input_tokens: 4000 };
  function ask(token: string, tools: typeof TOOLS, id: string, parent?: string) {
    const history = [{ role: 'user', text: `Answer as ${id}.` } as const];
    const from = parent === undefined ? undefined : ({ link: 'reply-id', id: parent } as const);
    const body = storedInteractions.build({ instructions: 'Help.', history, tools, parent: from });
    return scriptedCall(token, path, body, { id, status: 'completed', usage });
  }
  const [first, second] = ['v1_ChdX5c0l4YWZ3Kq7Zr9Tb4Wm', 'v1_ChdY6d1m5ZXa4Lr8As0Uc5Xn'];
  await ask('first', TOOLS, first);
  const { report, sent } = await ask('second', FEWER, second, first);
  t.match(report, { turn: 2, plan: 'masked' });
  const { shown } = await scriptedCall('third', `${path}/${second}`, undefined, { ...JSON.parse(sent), id: second });
  t.equal(shown.tools.length, FEWER.length, 'a later token fetches it without the lent tools');

  await ask('first', TOOLS, 'interaction-1');
  t.match((await ask('stranger', FEWER, 'interaction-2', 'interaction-1')).report, { turn: 1, lentTools: 0 });
});

await t.test('a named caller keeps everything, with no proof', async (t) => {
  sim.settings.model = TALKING;
  await talk({ tenant: 'acme', headers: IDENTITY }).say('Open.', TOOLS);
  t.equal((await talk({ tenant: 'acme', headers: IDENTITY, key: 'second' }).say('New.', FEWER)).lent.length, 2);
});

await t.test('stable instructions keep their head', async (t) => {
  const conversation = talk({ tenant: 'stable' });
  const at = (status: number) => ({
    instructions: `${'Keep the books in order.\n'.repeat(40)}Status: ${status}\nBe brief.`,
  });
  await conversation.say('Open.', TOOLS, at(1));
  for (const status of [2, 3]) {
    t.match((await withKey(conversation, `token-${status}`).say('Go on.', TOOLS, at(status))).report, {
      outcome: 'hit',
    });
  }
});

const pings = () => sim.requests.filter(({ prewarm }) => prewarm);

await t.test('only the newest turn is kept warm, with the newest token', async (t) => {
  const conversation = talk({ tenant: 'warm' });
  await conversation.say('Open.', TOOLS);
  await conversation.say('Go on.', TOOLS);
  await withKey(conversation, 'second').say('Go on.', TOOLS, { stream: true });
  await passTime(clock, [proxy.warmer], 5 * MINUTE);
  t.match(pings(), [{ status: 200, path: /:rawPredict$/, headers: { authorization: 'Bearer second' } }]);
  t.equal(pings().length, 1);
});

for (const [format, prefix] of [
  [claudeOnVertex, 'token-'],
  [invoke, 'bedrock-api-key-'],
] as const) {
  await t.test(`new tokens bring no new daily cap: ${prefix}`, async (t) => {
    clock.advance(DAY - (clock.now() % DAY));
    const counts: number[] = [];
    for (let token = 0; token < 12; token++) {
      await talk({ tenant: 'capped', key: prefix + token }, format).say(`Open ${token}.`, TOOLS);
      await passTime(clock, [proxy.warmer], 20 * MINUTE);
      counts.push(pings().length);
    }
    t.ok(counts[0]! > 0);
    t.equal(counts.at(-1), counts.at(-2), counts.join());
  });
}
