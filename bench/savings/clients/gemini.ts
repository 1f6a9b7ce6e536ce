import { MASKS_ON } from '../../../test/support/formats/gemini.ts';
import { type Client, toolListJson } from './client.ts';

const PATH = '/v1beta/models/gemini-2.5-flash:generateContent';
/** Written out here, so that a fault in toolpin's prices shows as a wrong estimate. */
const DOLLARS_PER_MILLION = { input: 0.3, read: 0.03 };

type Content = { parts: { functionCall?: { name: string } }[] };

const toolsJson = toolListJson(({ parameters, ...tool }) => ({ ...tool, parametersJsonSchema: parameters }));

const client: Client = {
  paths: { direct: PATH, proxied: `/gemini${PATH}` },
  headers: { 'x-goog-api-key': 'benchmark', 'content-type': 'application/json' },
  price: ({ input, cached }) =>
    ((input - cached) * DOLLARS_PER_MILLION.input + cached * DOLLARS_PER_MILLION.read) / 1e6,
  converse() {
    const contents: string[] = [];
    let openCall: string | undefined;
    return {
      ask(text, { system, tools, mask }) {
        const part = openCall ? { functionResponse: { name: openCall, response: { output: text } } } : { text };
        contents.push(JSON.stringify({ role: 'user', parts: [part] }));
        const allowedFunctionNames = mask?.map(({ name }) => name);
        const head = JSON.stringify({
          systemInstruction: { parts: [{ text: system }] },
          toolConfig: mask && { functionCallingConfig: { mode: 'VALIDATED', allowedFunctionNames } },
        });
        return `${head.slice(0, -1)},"tools":[{"functionDeclarations":${toolsJson(tools)}}],"contents":[${contents.join(',')}]}`;
      },
      hear(reply) {
        const { content } = (reply as { candidates: [{ content: Content }] }).candidates[0];
        contents.push(JSON.stringify(content));
        openCall = content.parts.at(-1)?.functionCall?.name;
      },
    };
  },
};

export const gemini: Client = { ...client, ordersOnly: true };
export const geminiWithMasks: Client = { ...client, env: MASKS_ON };
