import type { Provider } from '../config/config.ts';
import type { Dialect } from './api.ts';
import { gemini } from './gemini/index.ts';
import { openai } from './openai/index.ts';

function forwardedOnly(errorBody: Dialect['errorBody']): Dialect {
  return { apiFor: () => undefined, retrievalFor: () => undefined, errorBody };
}

export const DIALECTS: Record<Provider, Dialect> = {
  openai,
  anthropic: forwardedOnly(({ status, message }) =>
    JSON.stringify({ type: 'error', error: { type: status >= 500 ? 'api_error' : 'invalid_request_error', message } }),
  ),
  gemini,
};
