import type { Api, Dialect } from '../api.ts';
import { NOTHING_LENT } from '../guarded-reply.ts';
import { errorBody } from './errors.ts';
import { MessagesPrompt } from './prompt.ts';
import { MessagesReply } from './reply.ts';
import { renderTool } from './tools.ts';

/** Base URLs may or may not end in `/v1`. Other APIs have paths that end in `/messages` too, further down. */
const PATH = /^(?:\/v1){0,2}\/messages(\/count_tokens)?$/;

export const messages: Api = {
  name: 'messages',
  read: (bytes, _path, headers) => new MessagesPrompt(bytes, headers),
  plainReply: () => new MessagesReply(NOTHING_LENT),
  render: renderTool,
};

const countTokens: Api = { ...messages, name: 'count_tokens', rehearses: messages };

export const anthropic: Dialect = {
  apiFor(path) {
    const match = PATH.exec(path);
    return match ? (match[1] ? countTokens : messages) : undefined;
  },
  retrievalFor: () => undefined,
  errorBody,
};
