import { addWeights } from '../hash.ts';
import { pinEntries } from '../pins/catalogue.ts';
import { offeredBefore, referencesSize } from '../pins/in-band.ts';
import { savingByKeeping } from '../pins/keeping.ts';
import { listObstacle, wayObstacle } from '../pins/lending.ts';
import { isSteady, type Previous, type Situation } from '../pins/situation.ts';
import { covers, holds, type ToolList } from '../pins/tools.ts';
import type { Imagined } from './turn.ts';

/** The lists that the two lending lanes would send; `undefined` where that is the app's own. */
export interface ImaginedLists {
  kept: Imagined | undefined;
  pin: Imagined | undefined;
  /** The request declared a tool that the agent never had. */
  pinGrew: boolean;
}

function ifLendable(situation: Situation, list: Imagined, count: number): Imagined | undefined {
  const lends = count > situation.declared.tools.length;
  return lends && listObstacle(situation, list.bytes, count) === undefined ? list : undefined;
}

/** A lane's list with this turn's change said in-band. */
function extended(situation: Situation, previous: Previous, list: Imagined | undefined): Imagined {
  const { declared } = situation;
  const {
    set,
    bytes,
    head = bytes,
    members,
  } = list ?? { set: previous.turn.declared, bytes: previous.turn.declaredBytes };
  const before = offeredBefore(situation) ?? declared;
  const fresh = declared.tools.filter((tool) => !holds(previous.owned, tool) && !members?.includes(tool.weight));
  const references = [
    ...before.tools.filter(({ name }) => !declared.byName.has(name)),
    ...declared.tools.filter((tool) => !holds(before, tool) && !fresh.includes(tool)),
  ];
  return {
    set,
    head,
    members,
    bytes: fresh.reduce((sum, { size }) => sum + size, bytes + referencesSize(references)),
  };
}

function imaginePin(situation: Situation): Pick<ImaginedLists, 'pin' | 'pinGrew'> {
  const { declared, previous, agent, policy, warmth } = situation;
  const entries = pinEntries(agent.catalogue, declared, warmth.now);
  const pinGrew = entries.filter(({ name }) => declared.byName.has(name)).length < declared.tools.length;

  // A conversation stays on the list that it has for as long as that covers its tools.
  let list = previous?.turn.pin;
  if (previous && !list && previous.sent.set === previous.turn.declared) {
    const { set, size, tools } = previous.sent;
    list = { set, bytes: size, members: tools.map(({ weight }) => weight) };
  }
  const held = new Set(list?.members);
  if (!list || !declared.tools.every(({ weight }) => held.has(weight))) {
    const spare = entries.filter(({ name }) => !declared.byName.has(name) && !policy.neverLend(name));
    const tools = [...declared.tools, ...spare];
    const members = tools.map(({ weight }) => weight);
    list = { set: members.reduce(addWeights, 0), bytes: tools.reduce((sum, { size }) => sum + size, 0), members };
  }
  return { pin: ifLendable(situation, list, list.members?.length ?? 0), pinGrew };
}

export function imagine(situation: Situation, owned: ToolList): ImaginedLists {
  const { declared, previous, capabilities } = situation;
  const none = { kept: undefined, pin: undefined, pinGrew: false };
  if (previous && isSteady(previous, declared)) return { ...none, kept: previous.turn.kept, pin: previous.turn.pin };
  if (!previous && declared.tools.length === 0) return none;

  const masks = wayObstacle(situation, 'mask') === undefined;
  const inBand = wayObstacle(situation, 'in-band') === undefined;
  const anyChange = inBand && capabilities.inBand === 'full';
  if (!previous)
    return masks || (anyChange && !capabilities.boundPrefix) ? { ...none, ...imaginePin(situation) } : none;

  // What a conversation owns starts afresh when it is too much to lend.
  const withinCap = previous.owned.tools.every(({ name }) => owned.byName.has(name));
  const extend = previous.continues && (anyChange ? withinCap : inBand && covers(declared, previous.owned));
  const all = { set: owned.set, bytes: owned.size };
  const masked =
    masks && savingByKeeping(situation, owned) !== undefined
      ? ifLendable(situation, all, owned.tools.length)
      : undefined;
  const kept = extend ? extended(situation, previous, previous.turn.kept) : masked;
  if (masks) return { kept, ...imaginePin(situation) };
  return { ...none, kept, pin: extend ? extended(situation, previous, previous.turn.pin) : undefined };
}
