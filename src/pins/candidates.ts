import { contestedNames, hasMoreThan, pinEntries } from './catalogue.ts';
import { savingByKeeping } from './keeping.ts';
import { listObstacle, mayLend } from './lending.ts';
import { meansItsShapes } from './own-list.ts';
import type { Situation } from './situation.ts';
import { covers, grow, holds, keepsShapes, lentBy, type Tool, type ToolList } from './tools.ts';

/** A list to send in place of the app's. */
export interface Candidate {
  list: ToolList;
  /** The previous turn's list and changes, to be brought up to date in-band. Any other candidate covers the app's. */
  inBand?: true | undefined;
  reason: string;
  /** What sending such lists has been worth to this agent, set against the price of this one request. */
  worth: number;
}

function withoutRepeats(first: readonly Tool[], second: readonly Tool[] = []): Tool[] {
  const names = new Set(first.map(({ name }) => name));
  return [...first, ...second.filter(({ name }) => !names.has(name))];
}

/** In the order in which `always` mode prefers them. */
export function candidates(situation: Situation): Candidate[] {
  const { declared, previous, agent, recent, pin, filed, sharing, warmth, capabilities } = situation;
  // The usual start: the agent has no tool that this request lacks.
  if (!previous && !filed && !(sharing && hasMoreThan(agent.catalogue, declared))) return [];
  const contested = contestedNames(agent.catalogue, warmth.now);
  const strict = meansItsShapes(situation);
  let pinned: Set<number> | undefined;
  // One long conversation can keep a list warm long after the app has retired or edited a tool of it.
  const isCurrent = (tool: Tool): boolean =>
    [previous?.sent, previous?.owned, filed].some((list) => list && holds(list, tool)) ||
    (pinned ??= new Set(pinEntries(agent.catalogue, declared, warmth.now).map(({ weight }) => weight))).has(
      tool.weight,
    );
  const lendable = (tool: Tool): boolean => mayLend(situation, tool) && !contested.has(tool.name) && isCurrent(tool);
  const serves = (list: ToolList): boolean =>
    covers(list, declared) && lentBy(list, declared).every(lendable) && (!strict || keepsShapes(list, declared));
  const grown = (base: readonly Tool[]): ToolList => {
    const list = grow(strict ? base.map((tool) => declared.byName.get(tool.name) ?? tool) : base, declared, lendable);
    return recent.find((other) => other.set === list.set && keepsShapes(other, list) && serves(other)) ?? list;
  };

  const found: Candidate[] = [];
  const gainPin = sharing || filed ? agent.gainPin : -Infinity;
  // A pin file is the operator's word that its write will pay, until the estimates say otherwise.
  const filedWorth = agent.gainPin < -agent.write ? agent.gainPin : Infinity;
  const usesFile = filed !== undefined && declared.tools.some((tool) => holds(filed, tool));
  if (previous) {
    const worth = Math.max(agent.gainKept, usesFile ? filedWorth : gainPin);
    const maskable =
      (capabilities.masks || capabilities.prefill) && previous.changes.length === 0 && serves(previous.sent);
    if (maskable) found.push({ list: previous.sent, reason: 'previous-turn', worth });
    else if (capabilities.inBand !== 'none' && previous.continues) {
      found.push({
        list: previous.sent,
        inBand: true,
        reason: 'previous-turn',
        worth: situation.isBound() ? Infinity : worth,
      });
    }
    // With no mask, any other list would be a miss and a change on top.
    if (!capabilities.masks && capabilities.inBand === 'full') return found;
    // No other lending list has more of this conversation cached than the one that it is on.
    const affordable = listObstacle(situation, previous.sent.size, previous.sent.tools.length) === undefined;
    if (maskable && affordable && worth >= 0 && warmth.now - previous.turn.at < warmth.ttlMs) return found;
  }
  if (usesFile) found.push({ list: grown(withoutRepeats(filed.tools, pin)), reason: 'pin-file', worth: filedWorth });
  else if (pin) {
    // A start that can read some other list needs the pin only for the changes to come.
    const overKeeping = agent.gainPinLater - Math.max(0, agent.gainKept);
    const worth = !previous && recent.some(serves) ? Math.min(gainPin, overKeeping) : gainPin;
    found.push({ list: grown(pin), reason: 'pin', worth });
  }
  if (previous) {
    const list = grown(previous.owned.tools);
    const saving = savingByKeeping(situation, list);
    // A conversation that changes its tools on most turns is its own evidence, if its turns come in time to be read.
    const evident = previous.turn.churn > 1 && warmth.now - previous.turn.at < warmth.ttlMs ? saving : undefined;
    const worth = saving === undefined ? Math.min(0, agent.gainKept) : Math.max(agent.gainKept, evident ?? -Infinity);
    found.push({ list, reason: 'grown', worth });
  }
  for (const list of recent) {
    if (serves(list)) found.push({ list, reason: 'warm-list', worth: Math.min(0, sharing ? gainPin : agent.gainKept) });
  }
  return found;
}
