import stableStringify from 'fast-json-stable-stringify';
import { digest } from '../../hash.ts';
import { fieldsOf, isFields, listOf, textOf, type Fields } from '../../json/values.ts';
import type { Said } from '../history.ts';
import { fieldOf } from './members.ts';

/** A lone part stands for a list of one. */
export function partsOf(parts: unknown): Fields[] {
  return listOf(isFields(parts) ? [parts] : parts);
}

export function callsIn(parts: readonly Fields[]): Fields[] {
  return parts.map((part) => fieldOf(part, 'functionCall')).filter(isFields);
}

/** A call is known by its name and arguments: Gemini often gives it no id, and frameworks add or drop their own. */
export function saidIn(parts: readonly Fields[]): Said {
  const call = callsIn(parts).find(({ name }) => name);
  return {
    callId: call && digest(stableStringify([call.name, fieldsOf(call.args)])),
    text: parts.map((part) => (part.thought ? '' : (textOf(part.text) ?? ''))).join(''),
  };
}

/** Any conversation may make the same call, so it counts for no more than a short text. */
export function asCommonMark(mark: string): string {
  return mark.startsWith('call:') ? `text:${mark}` : mark;
}
