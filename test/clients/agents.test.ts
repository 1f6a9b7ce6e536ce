import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } from '@openai/agents';
import { API_KEY, INSTRUCTIONS, MODEL, TASK, testClient, TOOLS } from './suite.ts';

// Traces would go to OpenAI's own host, whatever the base URL.
setTracingDisabled(true);

function agentLoop(useResponses) {
  return async (app) => {
    const tools = TOOLS.map((definition) =>
      tool({
        ...definition,
        strict: false,
        isEnabled: () => app.toolNames.includes(definition.name),
        execute: () => app.execute(definition.name),
      }),
    );
    const agent = new Agent({ name: 'Clerk', model: MODEL, instructions: INSTRUCTIONS, tools });
    agent.on('agent_tool_end', () => {
      agent.tools = tools.toSorted((a, b) => app.toolNames.indexOf(a.name) - app.toolNames.indexOf(b.name));
    });
    const modelProvider = new OpenAIProvider({ baseURL: app.baseURL, apiKey: API_KEY, useResponses });
    const result: any = await new Runner({ modelProvider }).run(agent, TASK, { stream: app.stream });

    if (app.stream) {
      for await (const { data } of result) {
        app.seeCall(data?.event?.item?.name, data?.event?.item?.call_id);
        for (const call of data?.event?.choices?.[0]?.delta.tool_calls ?? []) app.seeCall(call.function.name, call.id);
      }
      await result.completed;
    }
    for (const { rawItem } of result.newItems) app.seeCall(rawItem.name, rawItem.callId);
    return result.finalOutput;
  };
}

testClient('Agents SDK', 'responses', agentLoop(true));
testClient('Agents SDK', 'chat', agentLoop(false));
