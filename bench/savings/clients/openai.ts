import type { Tools } from '../traffic.ts';
import { type Client, type Declaration, pricedAt, toolListJson } from './client.ts';

const MODEL = 'gpt-5.6-terra';
/** Written out here, so that a fault in toolpin's prices shows as a wrong estimate. */
const DOLLARS_PER_MILLION = { input: 2, read: 0.2, write: 2.5 };

/** Where the Responses and Chat APIs differ. */
interface Dialect {
  path: string;
  addsInBand?: boolean;
  historyKey: string;
  textPart: string;
  tool: (fields: object) => object;
  mask: (tools: object[]) => object;
  result: (callId: string, text: string) => object;
  read: (reply: unknown) => { items: object[]; callId: string | undefined };
}

function openaiClient(dialect: Dialect): Client {
  const toolsJson = toolListJson(dialect.tool);
  const maskJson = (mask: Tools): string =>
    JSON.stringify(dialect.mask(mask.map(({ name }) => dialect.tool({ name }))));

  function body({ system, tools, mask, breakpoint }: Declaration, history: string): string {
    const marked = [{ type: dialect.textPart, text: system, prompt_cache_breakpoint: { mode: 'explicit' } }];
    const opening = JSON.stringify({ role: 'developer', content: breakpoint ? marked : system });
    const choice = mask ? `"tool_choice":${maskJson(mask)},` : '';
    const messages = `"${dialect.historyKey}":[${opening}${history}]`;
    return `{"model":"${MODEL}","store":false,"tools":${toolsJson(tools)},${choice}${messages}}`;
  }

  return {
    addsInBand: dialect.addsInBand,
    paths: { direct: dialect.path, proxied: dialect.path },
    headers: { authorization: 'Bearer sk-benchmark', 'content-type': 'application/json' },
    price: pricedAt(DOLLARS_PER_MILLION),
    converse() {
      let history = '';
      let openCall: string | undefined;
      const add = (item: object): void => void (history += `,${JSON.stringify(item)}`);
      return {
        ask(text, declaration) {
          add(openCall === undefined ? { role: 'user', content: text } : dialect.result(openCall, text));
          return body(declaration, history);
        },
        hear(reply) {
          const { items, callId } = dialect.read(reply);
          items.forEach(add);
          openCall = callId;
        },
      };
    },
  };
}

export const responses = openaiClient({
  addsInBand: true,
  path: '/v1/responses',
  historyKey: 'input',
  textPart: 'input_text',
  tool: (fields) => ({ type: 'function', ...fields }),
  mask: (tools) => ({ type: 'allowed_tools', mode: 'auto', tools }),
  result: (call_id, output) => ({ type: 'function_call_output', call_id, output }),
  read(reply) {
    const { output } = reply as { output: { call_id?: string }[] };
    return { items: output, callId: output.at(-1)?.call_id };
  },
});

export const chat = openaiClient({
  path: '/v1/chat/completions',
  historyKey: 'messages',
  textPart: 'text',
  tool: (fields) => ({ type: 'function', function: fields }),
  mask: (tools) => ({ type: 'allowed_tools', allowed_tools: { mode: 'auto', tools } }),
  result: (tool_call_id, content) => ({ role: 'tool', tool_call_id, content }),
  read(reply) {
    const { message } = (reply as { choices: [{ message: { tool_calls?: { id: string }[] } }] }).choices[0];
    return { items: [message], callId: message.tool_calls?.[0]?.id };
  },
});
