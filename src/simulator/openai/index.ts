import type { IncomingHttpHeaders } from 'node:http';
import { bearerToken } from '../http.ts';
import { type Format, type Provider, Refusal } from '../types.ts';
import { createChatCompletion } from './chat.ts';
import { LISTED_MODELS } from './models.ts';
import { Responses } from './responses.ts';
import { invalid, isObject, type Json } from '../shapes.ts';

/** Any key is valid. Each has its own cache and stored responses, per organization and project. */
function accountOf(headers: IncomingHttpHeaders): string {
  const key = bearerToken(headers);
  if (!key) {
    const message = "You didn't provide an API key. Send it in an Authorization header, as 'Bearer YOUR_KEY'.";
    throw new Refusal(401, message);
  }
  return JSON.stringify([key, headers['openai-organization'], headers['openai-project']]);
}

function jsonObject(body: unknown): Json {
  if (!isObject(body)) throw invalid(null, 'We could not parse the JSON body of your request.', 'invalid_json');
  return body;
}

export function openaiFormat(provider: Provider): Format {
  const responses = new Responses(provider);
  return {
    handle({ method, url, headers, body }) {
      const account = accountOf(headers);
      const route = `${method} ${url.pathname}`;
      switch (route) {
        case 'POST /v1/responses':
          return responses.create(account, jsonObject(body));
        case 'POST /v1/chat/completions':
          return createChatCompletion(provider, account, jsonObject(body));
        case 'POST /v1/conversations':
          return responses.createConversation(account, jsonObject(body ?? {}));
        case 'GET /v1/models': {
          const data = LISTED_MODELS.map((id) => ({ id, object: 'model', created: 0, owned_by: 'simulator' }));
          return { json: JSON.stringify({ object: 'list', data }) };
        }
      }
      const id = /^GET \/v1\/responses\/([^/]+)$/.exec(route)?.[1];
      if (id) return responses.retrieve(account, id, url.searchParams);
      throw new Refusal(404, `Invalid URL (${route})`);
    },
    errorBody: ({ status, message, param, code }) => ({
      error: { message, type: status >= 500 ? 'server_error' : 'invalid_request_error', param, code },
    }),
  };
}
