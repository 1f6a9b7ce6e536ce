import type { LibraryTool } from '../../src/simulator/library.ts';

/** A tool call and its result. */
export interface Step {
  id: string;
  name: string;
  result: string;
}

export interface Ask {
  instructions: string;
  question: string;
  steps: Step[];
  tools: LibraryTool[];
  stream: boolean;
}

/** What the stub provider answers: some words, then one call. */
export interface Answer {
  words: string[];
  call: Omit<Step, 'result'>;
  tools: LibraryTool[];
  input: number;
}

export interface Format {
  /** Portkey's name for the provider, where it serves this format. */
  portkey: string | undefined;
  /** After toolpin's base URL, and after the provider's origin. */
  base: string;
  path: (stream: boolean) => string;
  /** Spoken over a WebSocket, where every reply comes as events. */
  socket?: true;
  request: (ask: Ask) => object;
  reply: (answer: Answer) => object;
  events: (answer: Answer) => string[];
}

const GPT = 'gpt-5.6-luna';
const CLAUDE = 'claude-opus-5-5';
const ARGUMENTS = { query: 'open orders' };
const ARGUMENTS_TEXT = JSON.stringify(ARGUMENTS);

const data = (value: unknown): string => `data: ${JSON.stringify(value)}\n\n`;
const named = (value: { type: string; [key: string]: unknown }): string => `event: ${value.type}\n${data(value)}`;

const chatCall = ({ id, name }: Answer['call']): object => ({
  id,
  type: 'function',
  function: { name, arguments: ARGUMENTS_TEXT },
});
const chatHead = (object: string): object => ({
  id: 'chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT',
  object,
  created: 1798880000,
  model: GPT,
});
const chatUsage = ({ input }: Answer): object => ({
  prompt_tokens: input,
  completion_tokens: 200,
  total_tokens: input + 200,
  prompt_tokens_details: { cached_tokens: input - 10, cache_write_tokens: 7 },
});

const chat: Format = {
  portkey: 'openai',
  base: '',
  path: () => '/v1/chat/completions',
  request: ({ instructions, question, steps, tools, stream }) => ({
    model: GPT,
    messages: [
      { role: 'developer', content: instructions },
      { role: 'user', content: question },
      ...steps.flatMap((step) => [
        { role: 'assistant', content: null, tool_calls: [chatCall(step)] },
        { role: 'tool', tool_call_id: step.id, content: step.result },
      ]),
    ],
    tools: tools.map((tool) => ({ type: 'function', function: tool })),
    stream,
  }),
  reply: (answer) => ({
    ...chatHead('chat.completion'),
    choices: [
      {
        index: 0,
        message: { role: 'assistant', content: answer.words.join(''), tool_calls: [chatCall(answer.call)] },
        finish_reason: 'tool_calls',
      },
    ],
    usage: chatUsage(answer),
  }),
  events(answer) {
    const head = chatHead('chat.completion.chunk');
    const chunk = (delta: object, finish: string | null = null): string =>
      data({ ...head, choices: [{ index: 0, delta, logprobs: null, finish_reason: finish }], usage: null });
    return [
      chunk({ role: 'assistant', content: '' }),
      ...answer.words.map((content) => chunk({ content })),
      chunk({ tool_calls: [{ index: 0, ...chatCall(answer.call) }] }),
      chunk({}, 'tool_calls'),
      data({ ...head, choices: [], usage: chatUsage(answer) }),
      'data: [DONE]\n\n',
    ];
  },
};

const functionTools = (tools: LibraryTool[]): object[] => tools.map((tool) => ({ type: 'function', ...tool }));
const functionCall = ({ id, name }: Answer['call']): object => ({
  type: 'function_call',
  id: `fc_${id}`,
  call_id: id,
  name,
  arguments: ARGUMENTS_TEXT,
});

function response({ words, call, tools, input }: Answer, done: boolean): object {
  const message = {
    type: 'message',
    id: `msg_${call.id}`,
    role: 'assistant',
    content: [{ type: 'output_text', text: words.join('') }],
  };
  const details = { cached_tokens: input - 10, cache_write_tokens: 7 };
  return {
    id: `resp_${call.id}`,
    object: 'response',
    status: done ? 'completed' : 'in_progress',
    model: GPT,
    output: done ? [message, functionCall(call)] : [],
    tool_choice: 'auto',
    tools: functionTools(tools),
    usage: done ? { input_tokens: input, input_tokens_details: details, output_tokens: 200 } : null,
  };
}

const responses: Format = {
  portkey: 'openai',
  base: '',
  path: () => '/v1/responses',
  request: ({ instructions, question, steps, tools, stream }) => ({
    model: GPT,
    instructions,
    input: [
      { role: 'user', content: question },
      ...steps.flatMap((step) => [
        functionCall(step),
        { type: 'function_call_output', call_id: step.id, output: step.result },
      ]),
    ],
    tools: functionTools(tools),
    stream,
  }),
  reply: (answer) => response(answer, true),
  events: (answer) =>
    [
      { type: 'response.created', response: response(answer, false) },
      ...answer.words.map((delta) => ({
        type: 'response.output_text.delta',
        item_id: `msg_${answer.call.id}`,
        output_index: 0,
        content_index: 0,
        delta,
      })),
      { type: 'response.output_item.added', output_index: 1, item: functionCall(answer.call) },
      { type: 'response.output_item.done', output_index: 1, item: functionCall(answer.call) },
      { type: 'response.completed', response: response(answer, true) },
    ].map((event, index) => named({ ...event, sequence_number: index })),
};

const toolUse = ({ id, name }: Answer['call']): object => ({ type: 'tool_use', id, name, input: ARGUMENTS });
const MARKER = { cache_control: { type: 'ephemeral' } };

function message({ call, input }: Answer, content: object[]): object {
  const usage = {
    input_tokens: 3,
    cache_read_input_tokens: input - 10,
    cache_creation_input_tokens: 7,
    output_tokens: 200,
  };
  return {
    id: `msg_${call.id}`,
    type: 'message',
    role: 'assistant',
    model: CLAUDE,
    content,
    stop_reason: 'tool_use',
    usage,
  };
}

const anthropic: Format = {
  portkey: 'anthropic',
  base: '/anthropic',
  path: () => '/v1/messages',
  request: ({ instructions, question, steps, tools, stream }) => ({
    model: CLAUDE,
    max_tokens: 1024,
    system: [{ type: 'text', text: instructions, ...MARKER }],
    messages: [
      { role: 'user', content: [{ type: 'text', text: question, ...(steps.length === 0 && MARKER) }] },
      ...steps.flatMap((step, index) => [
        { role: 'assistant', content: [toolUse(step)] },
        {
          role: 'user',
          content: [
            {
              type: 'tool_result',
              tool_use_id: step.id,
              content: step.result,
              ...(index === steps.length - 1 && MARKER),
            },
          ],
        },
      ]),
    ],
    tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
    stream,
  }),
  reply: (answer) => message(answer, [{ type: 'text', text: answer.words.join('') }, toolUse(answer.call)]),
  events: (answer) =>
    [
      { type: 'message_start', message: message(answer, []) },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
      ...answer.words.map((text) => ({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } })),
      { type: 'content_block_stop', index: 0 },
      { type: 'content_block_start', index: 1, content_block: toolUse(answer.call) },
      { type: 'content_block_stop', index: 1 },
      { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 200 } },
      { type: 'message_stop' },
    ].map(named),
};

const geminiCall = ({ id, name }: Answer['call']): object => ({ functionCall: { id, name, args: ARGUMENTS } });

function candidate({ input }: Answer, parts: object[], done: boolean): object {
  return {
    candidates: [{ content: { role: 'model', parts }, index: 0, ...(done && { finishReason: 'STOP' }) }],
    usageMetadata: { promptTokenCount: input, cachedContentTokenCount: input - 10, candidatesTokenCount: 200 },
    modelVersion: 'gemini-2.5-flash',
  };
}

const gemini: Format = {
  portkey: undefined,
  base: '/gemini',
  path: (stream) => `/v1/models/gemini-2.5-flash:${stream ? 'streamGenerateContent?alt=sse' : 'generateContent'}`,
  request: ({ instructions, question, steps, tools }) => ({
    systemInstruction: { parts: [{ text: instructions }] },
    contents: [
      { role: 'user', parts: [{ text: question }] },
      ...steps.flatMap(({ id, name, result }) => [
        { role: 'model', parts: [geminiCall({ id, name })] },
        { role: 'user', parts: [{ functionResponse: { id, name, response: { result } } }] },
      ]),
    ],
    tools: [{ functionDeclarations: tools }],
  }),
  reply: (answer) => candidate(answer, [{ text: answer.words.join('') }, geminiCall(answer.call)], true),
  events: (answer) => [
    ...answer.words.map((text) => data(candidate(answer, [{ text }], false))),
    data(candidate(answer, [geminiCall(answer.call)], true)),
  ],
};

const websocket: Format = { ...responses, portkey: undefined, socket: true };

export const FORMATS = { chat, responses, anthropic, gemini, websocket };
export type FormatName = keyof typeof FORMATS;
