import assert from 'node:assert/strict';
import OpenAI from 'openai';
import { API_KEY, INSTRUCTIONS, MODEL, TASK, testClient } from './suite.ts';

const clientFor = ({ baseURL }) => new OpenAI({ baseURL, apiKey: API_KEY });

async function createResponse(app, body) {
  if (!app.stream) return clientFor(app).responses.create(body);
  const reply: any = await clientFor(app).responses.create({ ...body, stream: true });
  let response;
  for await (const event of reply) {
    app.seeCall(event.item?.name, event.item?.call_id);
    if (event.type === 'response.completed') response = event.response;
  }
  return response;
}

function streamResponse(app, body) {
  return clientFor(app)
    .responses.stream(body)
    .on('response.output_item.added', ({ item }) => app.seeCall(item.name, item.call_id))
    .finalResponse();
}

function responsesLoop(send, { chained = false } = {}) {
  return async (app) => {
    let input = [{ role: 'user', content: TASK }];
    let previous_response_id;
    for (;;) {
      const tools = app.tools.map((tool) => ({ type: 'function', strict: false, ...tool }));
      const response = await send(app, {
        model: MODEL,
        instructions: INSTRUCTIONS,
        input,
        tools,
        previous_response_id,
      });
      assert.deepEqual(response.tools, tools, "the reply shows the app's own tools");
      assert.equal(response.tool_choice, 'auto');
      const calls = response.output.filter(({ type }) => type === 'function_call');
      if (calls.length === 0) return response.output.at(-1).content[0].text;
      const results = calls.map(({ name, call_id }) => {
        app.seeCall(name, call_id);
        return { type: 'function_call_output', call_id, output: app.execute(name) };
      });
      if (chained) previous_response_id = response.id;
      input = chained ? results : [...input, ...response.output, ...results];
    }
  };
}

async function createMessage(app, body) {
  const reply: any = await clientFor(app).chat.completions.create({ ...body, stream: app.stream });
  if (!app.stream) return reply.choices[0].message;
  const message = { role: 'assistant', content: '' };
  // Like many apps, this takes a choice in every chunk for granted, which a usage chunk would break.
  for await (const { choices } of reply) {
    message.content += choices[0].delta.content ?? '';
    for (const { index, id, function: piece } of choices[0].delta.tool_calls ?? []) {
      app.seeCall(piece.name, id);
      message.tool_calls ??= [];
      message.tool_calls[index] ??= { id, type: 'function', function: { name: piece.name, arguments: '' } };
      message.tool_calls[index].function.arguments += piece.arguments ?? '';
    }
  }
  return message;
}

function streamMessage(app, body) {
  return clientFor(app)
    .chat.completions.stream(body)
    .on('chunk', ({ choices }) =>
      choices[0].delta.tool_calls?.forEach((call) => app.seeCall(call.function.name, call.id)),
    )
    .finalMessage();
}

function chatLoop(send) {
  return async (app) => {
    const messages = [
      { role: 'developer', content: INSTRUCTIONS },
      { role: 'user', content: TASK },
    ];
    for (;;) {
      const tools = app.tools.map((tool) => ({ type: 'function', function: tool }));
      const message = await send(app, { model: MODEL, messages, tools });
      if (!message.tool_calls?.length) return message.content;
      messages.push(message);
      for (const { id, function: call } of message.tool_calls) {
        app.seeCall(call.name, id);
        messages.push({ role: 'tool', tool_call_id: id, content: app.execute(call.name) });
      }
    }
  };
}

testClient('openai with full history', 'responses', responsesLoop(createResponse));
testClient('openai with previous_response_id', 'responses', responsesLoop(createResponse, { chained: true }));
testClient('openai with its stream helper', 'responses', responsesLoop(streamResponse), [true]);
testClient('openai', 'chat', chatLoop(createMessage));
testClient('openai with its stream helper', 'chat', chatLoop(streamMessage), [true]);
