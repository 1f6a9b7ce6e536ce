import { hash } from 'node:crypto';
import type { Meter } from '../meter.ts';
import { type Json, stringAt } from '../shapes.ts';
import { CHARS_PER_TOKEN } from '../text.ts';
import type { Provider } from '../types.ts';
import { generate } from './generate.ts';
import { field, readMaterial } from './request.ts';

const MEDIA_CHARS = 1000 * CHARS_PER_TOKEN;

/** The bytes of an image or a file say nothing of its tokens, so each counts the same. */
function withFlatMedia(part: Json): Json {
  const media = field(part, 'inlineData');
  return media ? { text: hash('sha256', JSON.stringify(media)).padEnd(MEDIA_CHARS) } : part;
}

/** A log holds no cached content, so a request that names one is counted without it. */
export function geminiMeter(provider: Provider): Meter {
  return ({ body }) => {
    const own = readMaterial(body);
    for (const content of own.contents) content.parts = content.parts.map(withFlatMedia);
    const { usage } = generate(provider, { account: '', model: stringAt(body.model, 'model'), body, own });
    return { usage: { ...usage, writtenLong: 0 }, handles: [], unlinked: false };
  };
}
