import { listObstacle } from './lending.ts';
import { isSteady, type Situation } from './situation.ts';
import { covers, grow, holds, isLendable, type ToolList } from './tools.ts';

/** A turn that brought `n` new tools is followed, on average, by one that brings this share of `n`. */
const DISCOVERY_DECAY = 0.7;

/** All that the conversation has declared, this request included. `sent` stands in where it is the same, or where that is too much to lend. */
export function ownedAfter(situation: Situation, sent: ToolList): ToolList {
  const { declared, previous, policy } = situation;
  if (!previous) return sent.set === declared.set ? sent : declared;
  if (isSteady(previous, declared) && covers(previous.owned, declared)) return previous.owned;
  const owned = grow(previous.owned.tools, declared, (tool) => isLendable(tool) && !policy.neverLend(tool.name));
  const obstacle = owned.set !== declared.set && listObstacle(situation, owned.size, owned.tools.length);
  if (obstacle === 'over-cap' || obstacle === 'tool-limit') return covers(sent, declared) ? sent : declared;
  return owned.set === sent.set ? sent : owned;
}

/**
 * Whether to send `all` of the conversation's tools now. While nearly every turn still brings a new one, the next
 * turn would miss anyway, and the app's shorter list is the cheaper one to write.
 */
export function isTimeToKeep(situation: Situation, all: ToolList): boolean {
  const { declared, previous, rates, instructionBytes, historyBytes } = situation;
  if (!previous) return false;
  const fresh = declared.tools.filter((tool) => !holds(previous.owned, tool)).length;
  const changeRate = (previous.turn.churn + 1) / (previous.turn.number + 1);
  const served = 1 - changeRate + changeRate * Math.exp(-DISCOVERY_DECAY * fresh);
  const saving = (all.size + instructionBytes + historyBytes) * (rates.write - rates.read);
  return served * saving > (all.size - declared.size) * rates.write;
}
