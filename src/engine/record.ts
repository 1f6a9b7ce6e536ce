import type { Reply } from '../apis/api.ts';
import { DAY } from '../clock.ts';
import { lineChecksums } from '../ledger/chain.ts';
import type { Turn } from '../ledger/turn.ts';
import type { Plan } from '../pins/plan.ts';
import type { Situation } from '../pins/situation.ts';
import { holds } from '../pins/tools.ts';
import type { Assessment } from './assess.ts';
import { unlistedTools } from './changes.ts';
import { keys, TURN_LIFETIME } from './keys.ts';
import type { Recalled } from './recall.ts';
import type { State } from './state.ts';
import { saveTurn, type PendingTurn } from './turns.ts';

function viewOf({ declared, choice }: Situation, { name, list, lent }: Plan): Turn['view'] {
  if (name === 'untouched') return undefined;
  return {
    offered: declared.tools.map((tool) =>
      holds(list, tool) ? list.tools.indexOf(list.byName.get(tool.name)!) : (tool.text ?? -1),
    ),
    lent: lent.map((tool) => tool.name),
    maskedMode: name === 'masked' && choice.kind !== 'named' ? choice.kind : undefined,
  };
}

/** Lets a later request that names one of these replies as its parent find the turn. */
export function recordHandles(
  store: State['store'],
  { caller, situation }: Recalled,
  plan: Plan,
  turn: Turn,
  handles: readonly string[],
): Promise<void>[] {
  return handles.map((handle) => {
    const held = JSON.stringify({ view: viewOf(situation, plan), ...turn, items: '' } satisfies Turn);
    return store.set(caller.scope, keys.handle(handle), held, TURN_LIFETIME);
  });
}

/** Writes down an answered request. Nothing is written of one that the provider refused. */
export function record(
  { store, definitions, agents }: State,
  recalled: Recalled,
  plan: Plan,
  reply: Reply,
  { turn, owned, lesson }: Assessment,
): Promise<unknown> {
  const { prompt, chain, entry } = recalled;
  const { scope } = recalled.caller;
  const unsure = entry.stored === undefined;
  const newList = !entry.agent.lists.some(({ id }) => id === plan.list.id);

  const writes = definitions.saveList(scope, plan.list, unsure);
  // The definitions of earlier changes are on record, and need only be renewed once a day.
  const { previous } = recalled.situation;
  const renewed =
    unsure || !previous || previous.turn.guessed || Math.floor(previous.turn.at / DAY) !== Math.floor(turn.at / DAY);
  const changes = renewed ? plan.changes : plan.changes.slice(-1);
  if (changes.length > 0) writes.push(...definitions.saveTools(scope, unlistedTools(plan.list, changes), unsure));
  if (turn.owned) writes.push(...definitions.saveList(scope, owned, unsure));
  if (chain.instructionBytes > 0 && recalled.instructions === chain.instructions) {
    const lines = (): string => lineChecksums(prompt.instructionText());
    writes.push(...definitions.save(scope, keys.lines(chain.instructions), lines, unsure));
  }
  for (const alias of recalled.aliases) writes.push(...definitions.save(scope, alias, () => entry.key, unsure));
  if (reply.blockedCalls === 0) {
    writes.push(...saveTurn(store, definitions, scope, { prompt, chain, turn, owned }, reply.marks()));
  }
  writes.push(...recordHandles(store, recalled, plan, turn, reply.handles));
  writes.push(agents.teach(entry, lesson, unsure || (newList && plan.lent.length > 0)));
  return Promise.all(writes);
}

/** After a call to a lent tool: the retry of this request, and the rest of its conversation, go out as they are. */
export function stopLending({ store }: State, { caller, link, previousKey, situation }: Recalled): Promise<unknown> {
  const turn = situation.previous?.turn;
  return Promise.all([
    store.set(caller.scope, keys.retry(link), '1', TURN_LIFETIME),
    previousKey &&
      turn &&
      store.set(caller.scope, previousKey, JSON.stringify({ ...turn, stopped: 'mask-ignored' }), TURN_LIFETIME),
  ]);
}

/** Writes down an in-band change before it is sent: a reply that the app keeps part of is bound to it, even if toolpin dies. */
export function recordPending(
  { store }: State,
  { caller, link, situation }: Recalled,
  plan: Plan,
  { turn }: Assessment,
): Promise<void> {
  const pending: PendingTurn = {
    turn: { ...turn, owned: situation.previous?.turn.owned },
    list: plan.list === situation.previous?.sent ? [] : plan.list.tools,
    added: unlistedTools(plan.list, plan.changes.slice(-1)),
  };
  return store.set(caller.scope, keys.pending(link), JSON.stringify(pending), TURN_LIFETIME);
}
