import { prefixKey } from '../ledger/warmth.ts';
import type { Situation } from './situation.ts';
import { covers, keepsShapes, type ToolList } from './tools.ts';

/** After this many new conversations with the same bytes, a new order of `properties` is taken as meant. */
const OPENINGS_THAT_MEAN_IT = 3;

export function meansItsShapes({ agent, declared, previous }: Situation): boolean {
  const seen = agent.reshaped.find(([list]) => list === declared.id)?.[1] ?? 0;
  return !previous && seen + 1 >= OPENINGS_THAT_MEAN_IT;
}

/** The app's own definitions, in the order and spelling that the provider has cached. */
export function ownList(situation: Situation): ToolList {
  const { declared, previous, recent, warmth } = situation;
  const strict = meansItsShapes(situation);
  // Thinking that is bound to another spelling would make the app's own request an error.
  const usable = situation.capabilities.boundPrefix
    ? recent.filter(({ tools }) =>
        tools.every(({ name, spelling }) => declared.byName.get(name)?.spelling === spelling),
      )
    : recent;
  const same = [...(previous ? [previous.sent] : []), ...usable].filter(
    (list) => list.set === declared.set && covers(list, declared) && (!strict || keepsShapes(list, declared)),
  );
  const [first = declared] = same;
  if (same.length < 2) return first;
  // Of several spellings, the one that this conversation has cached wins, then an order of properties that was meant.
  const context = situation.context({});
  const isDeep = (list: ToolList): boolean =>
    warmth.depths.some(([key]) => key === prefixKey('sent', context, list.weight));
  return same.find(isDeep) ?? same.find((list) => list.id === declared.id && !keepsShapes(first, list)) ?? first;
}
