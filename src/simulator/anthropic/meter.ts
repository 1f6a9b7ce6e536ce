import { hash } from 'node:crypto';
import type { Meter } from '../meter.ts';
import { type Json, member } from '../shapes.ts';
import { CHARS_PER_TOKEN } from '../text.ts';
import type { Provider } from '../types.ts';
import { prepare } from './generate.ts';
import { BETA, readRequest } from './request.ts';
import { readChoice } from './tools.ts';

const MEDIA_CHARS = 1000 * CHARS_PER_TOKEN;

/** The bytes of an image or a file say nothing of its tokens, so each counts the same. */
function flattenMedia(key: string, value: unknown): unknown {
  if (key !== 'source' || member(value, 'type') !== 'base64') return value;
  return { type: 'base64', data: hash('sha256', String(member(value, 'data'))).padEnd(MEDIA_CHARS) };
}

/** A log has no headers, so every beta is taken as sent, and its thinking was signed by the real provider. */
export function anthropicMeter(provider: Provider): Meter {
  return ({ body }) => {
    const flat = JSON.parse(JSON.stringify(body, flattenMedia)) as Json;
    const { prompt, bill } = prepare(provider, '', readRequest(flat, Object.values(BETA), 'obey'), 'unchecked');
    readChoice(body.tool_choice, prompt.tools);
    const { input, cached, written, written1h, output } = bill('message', {});
    return { usage: { input, cached, written, writtenLong: written1h, output }, handles: [], unlinked: false };
  };
}
