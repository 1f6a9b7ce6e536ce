import type { Ask, Call, Choice, Format, Message, Target, View } from './format.ts';
import { meaningOf, post, withoutMembers, writeBody } from './wire.ts';

export const MODEL = 'gpt-5.6-luna';

const nameOf = (entry: any): string => entry.function?.name ?? entry.name ?? entry.server_label ?? entry.type;
const call = (target: Target, path: string, body: string) =>
  post(target, path, { authorization: `Bearer ${target.key}` }, body);

function offerOf({ tools = [], tool_choice: choice = 'auto' }: any) {
  const mask = choice.allowed_tools ?? choice;
  const entries = choice === 'none' ? [] : typeof choice === 'string' ? tools : (mask.tools ?? [choice]);
  return {
    seen: new Map<string, string>(tools.map((tool: any) => [nameOf(tool), meaningOf(tool)])),
    callable: (entries.map(nameOf) as string[]).toSorted(),
    required: typeof choice === 'string' ? choice === 'required' : mask.mode !== 'auto',
  };
}

/** Items and markers that toolpin may add. They are written compactly, so their text can be cut out again. */
const isAddition = (item: any) => item.type === 'additional_tools';
const MARKED_TEXT =
  /\[\{"type":"(?:input_)?text","text":("(?:[^"\\]|\\.)*"),"prompt_cache_breakpoint":\{"mode":"explicit"\}\}\]/;

function withoutAdditions(body: string, additions: object[]) {
  if (additions.length === 0) return body.replace(MARKED_TEXT, '$1');
  let rest = '';
  let at = 0;
  for (const _ of additions) {
    const start = body.indexOf(',{"type":"additional_tools"', at);
    rest += body.slice(at, start);
    at = start;
    do at = body.indexOf(']}', at) + 2;
    while (!isJson(body.slice(start + 1, at)));
  }
  return withoutAdditions(rest + body.slice(at), []);
}

function isJson(text: string) {
  try {
    return Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

function view(sent: string): View {
  const parsed = JSON.parse(sent);
  const additions = (Array.isArray(parsed.input) ? parsed.input : []).filter(isAddition);
  const offer = offerOf({
    ...parsed,
    tools: [...(parsed.tools ?? []), ...additions.flatMap((item: any) => item.tools)],
  });
  const body = withoutAdditions(sent, additions);
  const restorable = offer.callable.length === 0 ? ['parallel_tool_calls'] : [];
  return {
    ...offer,
    head: JSON.stringify(parsed.tools ?? []),
    rest: withoutMembers(body, ['tools', 'tool_choice', 'stream_options', ...restorable]),
    whole: withoutMembers(sent, ['stream_options']),
  };
}

function writeChoice(choice: Choice | undefined, entry: (name: string) => object, wrap: (mask: object) => object) {
  if (typeof choice !== 'object') return choice;
  if ('force' in choice) return entry(choice.force);
  const mask = { mode: choice.required ? 'required' : 'auto', tools: choice.allow.map(entry) };
  return { type: 'allowed_tools', ...wrap(mask) };
}

function write(ask: Ask, members: object, tools: object[], tool_choice: unknown) {
  const offer = tools.length > 0 && { tools, tool_choice, parallel_tool_calls: ask.parallelCalls };
  return writeBody({ model: MODEL, ...members, ...offer, stream: ask.stream, ...ask.extra }, ask.respelled);
}

function inputItems(message: Message): object[] {
  if (message.role === 'user') return [{ role: 'user', content: message.text }];
  if (message.role === 'tool')
    return [{ type: 'function_call_output', call_id: message.call.id, output: message.text }];
  if (message.calls.length === 0) return [{ role: 'assistant', content: message.text }];
  return message.calls.map(({ id, name }) => ({ type: 'function_call', call_id: id, name, arguments: '{}' }));
}

export function responsesAnswer({ ok, raw, documents }: Awaited<ReturnType<typeof post>>) {
  const shown = documents.map((each) => each.response ?? each).filter((each) => each.object === 'response');
  const items = [...documents.flatMap((each) => each.item ?? []), ...shown.flatMap((each) => each.output ?? [])];
  const calls = new Map<string, Call>();
  for (const { call_id: id, name } of items) if (id) calls.set(id, { id, name });
  const last = shown.at(-1);
  return {
    ok: ok && last?.status === 'completed',
    id: last?.id,
    text: last?.output?.find((item: any) => item.type === 'message')?.content[0].text ?? '',
    calls: [...calls.values()],
    raw,
    echoes: shown.map(offerOf),
  };
}

export const responses: Format = {
  name: 'responses',
  links: ['history', 'reply-id', 'conversation-id'],
  view,
  build(ask) {
    const { instructions, history, parent, hosted } = ask;
    const tools: object[] = ask.tools.map((tool) => ({ type: 'function', ...tool }));
    if (hosted) {
      tools.unshift({ type: 'web_search' });
      tools.push({ type: 'mcp', server_label: 'wiki', server_url: 'https://wiki.example', authorization: hosted });
    }
    const held = parent && { [parent.link === 'reply-id' ? 'previous_response_id' : 'conversation']: parent.id };
    const choice = writeChoice(
      ask.choice,
      (name) => ({ type: 'function', name }),
      (mask) => mask,
    );
    return write(ask, { instructions, input: history.flatMap(inputItems), ...held }, tools, choice);
  },
  send: async (target, body) => responsesAnswer(await call(target, '/v1/responses', body)),
};

function chatMessage(message: Message): object {
  if (message.role === 'tool') return { role: 'tool', tool_call_id: message.call.id, content: message.text };
  if (message.role === 'user' || message.calls.length === 0) return { role: message.role, content: message.text };
  const calls = message.calls.map(({ id, name }) => ({ id, type: 'function', function: { name, arguments: '{}' } }));
  return { role: 'assistant', content: null, tool_calls: calls };
}

export const chat: Format = {
  name: 'chat',
  links: ['history'],
  view,
  build(ask) {
    const messages = [{ role: 'developer', content: ask.instructions }, ...ask.history.map(chatMessage)];
    const tools = ask.tools.map((tool) => ({ type: 'function', function: tool }));
    const choice = writeChoice(
      ask.choice,
      (name) => ({ type: 'function', function: { name } }),
      (mask) => ({ allowed_tools: mask }),
    );
    return write(ask, { messages }, tools, choice);
  },
  async send(target, body) {
    const { ok, raw, documents } = await call(target, '/v1/chat/completions', body);
    const parts = documents.flatMap((each) => each.choices ?? []).map((each) => each.message ?? each.delta);
    return {
      ok: ok && !documents.some((each) => each.error),
      id: documents[0]?.id,
      text: parts.map((part) => part.content ?? '').join(''),
      calls: parts
        .flatMap((part) => part.tool_calls ?? [])
        .flatMap((each) => (each.id ? [{ id: each.id, name: each.function.name }] : [])),
      raw,
      echoes: [],
    };
  },
};
