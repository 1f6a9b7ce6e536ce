import type { Dialect } from '../api.ts';
import { chat } from './chat.ts';
import { errorBody } from './errors.ts';
import { responses, storedResponse } from './responses.ts';
import { responsesSocket } from './socket.ts';

const STORED_RESPONSE = /\/responses\/([^/]+)(\/cancel)?$/;

export const openai: Dialect = {
  apiFor(path) {
    if (path.endsWith('/chat/completions')) return chat;
    return path.endsWith('/responses') ? responses : undefined;
  },
  retrievalFor(method, path) {
    const [, id, cancel] = STORED_RESPONSE.exec(path) ?? [];
    return id !== undefined && method === (cancel ? 'POST' : 'GET') ? storedResponse(id) : undefined;
  },
  socketFor: (path) => (path.endsWith('/responses') ? responsesSocket : undefined),
  errorBody,
};
