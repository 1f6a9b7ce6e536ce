import type { Tools } from '../traffic.ts';
import { type Client, pricedAt, toolListJson } from './client.ts';

const MODEL = 'claude-opus-5';
/** Written out here, so that a fault in toolpin's prices shows as a wrong estimate. */
const DOLLARS_PER_MILLION = { input: 5, read: 0.5, write: 6.25 };

const toolsJson = toolListJson(({ name, description, parameters }) => ({
  name,
  description,
  input_schema: parameters,
}));

/** What a frozen app says in place of a mask. */
function changeBlocks(before: Tools, now: Tools): object[] {
  const missing = (type: string, tools: Tools, from: Tools): object[] =>
    tools
      .filter(({ name }) => !from.some((other) => other.name === name))
      .map(({ name }) => ({ type, tool: { type: 'tool_reference', name } }));
  return [...missing('tool_removal', before, now), ...missing('tool_addition', now, before)];
}

/** With `marks`, the app marks its system prompt and moves a second marker to its newest message. */
function anthropicClient(marks: boolean, targets: NonNullable<Client['targets']>): Client {
  const mark = (blocks: object[]): object[] =>
    marks ? blocks.with(-1, { ...blocks.at(-1), cache_control: { type: 'ephemeral' } }) : blocks;
  return {
    paths: { direct: '/v1/messages', proxied: '/anthropic/v1/messages' },
    headers: {
      'x-api-key': 'sk-benchmark',
      'anthropic-version': '2023-06-01',
      'anthropic-beta': 'inline-tools-2026-09-15',
      'content-type': 'application/json',
    },
    targets,
    price: pricedAt(DOLLARS_PER_MILLION),
    converse() {
      let history = '';
      let openCall: string | undefined;
      let offered: Tools | undefined;
      return {
        ask(text, { system, tools, mask = tools }) {
          const said = openCall
            ? { type: 'tool_result', tool_use_id: openCall, content: text }
            : { type: 'text', text };
          const frozen = offered !== undefined || mask !== tools;
          const change = frozen ? changeBlocks(offered ?? tools, mask) : [];
          if (frozen) offered = mask;
          const added = [{ role: 'user', content: [said] as object[] }];
          if (change.length > 0) added.push({ role: 'system', content: change });
          const newest = added.map(({ role, content }) => JSON.stringify({ role, content: mark(content) }));
          const messages = history + newest.join(',');
          history += added.map((message) => `${JSON.stringify(message)},`).join('');
          const opening = JSON.stringify(mark([{ type: 'text', text: system }]));
          return `{"model":"${MODEL}","max_tokens":1024,"tools":${toolsJson(tools)},"system":${opening},"messages":[${messages}]}`;
        },
        hear(reply) {
          const { content } = reply as { content: { id?: string }[] };
          history += `${JSON.stringify({ role: 'assistant', content })},`;
          openCall = content.at(-1)?.id;
        },
      };
    },
  };
}

const THIRD = { times: 1 / 3, of: 'direct' } as const;

export const anthropic = anthropicClient(true, { 'per-turn': { 'no-tenant': { times: 0.3, of: 'direct' } } });
export const anthropicUnmarked = anthropicClient(false, { stable: { tenant: THIRD, 'no-tenant': THIRD } });
