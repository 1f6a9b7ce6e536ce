import { ProxyError } from '../base/errors.ts';
import type { Caller } from '../domain/caller.ts';
import type { Patch } from '../domain/instructions.ts';
import { ownPlan } from '../domain/plan.ts';
import { NO_TOOLS } from '../domain/tool.ts';
import type { Format } from '../formats/format.ts';
import type { Read } from '../state/find-turn.ts';
import { keys } from '../state/keys.ts';
import { legacyResponseKey, legacyView } from '../state/legacy.ts';
import { ownerOf } from '../state/rotation.ts';
import { decodeRecord } from '../state/turn-record.ts';
import { keyFrom, unsealJson } from '../state/sealed.ts';
import { TimeBudget } from '../store/time-budget.ts';
import type { Attempt, Pipeline } from './contract.ts';
import { noteError } from './exchange.ts';

/** How to relay the fetch of a reply that the provider stores. `undefined` if its request went out as the app's own. */
export async function fetchStoredReply(
  pipeline: Pipeline,
  { scope: own, sharedScope }: Caller,
  format: Format,
  id: string,
): Promise<Attempt | undefined> {
  const { state, storeWaitMs } = pipeline;
  const budget = new TimeBudget(storeWaitMs());
  const read = (space: string, wanted: readonly string[]): ReturnType<Read> =>
    budget.wait(state.store.get(space, wanted)).catch(() => []);
  // The provider decides who may fetch it, so a later token is shown what an earlier one would have been.
  const scope = (sharedScope && (await ownerOf((wanted) => read(sharedScope, wanted), id))) || own;
  const unsaved = state.turns.unsavedView(scope, id);
  const [text, legacy] = await read(scope, [keys.response(id), legacyResponseKey(id)]);
  const view = unsaved ?? decodeRecord(text)?.view ?? (legacy === undefined ? undefined : legacyView(legacy));
  const patches = view?.instructions ? (unsealJson(keyFrom(id, scope), view.instructions) as Patch[]) : undefined;
  const reply = view || (text ?? legacy) === undefined ? format.storedReply?.(view, patches) : undefined;

  /** A stored response holds its call for ever. The app can only ask again, and that counts as a retry. */
  function callWithheld(): ProxyError {
    const [prefixHash, withheld = 0] = view?.request ?? [];
    if (prefixHash)
      state.turns.noteWithheld(own, prefixHash, withheld + 1).catch((error: unknown) => noteError(pipeline, error));
    return new ProxyError('call_withheld', 'this stored response calls a tool that its request did not offer.');
  }
  return (
    reply && {
      plan: ownPlan(NO_TOOLS, 'stored-response'),
      pieces: undefined,
      headers: undefined,
      words: {},
      reply,
      isGuarded: true,
      mayBeRefused: false,
      mayRepeat: false,
      errorFor: (cause, isBroken) => (reply.blockedCalls > 0 && !isBroken ? callWithheld() : cause),
    }
  );
}
