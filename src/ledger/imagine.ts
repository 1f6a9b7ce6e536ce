import { addWeights } from '../hash.ts';
import { pinEntries } from '../pins/catalogue.ts';
import { isTimeToKeep } from '../pins/keeping.ts';
import { sizeObstacle } from '../pins/lending.ts';
import { isSteady, type Situation } from '../pins/situation.ts';
import type { ToolList } from '../pins/tools.ts';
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
  return lends && sizeObstacle(situation, { size: list.bytes }, count) === undefined ? list : undefined;
}

function imagineKept(situation: Situation, owned: ToolList): Imagined | undefined {
  const list = { set: owned.set, bytes: owned.size };
  return isTimeToKeep(situation, owned) ? ifLendable(situation, list, owned.tools.length) : undefined;
}

function imaginePin(situation: Situation): Pick<ImaginedLists, 'pin' | 'pinGrew'> {
  const { declared, previous, agent, policy, warmth } = situation;
  const entries = pinEntries(agent.catalogue, declared, warmth.now);
  const pinGrew = entries.filter(({ name }) => declared.byName.has(name)).length < declared.tools.length;

  // A conversation stays on the list that it has for as long as that covers its tools.
  let list = previous?.turn.pin;
  if (previous && !list && previous.sent.set === previous.turn.declared) {
    list = {
      set: previous.sent.set,
      bytes: previous.sent.size,
      members: previous.sent.tools.map(({ weight }) => weight),
    };
  }
  const held = new Set(list?.members);
  if (!list || !declared.tools.every(({ weight }) => held.has(weight))) {
    const tools = [
      ...declared.tools,
      ...entries.filter(({ name }) => !declared.byName.has(name) && !policy.neverLend(name)),
    ];
    const members = tools.map(({ weight }) => weight);
    list = { set: members.reduce(addWeights, 0), bytes: tools.reduce((sum, { size }) => sum + size, 0), members };
  }
  return { pin: ifLendable(situation, list, list.members?.length ?? 0), pinGrew };
}

export function imagine(situation: Situation, owned: ToolList): ImaginedLists {
  const { declared, previous, capabilities } = situation;
  if (previous && isSteady(previous, declared))
    return { kept: previous.turn.kept, pin: previous.turn.pin, pinGrew: false };
  if (!capabilities.masks || (!previous && declared.tools.length === 0))
    return { kept: undefined, pin: undefined, pinGrew: false };
  return { kept: imagineKept(situation, owned), ...imaginePin(situation) };
}
