import { modelInPath } from '../apis/gemini/index.ts';
import type { Provider } from '../config/config.ts';
import { type Fields, listOf, textOf } from '../json/values.ts';
import { printable } from '../text.ts';
import { BadLine } from './bad-line.ts';

export interface Format {
  title: string;
  provider: Provider;
  /** How the URL of such a request ends. */
  path: string;
  /** Recognises a body that comes with no URL. */
  fits: (body: Fields) => boolean;
  /** The simulator's meter can count it. */
  metered: boolean;
}

const GEMINI: Format = {
  title: 'Gemini',
  provider: 'gemini',
  path: ':generateContent',
  fits: (body) => 'contents' in body,
  metered: true,
};

/** Gemini's model is in the path. A line with no URL may have it in the body, as a batch's lines do. */
function geminiFormat(body: Fields, path = ''): Format {
  const model = modelInPath(path) ?? /[^/:]+$/.exec(textOf(body.model) ?? '')?.[0];
  if (!model) throw new BadLine('a Gemini request needs a model, in "url" or in the body');
  return { ...GEMINI, path: `/models/${model}${GEMINI.path}` };
}

/** The first row that fits wins. */
const FORMATS: Format[] = [
  GEMINI,
  {
    title: 'Anthropic Messages',
    provider: 'anthropic',
    path: '/v1/messages',
    fits: (body) =>
      'messages' in body && ('system' in body || listOf(body.tools).some((tool) => 'input_schema' in tool)),
    metered: true,
  },
  {
    title: 'Chat Completions',
    provider: 'openai',
    path: '/chat/completions',
    fits: (body) => 'messages' in body,
    metered: true,
  },
  {
    title: 'Responses',
    provider: 'openai',
    path: '/responses',
    fits: (body) =>
      ['input', 'previous_response_id', 'conversation'].some((key) => key in body) &&
      !/embedding|moderation|tts/.test(textOf(body.model) ?? ''),
    metered: true,
  },
];

export function formatOf(body: Fields, url: string | undefined): Format {
  const path = url?.split('?')[0]!.replace(/\/$/, '').replace(':streamGenerateContent', GEMINI.path);
  const format = FORMATS.find((each) => (path ? path.endsWith(each.path) : each.fits(body)));
  if (format === GEMINI) return geminiFormat(body, path);
  if (format?.metered) return format;
  if (format) throw new BadLine(`${format.title} requests cannot be replayed`);
  throw new BadLine(
    path
      ? `a request to /${printable(path.slice(path.lastIndexOf('/') + 1), 40)} cannot be replayed`
      : 'not a Responses or Chat Completions request, bare or under "body"',
  );
}
