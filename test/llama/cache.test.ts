import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import OpenAI from 'openai';
import t from 'tap';
import { request as send } from 'undici';
import { seededRandom, toolLibrary } from '../../src/simulator/library.ts';
import { skip, startLlama } from '../support/llama.ts';
import { metricSum, startStack } from '../support/toolpin.ts';

const model = 'gpt-5.6-luna';
const TOOLS = toolLibrary({ count: 8, tokensEach: 70 });
const SHUFFLED = seededRandom(3).shuffle(TOOLS);
const LISTS = [TOOLS, SHUFFLED, SHUFFLED.slice(1)];

const APIS = {
  async chat(client, messages, list, stream, extra) {
    const tools = list.map((tool) => ({ type: 'function', function: tool }));
    const body = { model, messages, tools, temperature: 0, max_tokens: 8, ...extra };
    const { choices, usage } = await (stream
      ? client.chat.completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
      : client.chat.completions.create(body));
    const { prompt_tokens: input, completion_tokens: output, prompt_tokens_details: details } = usage;
    return { text: choices[0].message.content, input, output, cached: details.cached_tokens };
  },
  async responses(client, messages, list, stream, extra) {
    const tools = list.map((tool) => ({ type: 'function', strict: false, ...tool }));
    const items = messages.map((message) => ({ type: 'message', ...message }));
    const body = { model, input: items, tools, temperature: 0, max_output_tokens: 16, stream, ...extra };
    let response: any = await client.responses.create(body);
    if (stream) for await (const event of response) response = event.response ?? response;
    const { input_tokens: input, output_tokens: output, input_tokens_details: details } = response.usage;
    return { text: response.output[0].content[0].text, input, output, cached: details.cached_tokens };
  },
};

/** Returns a function that takes the conversation one turn further. */
function conversation(baseURL, api, stream = false) {
  const client = new OpenAI({ baseURL, apiKey: 'sk-test', maxRetries: 0 });
  const messages = [{ role: 'system', content: 'You look after the back office.' }];
  return async (tools, extra = {}) => {
    messages.push({ role: 'user', content: `Question ${messages.length}?` });
    const turn = await APIS[api](client, messages, tools, stream, extra);
    messages.push({ role: 'assistant', content: turn.text });
    return turn;
  };
}

async function changeTools(ask) {
  const turns = [];
  for (const list of LISTS) turns.push(await ask(list));
  return turns;
}

for (const api of Object.keys(APIS)) {
  t.test(`${api}: sent directly, shuffling and dropping tools loses the cache`, { skip }, async (t) => {
    const ask = conversation((await startLlama(t)).baseURL, api);
    const [, shuffled, dropped] = await changeTools(ask);
    t.ok(shuffled.cached < shuffled.input / 10, `shuffled: ${shuffled.cached} of ${shuffled.input} cached`);
    t.ok(dropped.cached < dropped.input / 10, `dropped: ${dropped.cached} of ${dropped.input} cached`);
    t.ok((await ask(LISTS.at(-1))).cached >= dropped.input, 'with no change the cache is read');
  });

  for (const stream of [false, true]) {
    t.test(`${api}${stream ? ', streamed' : ''}: through toolpin it is read`, { skip }, async (t) => {
      const llama = await startLlama(t);
      const { proxy, reports, metrics } = await startStack(t, { upstreamUrl: llama.baseURL });
      const turns = await changeTools(conversation(`${proxy.url}/t/acme/v1`, api, stream));
      const [first, shuffled, dropped] = turns;
      t.equal(first.cached, 0);
      t.ok(shuffled.cached >= first.input, `shuffled: ${shuffled.cached} of ${shuffled.input} cached`);
      t.ok(dropped.cached >= shuffled.input, `dropped: ${dropped.cached} of ${dropped.input} cached`);

      const scrape = await metrics();
      t.same(
        reports.map(({ plan, outcome }) => `${plan} ${outcome}`),
        ['untouched cold', 'reordered hit', 'masked hit'],
      );
      const total = (kind) => metricSum(scrape, `toolpin_${kind}_tokens_total`, { tenant: 'acme', model });
      for (const kind of ['input', 'cached', 'output']) {
        const reported = turns.reduce((sum, turn) => sum + turn[kind], 0);
        t.equal(total(kind), reported, `/metrics has the ${kind} tokens of the replies`);
      }
      t.same(
        { evaluated: total('input') - total('cached'), generated: total('output') },
        await llama.counters(),
        "/metrics agrees with the server's own counters",
      );
    });
  }
}

t.test('streams that follow each other at once all get through', { skip }, async (t) => {
  const { proxy } = await startStack(t, { upstreamUrl: (await startLlama(t)).baseURL });
  const body = JSON.stringify({ model, input: 'Hello.', max_output_tokens: 2, stream: true });
  let completed = 0;
  for (let i = 0; i < 600; i++) {
    const reply = await send(`${proxy.url}/v1/responses`, {
      method: 'POST',
      headers: { authorization: 'Bearer k' },
      body,
    });
    if ((await reply.body.text()).includes('response.completed')) completed++;
  }
  t.equal(completed, 600);
});

t.test('a collapse reaches the webhook, and so does its end', { skip }, async (t) => {
  const alerts = new EventEmitter();
  const webhook = createServer((request, response) => {
    void json(request).then((alert) => response.end(() => alerts.emit('alert', alert)));
  });
  await once(webhook.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void webhook.close());
  const { proxy, reports } = await startStack(t, {
    upstreamUrl: (await startLlama(t)).baseURL,
    env: { TOOLPIN_ALERT_WEBHOOK: `http://127.0.0.1:${(webhook.address() as AddressInfo).port}/` },
  });
  const ask = conversation(`${proxy.url}/t/acme/v1`, 'chat');
  async function alertAfter(turns, extra = {}) {
    const posted = once(alerts, 'alert', { signal: AbortSignal.timeout(60_000) });
    for (let turn = 0; turn < turns; turn++) await ask(TOOLS, extra);
    return (await posted)[0];
  }

  for (let turn = 0; turn < 3; turn++) await ask(TOOLS);
  // llama.cpp's own switch, which toolpin knows nothing of.
  const fired = await alertAfter(8, { cache_prompt: false });
  t.same(
    reports.slice(3).map(({ usage }) => usage?.cached),
    Array(8).fill(0),
  );
  t.match(fired, { status: 'firing', severity: 'critical', cause: 'provider', tenant: 'acme', model, collapsed: 8 });
  t.match(await alertAfter(8), { status: 'resolved', tenant: 'acme', model });
});
