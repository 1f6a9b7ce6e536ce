import type { Json, Member, Members, Span } from './scan.ts';

const SPACE = 0x20;
const COMMA = 0x2c;

/** Replaces a span with bytes, or with text that holds one byte per character. An empty span inserts. */
export interface Edit extends Span {
  text: string | Buffer;
}

function inOrder(edits: readonly Edit[]): readonly Edit[] {
  return edits.length < 2 ? edits : edits.toSorted((a, b) => a.start - b.start || a.end - b.end);
}

/** The edited bytes as pieces, so that a large body is never copied. */
export function splice(bytes: Buffer, edits: readonly Edit[]): Buffer[] {
  const pieces: Buffer[] = [];
  let at = 0;
  for (const { start, end, text } of inOrder(edits)) {
    if (start > at) pieces.push(bytes.subarray(at, start));
    if (text.length > 0) pieces.push(typeof text === 'string' ? Buffer.from(text, 'latin1') : text);
    at = end;
  }
  if (at < bytes.length) pieces.push(bytes.subarray(at));
  return pieces;
}

export function spliceText(text: string, edits: readonly Edit[]): string {
  let result = '';
  let at = 0;
  for (const edit of inOrder(edits)) {
    result += text.slice(at, edit.start) + edit.text.toString('latin1');
    at = edit.end;
  }
  return result + text.slice(at);
}

export function replace({ start, end }: Span, text: Edit['text']): Edit {
  return { start, end, text };
}

export function insert(at: number, text: string): Edit {
  return { start: at, end: at, text };
}

/** Puts text around a span, which another edit may still replace. */
export function wrap({ start, end }: Span, before: string, after: string): Edit[] {
  return [insert(start, before), insert(end, after)];
}

/** Replaces a member's value, or adds the member to an object that has at least one. */
export function setMember(members: Members, key: string, value: Edit['text']): Edit {
  const member = members.get(key);
  if (member) return replace(member, value);
  let end = 0;
  for (const other of members.values()) end = other.end;
  return insert(end, `,"${key}":${value.toString('latin1')}`);
}

/** A member with the comma that joins it to a neighbour. */
export function wholeMember({ bytes }: Json, member: Member): Span {
  let before = member.keyStart - 1;
  while (bytes[before]! <= SPACE) before--;
  if (bytes[before] === COMMA) return { start: before, end: member.end };
  let after = member.end;
  while (bytes[after]! <= SPACE) after++;
  if (bytes[after] !== COMMA) return { start: member.keyStart, end: member.end };
  do after++;
  while (bytes[after]! <= SPACE);
  return { start: member.keyStart, end: after };
}
