// Amazon Bedrock: bedrock-runtime, with InvokeModel and Converse, and bedrock-mantle, with Anthropic's and OpenAI's APIs.
import type { Upstream } from '../../domain/caller.ts';
import type { Endpoint } from '../../domain/endpoint.ts';
import { anthropic } from '../anthropic.ts';
import type { Host } from '../host.ts';
import { openai } from '../openai.ts';
import { capabilitiesOf, isClaude, modelNamed } from './models.ts';

// These three decide what toolpin will sign, so each matches a whole path.
const MODEL_PATH = /^\/model\/([\w.:%-]+)\/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)$/;
const MESSAGES_PATH = /^(?:\/anthropic)?(\/v1\/messages(?:\/count_tokens)?)$/;
const OPENAI_PATH = /^(?:(?:\/openai)?\/v1)?\/(?:chat\/completions|responses(?:\/compact|\/input_tokens)?)$/;
/** An id, or an ARN, in which a slash comes between names. */
const MODEL_ID = /^(?:\w[\w.:-]*|arn:[\w.:-]+(?:\/\w[\w.:-]*)+)$/;
const MAX_ID_LENGTH = 2048;

/** SDKs escape an id's slashes, and some its colons too. */
function modelCallOf(path: string): { model: string; action: string } | undefined {
  const [, escaped = '', action] = MODEL_PATH.exec(path) ?? [];
  const model = escaped.replace(/%3a/gi, ':').replace(/%2f/gi, '/');
  return action && model.length <= MAX_ID_LENGTH && MODEL_ID.test(model) ? { model, action } : undefined;
}

function endpointFor(path: string, upstream: Upstream): Endpoint | undefined {
  const messages = MESSAGES_PATH.exec(path)?.[1];
  if (messages) return anthropic.endpointFor(messages, upstream);
  if (OPENAI_PATH.test(path)) return openai.endpointFor(path, upstream);
  const call = modelCallOf(path);
  if (!call) return undefined;
  const { model, action } = call;
  if (action === 'count-tokens')
    return { format: 'converse', api: 'count_tokens', action: 'count', model, isWrapped: true };
  const streams = action.endsWith('-stream');
  if (action.startsWith('converse')) return { format: 'converse', api: 'converse', model, streams };
  // InvokeModel takes each maker's own body.
  if (!isClaude(upstream.aliases.get(model) ?? model)) return undefined;
  return { format: 'messages', api: 'invoke', model, streams, betasInBody: true };
}

/** Whether a POST to this path calls a model or counts tokens, in a format that toolpin reads or not. */
export function isModelPath(path: string): boolean {
  return MESSAGES_PATH.test(path) || OPENAI_PATH.test(path) || modelCallOf(path) !== undefined;
}

export const bedrock: Host = {
  format: 'converse',
  formatAt(path) {
    if (/^\/(?:anthropic|v1\/messages)(?:\/|$)/.test(path)) return 'messages';
    return /^\/(?:openai|v1|responses|chat)(?:\/|$)/.test(path) ? 'responses' : undefined;
  },
  endpointFor,
  socketFor: (path, upstream) => (OPENAI_PATH.test(path) ? openai.socketFor!(path, upstream) : undefined),
  storedReplyFor: (method, path) => openai.storedReplyFor!(method, path),
  unstreamedPath: (path) => path.replace(/\/invoke-with-response-stream(?=\?|$)/, '/invoke'),
  // A guardrail would run, and be billed, on each ping.
  forbidsPings: (headers) => headers['x-amzn-bedrock-guardrailidentifier'] !== undefined,
  shortLivedAccount: (headers) =>
    String(headers.authorization ?? headers['x-api-key']).includes('bedrock-api-key-') ? '' : undefined,
  priceList: 'aws',
  modelNamed,
  capabilitiesOf,
};
