import type { Api, Dialect } from '../api.ts';
import { NOTHING_LENT } from '../guarded-reply.ts';
import { errorBody } from './errors.ts';
import { GeminiPrompt } from './prompt.ts';
import { GeminiReply } from './reply.ts';
import { renderTool } from './tools.ts';

/** Whatever comes first: an API version, and on Vertex a project, a location and a publisher. */
const GENERATE = /\/(?:models|tunedModels|endpoints)\/([^/:]+):(generateContent|streamGenerateContent)$/;

export function modelInPath(path: string): string | undefined {
  return GENERATE.exec(path)?.[1];
}

function geminiApi(streams: boolean): Api {
  return {
    name: 'gemini',
    read: (bytes, path) => new GeminiPrompt(bytes, modelInPath(path) ?? '', streams),
    plainReply: () => new GeminiReply(NOTHING_LENT, streams),
    render: renderTool,
  };
}

export const generateContent = geminiApi(false);
const streamGenerateContent = geminiApi(true);

export const gemini: Dialect = {
  apiFor(path) {
    const action = GENERATE.exec(path)?.[2];
    if (action === undefined) return undefined;
    return action === 'generateContent' ? generateContent : streamGenerateContent;
  },
  retrievalFor: () => undefined,
  errorBody,
};
