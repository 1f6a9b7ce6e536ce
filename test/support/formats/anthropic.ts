import type { Choice, Format, Message, View } from './format.ts';
import { meaningOf, post, withoutMembers, writeBody } from './wire.ts';

export const MODEL = 'claude-opus-5';
export const BOUND_MODEL = 'claude-opus-5-5';
export const MARKER = { cache_control: { type: 'ephemeral' } };

const nameOf = (tool: any): string => tool.name ?? tool.mcp_server_name;
const unmarked = (tool: any) => ({ ...tool, cache_control: undefined });

/** The texts of the changes. toolpin writes them compactly, around definitions that are spelled as the app's were. */
function withoutChanges(body: string): string {
  const start = body.indexOf(',{"role":"system"');
  if (start < 0) return body;
  let depth = 0;
  for (const { 0: token, index } of body.slice(start).matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}]/g)) {
    if (token === '{') depth++;
    if (token === '}' && --depth === 0) return body.slice(0, start) + withoutChanges(body.slice(start + index + 1));
  }
  throw new Error('a change is not closed');
}

function view(body: string): View {
  const { tools = [], messages, tool_choice: choice = { type: 'auto' } } = JSON.parse(body);
  const seen = new Map<string, string>(tools.map((tool: any) => [nameOf(tool), meaningOf(unmarked(tool))]));
  const offered = new Set(seen.keys());
  for (const { type, tool } of messages.flatMap((each: any) => (each.role === 'system' ? each.content : []))) {
    const name = nameOf(tool.definition ?? tool);
    if (tool.definition) seen.set(name, meaningOf(tool.definition));
    if (type === 'tool_removal') offered.delete(name);
    else offered.add(name);
  }
  return {
    seen,
    callable: choice.type === 'none' ? [] : choice.type === 'tool' ? [choice.name] : [...offered].toSorted(),
    required: choice.type === 'any' || choice.type === 'tool',
    // The provider writes out its own tools itself, however the request spells them.
    head: JSON.stringify(tools.map(unmarked).map((tool: any) => (tool.input_schema ? tool : meaningOf(tool)))),
    rest: withoutMembers(withoutChanges(body), ['tools']),
    whole: body,
  };
}

function writeChoice(choice: Choice | undefined) {
  if (typeof choice !== 'object') return choice && { type: choice === 'required' ? 'any' : choice };
  return 'force' in choice ? { type: 'tool', name: choice.force } : { type: choice.required ? 'any' : 'auto' };
}

/** Only the newest message has a marker, so it is a block now and a string on the next turn. */
function writeMessage(message: Message, index: number, { length }: Message[]): object {
  const { role, text } = message;
  if (role === 'tool') {
    return { role: 'user', content: [{ type: 'tool_result', tool_use_id: message.call.id, content: text }] };
  }
  if (role === 'assistant' && message.calls.length > 0) {
    return { role, content: message.calls.map((call) => ({ type: 'tool_use', ...call, input: {} })) };
  }
  return { role, content: index === length - 1 ? [{ type: 'text', text, ...MARKER }] : text };
}

function messagesFormat(name: string, model: string, never: string[]): Format {
  return {
    name,
    links: ['history'],
    base: '/anthropic',
    inBandOnly: true,
    never,
    view,
    build({ instructions, history, hosted, ...ask }) {
      const tools: object[] = ask.tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters }));
      if (hosted) {
        tools.unshift({ type: 'web_search_20260318', name: 'web_search' });
        tools.push({ type: 'mcp_toolset', mcp_server_name: 'wiki' });
      }
      const servers = hosted && [
        { type: 'url', name: 'wiki', url: 'https://wiki.example', authorization_token: hosted },
      ];
      const offer = tools.length > 0 && {
        tools: tools.with(-1, { ...tools.at(-1), ...MARKER }),
        tool_choice: writeChoice(ask.choice),
      };
      const system = [{ type: 'text', text: instructions, ...MARKER }];
      const members = { model, max_tokens: 1024, system, messages: history.map(writeMessage), mcp_servers: servers };
      return writeBody({ ...members, ...offer, stream: ask.stream, ...ask.extra }, ask.respelled);
    },
    async send(target, body) {
      const { ok, raw, documents } = await post(target, '/v1/messages', { 'x-api-key': target.key }, body);
      const blocks = documents.flatMap((each) => each.content ?? each.content_block ?? each.delta ?? []);
      return {
        ok: ok && !documents.some(({ type }) => type === 'error'),
        id: documents[0]?.id ?? documents[0]?.message?.id,
        text: blocks.map(({ text }) => text ?? '').join(''),
        calls: blocks
          .filter(({ type }) => type?.endsWith('tool_use'))
          .map(({ id, name: called }) => ({ id, name: called })),
        raw,
        echoes: [],
      };
    },
  };
}

export const anthropic = messagesFormat('anthropic', MODEL, []);
/** Here a conversation starts on the app's own list, so it never borrows from another. */
export const anthropicBound = messagesFormat('anthropic, bound thinking', BOUND_MODEL, ['lent across a tenant']);
