import { createParser } from 'eventsource-parser';
import stableStringify from 'fast-json-stable-stringify';
import type { Target } from './format.ts';

const TOOLS = '"<tools>"';

function backwards(key: string, value: any) {
  if (key === 'required' && Array.isArray(value)) return value.toReversed();
  const isPlain = value && typeof value === 'object' && !Array.isArray(value);
  return isPlain && key !== 'properties' ? Object.fromEntries(Object.entries(value).toReversed()) : value;
}

/** One member per line, with odd spacing, so that a body which was parsed and written again would show it. */
export function writeBody(members: Record<string, unknown>, respelled = false) {
  const lines = Object.entries({ ...members, tools: members.tools && JSON.parse(TOOLS) })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `"${key}" : ${JSON.stringify(value)}`);
  const tools = respelled
    ? JSON.stringify(members.tools ?? [], backwards, 1)
        .replaceAll('\n', '')
        .replaceAll('Use', '\\u0055se')
    : JSON.stringify(members.tools);
  return `{"top_p" : 1.0,\n${lines.join(',\n')}}`.replace(TOOLS, () => tools);
}

/** The text of a body without these top-level members. */
export function withoutMembers(body: string, names: string[]) {
  const members: string[] = [];
  let depth = 0;
  let start = body.indexOf('{') + 1;
  for (const { 0: token, index } of body.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],]/g)) {
    if (token === '{' || token === '[') depth++;
    else if (token === '}' || token === ']') depth--;
    if (depth === 0 || (depth === 1 && token === ',')) {
      members.push(body.slice(start, index));
      start = index + 1;
    }
  }
  return members.filter((member) => !names.includes(/"(\w+)"/.exec(member)![1]!)).join(',');
}

/** Equal for definitions that differ only in spelling. */
export function meaningOf(definition: unknown) {
  const sorted = JSON.stringify(definition, (key, value) =>
    key === 'required' && Array.isArray(value) ? (value as string[]).toSorted() : value,
  );
  return stableStringify(JSON.parse(sorted));
}

/** The JSON documents of a reply: its body, or each of its events. */
export async function post(
  { origin, tenant, base = '' }: Target,
  path: string,
  headers: Record<string, string>,
  body: string,
) {
  const response = await fetch(`${origin}${tenant ? `/t/${tenant}` : ''}${base}${path}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body,
  });
  const raw = await response.text();
  const documents: any[] = [];
  if (response.headers.get('content-type')?.includes('event-stream')) {
    createParser({ onEvent: ({ data }) => data !== '[DONE]' && documents.push(JSON.parse(data)) }).feed(raw);
  } else documents.push(JSON.parse(raw));
  return { ok: response.ok, raw, documents };
}
