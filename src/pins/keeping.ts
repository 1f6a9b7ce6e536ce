import { listObstacle } from './lending.ts';
import { isSteady, type Previous, type Situation } from './situation.ts';
import { covers, grow, holds, isLendable, type ToolList } from './tools.ts';

/** A turn that brought `n` new tools is followed, on average, by one that brings this share of `n`. */
const DISCOVERY_DECAY = 0.7;
/** And by this many more, even after a turn that brought none. */
const DISCOVERY_FLOOR = 1;

/** All that the conversation has declared, this request included. `sent` stands in where it is the same, or where that is too much to lend. */
export function ownedAfter(situation: Situation, sent: ToolList): ToolList {
  const { declared, previous, policy } = situation;
  if (!previous) return sent.set === declared.set ? sent : declared;
  const covered = covers(previous.owned, declared);
  if (covered && isSteady(previous, declared)) return previous.owned;
  const owned = covered
    ? previous.owned
    : grow(previous.owned.tools, declared, (tool) => isLendable(tool) && !policy.neverLend(tool.name));
  const obstacle = owned.set !== declared.set && listObstacle(situation, owned.size, owned.tools.length);
  if (obstacle === 'over-cap' || obstacle === 'tool-limit') return covers(sent, declared) ? sent : declared;
  return owned.set === sent.set ? sent : owned;
}

/** How many tools the conversation's next change should bring that `all` lacks. */
function expectedDiscoveries({ declared, agent }: Situation, previous: Previous, all: ToolList): number {
  const fresh = declared.tools.filter((tool) => !holds(previous.owned, tool)).length;
  // Only the number of the agent's other tools is used. It says too much where each conversation has a few of many.
  const library = Math.max(agent.catalogue.length, all.tools.length);
  const drawn = ((library - all.tools.length) * declared.tools.length) / library;
  return Math.min(drawn, DISCOVERY_DECAY * fresh + DISCOVERY_FLOOR);
}

/**
 * What sending `all` of the conversation's tools now should save on its next turn, if that is more than it costs.
 * While nearly every turn still brings a new tool, the next would miss anyway, and the app's list is cheaper to write.
 */
export function savingByKeeping(situation: Situation, all: ToolList): number | undefined {
  const { declared, previous, rates, instructionBytes, historyBytes, tokensPerByte } = situation;
  if (!previous) return undefined;
  const changeRate = (previous.turn.churn + 1) / (previous.turn.number + 1);
  const served = Math.exp(-expectedDiscoveries(situation, previous, all));
  const saving = (all.size + instructionBytes + historyBytes) * tokensPerByte * (rates.write - rates.read);
  const cost = (all.size - declared.size) * tokensPerByte * rates.write;
  return (1 - changeRate + changeRate * served) * saving > cost ? changeRate * served * saving : undefined;
}
