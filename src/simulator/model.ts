import { createHash } from 'node:crypto';
import { REASONING_TOKENS, tokensIn } from './text.ts';
import type { Answer, Turn } from './types.ts';

export function outputTokens({ text = '', calls = [], reasoning }: Answer): number {
  const said = text + calls.map(({ name, arguments: input = '{}' }) => name + input).join('');
  return tokensIn(said.length) + (reasoning ? REASONING_TOKENS : 0);
}

/**
 * Calls each callable tool that the last user message or tool result names as `call:NAME`. Its text does not depend
 * on the tools, so a conversation runs the same way directly and through a proxy.
 */
export function defaultModel({ callable, required, lastItem, depth }: Turn): Answer {
  const asks = lastItem.role === 'user' || lastItem.role === 'tool';
  const names = (asks ? (lastItem.text.match(/(?<=call:)[\w-]+/g) ?? []) : []).filter((name) =>
    callable.includes(name),
  );
  const called = names.length === 0 && required ? callable.slice(0, 1) : names;
  if (called.length > 0) return { calls: called.map((name) => ({ name })) };
  const digest = createHash('sha256').update(`${depth} ${lastItem.text}`).digest('hex').slice(0, 8);
  return { text: `This is simulated answer ${digest}.` };
}
