import type { Retrieval } from '../apis/api.ts';
import type { Caller } from '../engine/caller.ts';
import type { Engine } from '../engine/exchange.ts';
import { keys } from '../engine/keys.ts';
import { Patience, TO_RECALL } from '../engine/patience.ts';
import { decodeTurn } from '../engine/turns.ts';
import { ProxyError } from './errors.ts';
import type { Watch } from './relay.ts';

const FORWARDED: Watch = {
  plan: { name: 'untouched', reason: 'unknown-api', lent: [] },
  reply: undefined,
  kinds: [],
  mayRepeat: false,
  refusedRewrite: () => false,
  repeatAsOwn: () => undefined,
  answered: () => Promise.resolve(),
};

/** Unlike a request, which can be run again, a stored response will hold the call for ever. */
function callWithheld(): ProxyError {
  return new ProxyError('call_withheld', 'this stored response calls a tool that its request did not offer.');
}

/** A path that calls no model is passed on as it is, unless it fetches a stored reply to a request that toolpin rewrote. */
export async function watchForwarded(
  { state, storeWaitMs }: Engine,
  { scope }: Caller,
  retrieval: Retrieval | undefined,
): Promise<Watch> {
  if (!retrieval) return FORWARDED;
  const read = state.store.get(scope, [keys.handle(retrieval.handle)]);
  const records = await new Patience(storeWaitMs()).waitFor(read, TO_RECALL).catch(() => undefined);
  const view = records?.[0] === undefined ? undefined : decodeTurn(records[0]).view;
  if (records && !view) return FORWARDED;
  return {
    ...FORWARDED,
    plan: { name: 'untouched', reason: 'stored-response', lent: view?.lent ?? [] },
    reply: view ? retrieval.reply({ ...view, lent: new Set(view.lent) }) : retrieval.unrecordedReply(),
    withheldError: callWithheld,
  };
}
