import type { Api, PastReply, Prompt, Reply } from '../apis/api.ts';
import { digest } from '../hash.ts';
import { Chain } from '../ledger/chain.ts';
import type { Reading } from '../simulator/meter.ts';

/** A first message shorter than this, such as "Hello", may open any agent's conversation. */
const TELLING_BYTES = 48;

/** A logged request, read once for all routes. */
export interface Unanswered {
  api: Api;
  prompt: Prompt;
  /** Stands in for the reply that the log does not hold. */
  reply(reading: Reading): Reply;
}

/**
 * The engine knows a conversation by the reply that its next request repeats, and a log has no replies. So here each
 * reply is marked by what came before it, which the request that it answered and the next one both hold.
 */
export function readUnanswered(api: Api, bytes: Buffer, path: string): Unanswered {
  const prompt = api.read(bytes, path, {});
  const chain = new Chain(prompt, false);
  const pastReplies = prompt.pastReplies.bind(prompt);

  function markAt(index: number, earlier: PastReply | undefined): string {
    if (earlier?.mark.startsWith('call:')) return `after:${earlier.mark}`;
    const answered = prompt.history[index - 1];
    // The engine trusts a short text only where the instructions or the tools match too.
    if (!earlier && (!answered || answered.end - answered.start < TELLING_BYTES)) return 'text:?';
    return `after:${digest(`${earlier?.mark} ${chain.checksum(answered)}`)}`;
  }

  const mark = markAt(prompt.history.length, pastReplies(1)[0]);
  prompt.pastReplies = (limit) =>
    pastReplies(limit + 1)
      .map((reply, at, all) => ({ ...reply, mark: markAt(reply.index, all[at + 1]) }))
      .slice(0, limit);

  return {
    api: { ...api, read: () => prompt },
    prompt,
    reply: ({ usage, handles }) => ({
      usage,
      handles,
      blockedCalls: 0,
      finished: true,
      failed: false,
      marks: () => [mark],
      body: () => [],
      event: (data) => data,
      end: () => [],
    }),
  };
}
