import { agentIsOverdrawn, conversationIsOverdrawn } from './lending.ts';
import { NO_MARKS, type Marks } from './plan.ts';
import type { Situation } from './situation.ts';

/** The prefixes that a provider caches, each on its own. */
export interface Coverage extends Marks {
  tools: boolean;
}

export const FULL_COVERAGE: Coverage = { tools: true, opening: true, history: true };

/** One miss of a repeated opening may be the provider's bad luck. This many show that it needs a marker. */
export const OPENING_MISSES_THAT_TELL = 2;

/** What gets cached of the request as the app sent it, as far as the ledger has seen. */
export function appCoverage({ capabilities, coverage, agent }: Situation): Coverage {
  if (!capabilities.breakpoints) return FULL_COVERAGE;
  const unmarked = coverage.history && (agent.openingRead || agent.openingMisses < OPENING_MISSES_THAT_TELL);
  const opening = coverage.opening || unmarked;
  return { tools: coverage.tools || opening, opening, history: coverage.history };
}

export function withMarks(coverage: Coverage, marks: Marks): Coverage {
  if (!marks.opening && !marks.history) return coverage;
  const opening = coverage.opening || marks.opening;
  return { tools: coverage.tools || opening, opening, history: coverage.history || marks.history };
}

/** The markers to add: where a prefix is being repeated and not read, and reading it has been worth its writes. */
export function chooseMarks(situation: Situation): Marks {
  const { agent, markable, previous } = situation;
  const covered = appCoverage(situation);
  if ((covered.opening && covered.history) || situation.suspended.has('breakpoint')) return NO_MARKS;
  // A conversation that has paid for a write goes on to read it.
  const invested = previous?.turn.marked === true;
  if (invested ? conversationIsOverdrawn(situation) : agentIsOverdrawn(situation)) return NO_MARKS;
  const history = !covered.history && markable.history && markable.room > 0 && agent.gainHistoryMark > 0;
  const room = markable.room - Number(history);
  return { opening: !covered.opening && markable.opening && room > 0 && agent.gainOpeningMark > 0, history };
}
