import { unescape } from 'node:querystring';

const BELOW = '/**';
const DECODINGS = 3;
/** Separators, control characters, bytes that are not UTF-8, and escapes that decoding left. */
const UNSAFE_TEXT = /[\\/\p{Cc}\uFFFD]|%(?:[\da-f]{2}|u[\da-f]{4})/iu;
/** Windows drops trailing dots and spaces, and a URL's segment ends at `;`, `?` or `#`. */
const DOTS_OR_BLANK = /^\s*(?:\.[.\s]*(?:[;?#]|$)|$)/;

/** Whether a segment names a child, however the executor goes on to decode it. */
function staysBelow(segment: string): boolean {
  let text = segment.normalize('NFKC');
  for (let round = 0; round < DECODINGS; round++) text = unescape(text).normalize('NFKC');
  return !UNSAFE_TEXT.test(text) && !DOTS_OR_BLANK.test(text);
}

/** `unsafe`: it starts with the granted path, but could lead out of it. */
export function matchResource(granted: string, resource: string): 'match' | 'unsafe' | 'other' {
  if (!granted.endsWith(BELOW)) return granted === resource ? 'match' : 'other';
  const base = granted.slice(0, -'**'.length);
  if (!resource.startsWith(base)) return 'other';
  return resource.slice(base.length).split('/').every(staysBelow) ? 'match' : 'unsafe';
}

export const PATTERN_RULE = "may hold '*' only as a trailing '/**', and no '..' segment";

export function isPattern(granted: string): boolean {
  const base = granted.endsWith(BELOW) ? granted.slice(0, -BELOW.length) : granted;
  return !base.includes('*') && !base.split(/[/\\]/).includes('..');
}
