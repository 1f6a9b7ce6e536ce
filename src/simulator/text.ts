import { randomUUID } from 'node:crypto';

export const CHARS_PER_TOKEN = 4;
export const REASONING_TOKENS = 16;
/** Three tokens that follow the last cache point, so even an exact repeat reads three less than its input. */
export const REPLY_START = '<|response|>';

export function tokensIn(chars: number): number {
  return Math.ceil(chars / CHARS_PER_TOKEN);
}

export function newId(prefix: string): string {
  return prefix + randomUUID().replaceAll('-', '');
}

/** Cuts text into stream deltas: at least two where it can, and never inside a character. */
export function deltas(text: string): string[] {
  const size = Math.max(1, Math.min(12, Math.floor(text.length / 2)));
  return text.match(new RegExp(`.{1,${size}}`, 'gsu')) ?? [];
}
