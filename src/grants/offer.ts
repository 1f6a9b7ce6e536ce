import type { Prompt } from '../apis/api.ts';
import { digest } from '../hash.ts';
import { Chain } from '../ledger/chain.ts';
import type { Previous } from '../pins/situation.ts';
import type { Offer } from './conversations.ts';

/** What recall found: a request's previous turn if any, and the hash of its instructions. */
export interface Memory {
  previous: Pick<Previous, 'turn' | 'exact'> | undefined;
  instructions: string;
}

const UNREADABLE: Offer = { tools: [], instructions: '', aliases: [], id: '', untraced: 'otherwise' };

/** The app's own `tool_choice` takes a tool off the list as surely as leaving it out. */
function callable({ tools, choice }: Prompt): string[] {
  const names = [...tools.byName.keys()].sort();
  return choice.kind === 'named' ? names.filter((name) => choice.names.includes(name)) : names;
}

/**
 * What a request offers, and how to find its conversation. `prompt` is absent if the body could not be read, and
 * `memory` if the store could not. A conversation's id is the hash of its first request, which a whole history repeats.
 */
export function offerOf(prompt: Prompt | undefined, memory: Memory | undefined): Offer | undefined {
  if (!prompt) return UNREADABLE;
  const previous = memory?.previous;
  // No tools and other instructions: a title or a summary of the conversation, and not its next turn.
  if (previous && prompt.tools.tools.length === 0 && previous.turn.instructions !== memory.instructions)
    return undefined;

  const chain = new Chain(prompt, false);
  const offer = { tools: callable(prompt), instructions: chain.instructions, untraced: undefined };
  if (prompt.conversation !== undefined) return { ...offer, aliases: [], id: digest(prompt.conversation) };

  const replies = prompt.pastReplies(Infinity).map(({ index }) => index);
  const links = chain.links([...replies.toReversed(), prompt.history.length]);
  const recalled = previous?.turn.conversation;
  if (recalled !== undefined) return { ...offer, aliases: previous!.exact ? [recalled] : links, id: recalled };
  const byId = prompt.parent !== undefined && !previous ? 'by-id' : undefined;
  const untraced = byId ?? (!memory && replies.length > 0 ? 'otherwise' : undefined);
  return { ...offer, aliases: links, id: links.at(-1)!, untraced };
}
