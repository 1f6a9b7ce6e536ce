import {
  type Element,
  type Json,
  type Member,
  type Members,
  type Span,
  Unreadable,
  type UnreadableReason,
} from '../../base/json/scan.ts';
import { type Edit, setMember } from '../../base/json/splice.ts';
import type { Fields } from '../../base/json/values.ts';

/** Gemini takes every member's name in camel case or in snake case. */
export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** Of names in this code, never of a request's. */
const snakeNames = new Map<string, string>();

function snakeName(name: string): string {
  if (!snakeNames.has(name)) snakeNames.set(name, snakeCase(name));
  return snakeNames.get(name)!;
}

export function memberOf(members: Members, name: string): Member | undefined {
  const [camel, snake] = [members.get(name), members.get(snakeName(name))];
  if (camel && snake && camel !== snake) throw new Unreadable('duplicate-member');
  return camel ?? snake;
}

export function fieldOf(fields: Fields, name: string): unknown {
  return fields[name] ?? fields[snakeName(name)];
}

export function isObjectAt({ bytes }: Json, { start }: Span): boolean {
  return bytes[start] === '{'.charCodeAt(0);
}

/** The objects of a list, where a lone object stands for a list of one. */
export function objectsOf(json: Json, member: Member | undefined, reason: UnreadableReason): Element[] {
  if (!json.isSet(member)) return [];
  const spans = member.elements ?? [member];
  if (!spans.every((span) => isObjectAt(json, span))) throw new Unreadable(reason);
  return spans;
}

/** Sets members of the object at `path`, which is made if need be. Its other members stay. `spell` names a new one. */
export function setAt(
  json: Json,
  members: Members,
  path: readonly string[],
  values: Record<string, string>,
  spell = (name: string): string => name,
): Edit[] {
  const [name, ...rest] = path;
  const set = (key: string, value: string): Edit =>
    setMember(members, memberOf(members, key)?.key ?? spell(key), value);
  if (name === undefined) return Object.entries(values).map(([key, value]) => set(key, value));
  const inner = json.members(memberOf(members, name));
  if (inner.size > 0) return setAt(json, inner, rest, values, spell);
  const innermost = Object.entries(values).map(([key, value]) => `"${spell(key)}":${value}`);
  return [
    set(
      name,
      rest.reduceRight((value, key) => `{"${spell(key)}":${value}}`, `{${innermost.join(',')}}`),
    ),
  ];
}
