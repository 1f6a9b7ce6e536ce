import { ChatOpenAI, ChatOpenAICompletions } from '@langchain/openai';
import { createAgent, createMiddleware, tool } from 'langchain';
import t from 'tap';
import { API_KEY, INSTRUCTIONS, MODEL, startApp, TASK, testClient, TOOLS } from './suite.ts';

// Traces would go to LangSmith's host.
for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];

function agentLoop(Model) {
  return async (app) => {
    const changeTools = createMiddleware({
      name: 'ChangeTools',
      wrapModelCall(request, handler) {
        const tools = app.toolNames.map((name) => request.tools.find((candidate) => candidate.name === name));
        return handler({ ...request, tools });
      },
    });
    const agent = createAgent({
      model: new Model({ model: MODEL, apiKey: API_KEY, configuration: { baseURL: app.baseURL } }),
      systemPrompt: INSTRUCTIONS,
      tools: TOOLS.map(({ name, description, parameters: schema }) =>
        tool(() => app.execute(name), { name, description, schema }),
      ),
      middleware: [changeTools],
    });

    const input = { messages: [{ role: 'user', content: TASK }] };
    let state;
    if (app.stream) {
      for await (const [mode, chunk] of await agent.stream(input, { streamMode: ['messages', 'values'] })) {
        if (mode === 'values') state = chunk;
        else for (const { name, id } of chunk[0].tool_call_chunks ?? []) app.seeCall(name, id);
      }
    } else state = await agent.invoke(input);
    for (const { name, id } of state.messages.flatMap((message) => message.tool_calls ?? [])) app.seeCall(name, id);
    return state.messages.at(-1).text;
  };
}

testClient('LangChain', 'chat', agentLoop(ChatOpenAICompletions));
// For this model, ChatOpenAI picks Responses by itself.
testClient('LangChain', 'responses', agentLoop(ChatOpenAI));

t.test('which variable sets the base URL', async (t) => {
  const { proxy, sim, reports } = await startApp(t, { stream: false });
  t.intercept(process, 'env', {
    value: { ...process.env, OPENAI_BASE_URL: `${proxy.url}/v1`, OPENAI_API_BASE: `${sim.url}/v1` },
  });
  await new ChatOpenAI({ model: MODEL, apiKey: API_KEY }).invoke(TASK);
  t.equal(sim.requests.length, 1);
  t.equal(reports.length, 0, 'a leftover OPENAI_API_BASE takes the traffic past toolpin');
  delete process.env.OPENAI_API_BASE;
  await new ChatOpenAI({ model: MODEL, apiKey: API_KEY }).invoke(TASK);
  t.equal(reports.length, 1, 'without it, OPENAI_BASE_URL is used');
});
