import { LRUCache } from 'lru-cache';
import type { Prompt } from '../apis/api.ts';
import { digest } from '../hash.ts';
import type { Chain } from '../ledger/chain.ts';
import { keys } from './keys.ts';

const EDGE_BYTES = 96;
/** Dates, times of day, epoch times and UUIDs. A plain number may well be all that tells two agents apart. */
const STAMP =
  /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?|\b1\d{9}(?:\d{3})?\b/gi;

const timelessByInstructions = new LRUCache<string, string[]>({ max: 10_000 });

/** Names the instructions less their timestamps, if they have any. */
function timeless(prompt: Prompt, chain: Chain): string[] {
  let names = timelessByInstructions.get(chain.instructions);
  if (!names) {
    const text = prompt.instructions.map(({ start, end }) => prompt.bytes.toString('latin1', start, end)).join('');
    const unstamped = text.replace(STAMP, '');
    timelessByInstructions.set(chain.instructions, (names = unstamped === text ? [] : [digest(unstamped)]));
  }
  return names;
}

/**
 * An agent is known by its instructions. Failing that it is known by an alias: those instructions less their
 * timestamps, its opening tools, or, if it has no tools, either end of its text.
 */
export function agentKeys(api: string, prompt: Prompt, chain: Chain): { own: string; aliases: () => string[] } {
  const { tools, instructions } = prompt;
  const [first, last] = [instructions[0], instructions.at(-1)];
  if (!first || !last) return { own: keys.agent(`${api} ${tools.set}`), aliases: () => [] };
  const text = `${chain.instructions} ${chain.uncachedBytes && chain.checksum(prompt.restated)}`;
  const edges = (): string[] =>
    [
      { start: first.start, end: Math.min(first.end, first.start + EDGE_BYTES) },
      { start: Math.max(last.start, last.end - EDGE_BYTES), end: last.end },
    ].map((edge) => `edge ${chain.checksum(edge)}`);
  // The text is an alias too, so that an agent whose instructions were edited is still known when its tools change.
  const identities = (): unknown[] => {
    const unstamped = chain.uncachedBytes > 0 ? [] : timeless(prompt, chain);
    return tools.tools.length > 0 ? [text, ...unstamped, tools.set] : [...unstamped, ...edges()];
  };
  return {
    own: keys.agent(`${api} ${text}`),
    aliases: () => identities().map((identity) => keys.alias(`${api} ${String(identity)}`)),
  };
}
