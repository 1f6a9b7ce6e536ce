// Google's Vertex AI: Claude through rawPredict, and Gemini as on its own API.
import type { Endpoint } from '../../domain/endpoint.ts';
import { CLAUDE_MODELS } from '../anthropic.ts';
import { gemini, located } from '../gemini.ts';
import { type Host, lookUpModel } from '../host.ts';

const CLAUDE_PATH = /\/publishers\/anthropic\/models\/([^/:]+):(rawPredict|streamRawPredict)$/;
const PROJECT = /^[^?]*?\/projects\/([^/?]+)/;
const VERSION = /^\/v\d\w*\//;
/** Its body names the model. */
const COUNT: Endpoint = { format: 'messages', api: 'count_tokens', action: 'count' };

export const vertex: Host = {
  ...gemini,
  formatAt: (path) => (path.includes('/publishers/anthropic/') ? 'messages' : gemini.formatAt?.(path)),
  endpointFor(path, upstream) {
    const [, model] = CLAUDE_PATH.exec(path) ?? [];
    if (!model) return gemini.endpointFor(path, upstream);
    if (model === 'count-tokens') return COUNT;
    // A date follows an `@`, which some clients escape.
    return located({ format: 'messages', api: 'messages', model: model.replace('%40', '@') }, path, upstream);
  },
  // Anthropic's SDK has the version in its base URL, and Google's adds it to the path. It goes upstream once.
  joinPath(base, path) {
    if (VERSION.test(path)) return base.replace(/\/v1$/, '') + path;
    return (base === '' && path.startsWith('/projects/') ? '/v1' : base) + path;
  },
  unstreamedPath: (path) => path.replace(/:streamRawPredict(?=\?|$)/, ':rawPredict'),
  // An API key has a header of its own.
  shortLivedAccount: ({ authorization }, path) =>
    authorization === undefined ? undefined : (PROJECT.exec(path)?.[1] ?? ''),
  priceList: 'google',
  capabilitiesOf(model, upstream, terms) {
    const claude = lookUpModel(CLAUDE_MODELS, model);
    return claude ? { ...claude, changesByReference: true } : gemini.capabilitiesOf(model, upstream, terms);
  },
};
