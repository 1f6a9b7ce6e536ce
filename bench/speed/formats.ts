import { WIRES } from '../../src/cli/kit/index.ts';
import { responsesTool } from '../../src/cli/kit/openai.ts';
import { type Message, type Request, type Wire, withResults } from '../../src/cli/kit/wire.ts';
import { chunk, frame } from '../../src/simulator/bedrock/frames.ts';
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
}

/** These stand for a request's own counts, which the provider fills in. */
export const COUNTS = { input: 777001, cached: 777002, written: 777003 };
/** Tokens that end a prompt, and are never cached. */
export const UNCACHED = 3;

export interface Format {
  /** Portkey's name for the provider, where it serves this format. */
  portkey: string | undefined;
  /** What toolpin does about a dropped tool. */
  repair: 'masked' | 'in-band' | 'untouched';
  /** After toolpin's base URL, and after the provider's origin. */
  base: string;
  path: (stream: boolean) => string;
  /** The settings that give toolpin this host, if it has none by default. */
  env?: (url: string) => object;
  /** Spoken over a WebSocket, where every reply comes as events. */
  socket?: true;
  request: (ask: Ask) => object;
  reply: (answer: Answer) => object;
  events: (answer: Answer) => string[];
  /** Wraps each event, where the stream is binary. */
  frame?: (event: string) => Buffer;
}

const GPT = 'gpt-5.6-luna';
const CLAUDE = 'claude-opus-5-5';
const GEMINI = 'gemini-2.5-flash';
const MARKED = { breakpoint: true, cacheHistory: true };
const ARGUMENTS = { query: 'open orders' };
const ARGUMENTS_TEXT = JSON.stringify(ARGUMENTS);

const data = (value: unknown): string => `data: ${JSON.stringify(value)}\n\n`;
const named = (value: { type: string; [key: string]: unknown }): string => `event: ${value.type}\n${data(value)}`;

/** The app's side of a format. `callItem` is a step's call, as the provider gave it. */
function app(
  wire: Wire,
  model: string,
  callItem: (step: Step) => object,
  more: Partial<Request> = {},
): Pick<Format, 'base' | 'path' | 'request'> {
  const messagesOf = (step: Step): Message[] =>
    withResults({ text: '', calls: [step], items: [callItem(step)] }, step.result);
  return {
    base: wire.proxyPrefix,
    path: (stream) => wire.path(model, stream),
    request: ({ question, steps, ...ask }) =>
      wire.body({ ...ask, ...more, model, history: [{ role: 'user', text: question }, ...steps.flatMap(messagesOf)] }),
  };
}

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
const CHAT_USAGE = {
  prompt_tokens: COUNTS.input,
  completion_tokens: 200,
  prompt_tokens_details: { cached_tokens: COUNTS.cached, cache_write_tokens: COUNTS.written },
};

const chat: Format = {
  portkey: 'openai',
  repair: 'masked',
  ...app(WIRES.chat, GPT, (step) => ({ role: 'assistant', content: null, tool_calls: [chatCall(step)] })),
  reply: (answer) => ({
    ...chatHead('chat.completion'),
    choices: [
      {
        index: 0,
        message: { role: 'assistant', content: answer.words.join(''), tool_calls: [chatCall(answer.call)] },
        finish_reason: 'tool_calls',
      },
    ],
    usage: CHAT_USAGE,
  }),
  events(answer) {
    const head = chatHead('chat.completion.chunk');
    const piece = (delta: object, finish: string | null = null): string =>
      data({ ...head, choices: [{ index: 0, delta, logprobs: null, finish_reason: finish }], usage: null });
    return [
      piece({ role: 'assistant', content: '' }),
      ...answer.words.map((content) => piece({ content })),
      piece({ tool_calls: [{ index: 0, ...chatCall(answer.call) }] }),
      piece({}, 'tool_calls'),
      data({ ...head, choices: [], usage: CHAT_USAGE }),
      'data: [DONE]\n\n',
    ];
  },
};

const functionCall = ({ id, name }: Answer['call']): object => ({
  type: 'function_call',
  id: `fc_${id}`,
  call_id: id,
  name,
  arguments: ARGUMENTS_TEXT,
});

function response({ words, call, tools }: Answer, done: boolean): object {
  const message = {
    type: 'message',
    id: `msg_${call.id}`,
    role: 'assistant',
    content: [{ type: 'output_text', text: words.join('') }],
  };
  const details = { cached_tokens: COUNTS.cached, cache_write_tokens: COUNTS.written };
  return {
    id: `resp_${call.id}`,
    object: 'response',
    status: done ? 'completed' : 'in_progress',
    model: GPT,
    output: done ? [message, functionCall(call)] : [],
    tool_choice: 'auto',
    tools: tools.map(responsesTool),
    usage: done ? { input_tokens: COUNTS.input, input_tokens_details: details, output_tokens: 200 } : null,
  };
}

const responses: Format = {
  portkey: 'openai',
  repair: 'masked',
  ...app(WIRES.responses, GPT, functionCall),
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

function message({ call }: Answer, content: object[]): object {
  const usage = {
    input_tokens: UNCACHED,
    cache_read_input_tokens: COUNTS.cached,
    cache_creation_input_tokens: COUNTS.written,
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
  repair: 'in-band',
  ...app(WIRES.anthropic, CLAUDE, toolUse, MARKED),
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

function candidate(parts: object[], done: boolean): object {
  return {
    candidates: [{ content: { role: 'model', parts }, index: 0, ...(done && { finishReason: 'STOP' }) }],
    usageMetadata: {
      promptTokenCount: COUNTS.input,
      cachedContentTokenCount: COUNTS.cached,
      candidatesTokenCount: 200,
    },
    modelVersion: GEMINI,
  };
}

const gemini: Format = {
  portkey: undefined,
  repair: 'untouched',
  ...app(WIRES.gemini, GEMINI, geminiCall),
  reply: (answer) => candidate([{ text: answer.words.join('') }, geminiCall(answer.call)], true),
  events: (answer) => [
    ...answer.words.map((text) => data(candidate([{ text }], false))),
    data(candidate([geminiCall(answer.call)], true)),
  ],
};

const callStep = ({ id, name }: Answer['call']): object => ({ type: 'function_call', id, name, arguments: ARGUMENTS });

const INTERACTION = {
  object: 'interaction',
  status: 'requires_action',
  model: GEMINI,
  usage: { total_input_tokens: COUNTS.input, total_cached_tokens: COUNTS.cached, total_output_tokens: 200 },
};

const interactions: Format = {
  portkey: undefined,
  repair: 'in-band',
  ...app(WIRES.interactions, GEMINI, callStep),
  reply: (answer) => ({
    ...INTERACTION,
    steps: [{ type: 'model_output', content: [{ type: 'text', text: answer.words.join('') }] }, callStep(answer.call)],
  }),
  events(answer) {
    const event = (type: string, value: object): string => `event: ${type}\n${data({ ...value, event_type: type })}`;
    return [
      event('step.start', { index: 0, step: { type: 'model_output' } }),
      ...answer.words.map((text) => event('step.delta', { index: 0, delta: { text, type: 'text' } })),
      event('step.start', { index: 1, step: callStep(answer.call) }),
      event('interaction.completed', { interaction: INTERACTION }),
      'event: done\ndata: [DONE]\n\n',
    ];
  },
};

const websocket: Format = { ...responses, portkey: undefined, socket: true };

const BEDROCK_CLAUDE = `global.anthropic.${CLAUDE}`;

const invoke: Format = {
  ...anthropic,
  portkey: undefined,
  env: (url) => ({ TOOLPIN_BEDROCK_URL: url }),
  ...app(WIRES.invoke, BEDROCK_CLAUDE, toolUse, MARKED),
  frame: (event) => chunk(JSON.parse(event.slice(event.indexOf('{')))),
};

const converseCall = ({ id, name }: Answer['call']): object => ({ toolUse: { toolUseId: id, name, input: ARGUMENTS } });
const CONVERSE_USAGE = {
  inputTokens: UNCACHED,
  outputTokens: 200,
  cacheReadInputTokens: COUNTS.cached,
  cacheWriteInputTokens: COUNTS.written,
};

const converse: Format = {
  portkey: undefined,
  repair: 'untouched',
  env: invoke.env,
  ...app(WIRES.converse, BEDROCK_CLAUDE, converseCall, MARKED),
  reply: ({ words, call }) => ({
    output: { message: { role: 'assistant', content: [{ text: words.join('') }, converseCall(call)] } },
    stopReason: 'tool_use',
    usage: CONVERSE_USAGE,
  }),
  events: ({ words, call }) =>
    [
      ['messageStart', { role: 'assistant' }],
      ...words.map((text) => ['contentBlockDelta', { contentBlockIndex: 0, delta: { text } }]),
      ['contentBlockStart', { contentBlockIndex: 1, start: { toolUse: { name: call.name, toolUseId: call.id } } }],
      ['contentBlockDelta', { contentBlockIndex: 1, delta: { toolUse: { input: ARGUMENTS_TEXT } } }],
      ['messageStop', { stopReason: 'tool_use' }],
      ['metadata', { usage: CONVERSE_USAGE }],
    ].map((event) => JSON.stringify(event)),
  frame: (event) => frame(...(JSON.parse(event) as [string, object])),
};

const vertex: Format = {
  ...anthropic,
  portkey: undefined,
  env: (url) => ({ TOOLPIN_VERTEX_URL: `${url}/v1/projects/bench/locations/global` }),
  ...app(WIRES['vertex-claude'], CLAUDE, toolUse, MARKED),
};

export const FORMATS = { chat, responses, anthropic, gemini, interactions, websocket, invoke, converse, vertex };
export type FormatName = keyof typeof FORMATS;
