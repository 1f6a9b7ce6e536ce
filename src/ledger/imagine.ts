import { addWeights } from '../hash.ts';
import { entryOf, pinEntries } from '../pins/catalogue.ts';
import { offeredBefore, referencesSize } from '../pins/in-band.ts';
import { savingByKeeping } from '../pins/keeping.ts';
import { listObstacle, wayObstacle } from '../pins/lending.ts';
import { isSteady, type Previous, type Situation } from '../pins/situation.ts';
import { covers, holds, type Tool, type ToolList } from '../pins/tools.ts';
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
    serial,
  } = list ?? { set: previous.turn.declared, bytes: previous.turn.declaredBytes };
  const before = offeredBefore(situation) ?? declared;
  const fresh = declared.tools.filter((tool) => !holds(previous.owned, tool) && !isOnPin(situation, serial, tool));
  const references = [
    ...before.tools.filter(({ name }) => !declared.byName.has(name)),
    ...declared.tools.filter((tool) => !holds(before, tool) && !fresh.includes(tool)),
  ];
  return {
    set,
    head,
    serial,
    bytes: fresh.reduce((sum, { size }) => sum + size, bytes + referencesSize(references)),
  };
}

function isOnPin({ agent }: Situation, serial: number | undefined, tool: Tool): boolean {
  return serial !== undefined && (entryOf(agent.catalogue, tool)?.serial ?? Infinity) <= serial;
}

function imaginePin(situation: Situation, kept: Imagined | undefined): ImaginedLists {
  const { declared, previous, agent, policy, warmth } = situation;
  const pinGrew = !declared.tools.every((tool) => entryOf(agent.catalogue, tool));

  // A conversation stays on the list that it has for as long as that covers its tools.
  const { pin: before, declared: set } = previous?.turn ?? {};
  if (before && declared.tools.every((tool) => isOnPin(situation, before.serial, tool)))
    return { kept, pin: before, pinGrew };
  const ownBefore =
    !before && previous?.sent.set === set && previous && covers(previous.sent, declared) ? previous.sent : undefined;

  const list = {
    set: declared.set,
    bytes: declared.size,
    serial: (agent.catalogue.at(-1)?.serial ?? 0) + Number(pinGrew),
  };
  let count = declared.tools.length;
  for (const { name, weight, size } of pinEntries(agent.catalogue, declared, warmth.now)) {
    if (declared.byName.has(name) || policy.neverLend(name)) continue;
    list.set = addWeights(list.set, weight);
    list.bytes += size;
    count++;
  }
  if (ownBefore && ownBefore.set !== list.set) {
    return {
      kept,
      pin: ifLendable(situation, { set: ownBefore.set, bytes: ownBefore.size }, ownBefore.tools.length),
      pinGrew,
    };
  }
  return { kept, pin: ifLendable(situation, list, count), pinGrew };
}

export function imagine(situation: Situation, owned: ToolList): ImaginedLists {
  const { declared, previous, capabilities } = situation;
  const none = { kept: undefined, pin: undefined, pinGrew: false };
  if (previous && isSteady(previous, declared))
    return { kept: previous.turn.kept, pin: previous.turn.pin, pinGrew: false };
  if (!previous && declared.tools.length === 0) return none;

  const masks = wayObstacle(situation, 'mask') === undefined;
  const inBand = wayObstacle(situation, 'in-band') === undefined;
  const anyChange = inBand && capabilities.inBand === 'full';
  if (!previous) return masks || (anyChange && !capabilities.boundPrefix) ? imaginePin(situation, undefined) : none;

  // What a conversation owns starts afresh when it is too much to lend.
  const withinCap = previous.owned.tools.every(({ name }) => owned.byName.has(name));
  const extend = previous.continues && (anyChange ? withinCap : inBand && covers(declared, previous.owned));
  const all = { set: owned.set, bytes: owned.size };
  const masked =
    masks && savingByKeeping(situation, owned) !== undefined
      ? ifLendable(situation, all, owned.tools.length)
      : undefined;
  const kept = extend ? extended(situation, previous, previous.turn.kept) : masked;
  if (masks) return imaginePin(situation, kept);
  return { kept, pin: extend ? extended(situation, previous, previous.turn.pin) : undefined, pinGrew: false };
}
