// The list of all that a conversation has declared, which needs no tenant to be lent.
import { isSteady, type PlanInput } from '../domain/lookup.ts';
import { covers, grow, holds, isLendable, type Tool, type ToolList } from '../domain/tool.ts';
import { overCap } from './lending.ts';
import { promptTokens } from './pricing.ts';

/** A turn that brought `n` new tools is followed, on average, by one that brings 0.7 `n` + 1. A guess. */
const DISCOVERY_DECAY = 0.7;
const DISCOVERY_BASE = 1;

/** All that the conversation has declared, this request included. When that is too much to lend, it keeps only what was sent. */
export function ownedAfter(input: PlanInput, sent: ToolList): ToolList {
  const { prompt, previous, permissions } = input;
  const declared = prompt.tools;
  const covered = previous !== undefined && covers(previous.owned, declared);
  if (covered && isSteady(input)) return previous.owned;
  if (!previous) return declared.setHash === sent.setHash ? sent : declared;
  const mayKeep = (tool: Tool): boolean => isLendable(tool) && !permissions.neverLend(tool.name);
  const all = covered ? previous.owned : grow(previous.owned.tools, declared, mayKeep);
  const owned = overCap(input, all.tools.length, all.tokens)
    ? grow(all.tools, declared, (tool) => mayKeep(tool) && holds(sent, tool))
    : all;
  // Reusing the list that was sent saves storing a second one.
  return owned.setHash === sent.setHash ? sent : owned;
}

/**
 * What sending `all` of the conversation's tools now should save on its next turn, if that is more than it costs.
 * Take an app that changes its tools on every turn, and has shown 24 of its 30, 10 at a time. The next 10 hold about
 * 2 new ones, so `all` serves them with a chance of e^-2. That share of a saved write must pay for writing 14 more tools.
 */
export function savingByKeeping(input: PlanInput, all: ToolList): number | undefined {
  const { prompt, previous, agent, model, size } = input;
  if (!previous) return undefined;
  const declared = prompt.tools.tools;
  const fresh = declared.filter((tool) => !holds(previous.owned, tool)).length;
  const library = Math.max(agent.catalogue.length, all.tools.length);
  const drawn = ((library - all.tools.length) * declared.length) / library;
  const served = Math.exp(-Math.min(drawn, DISCOVERY_DECAY * fresh + DISCOVERY_BASE));
  const changeRate = (previous.turn.tools.churn + 1) / (previous.turn.number + 1);
  const readable = promptTokens(input, all) - Math.max(0, size.history - size.unedited);
  const saving = readable * (model.rates.write - model.rates.read);
  const cost = (all.tokens - prompt.tools.tokens) * size.scale * model.rates.write;
  return (1 - changeRate + changeRate * served) * saving > cost ? changeRate * served * saving : undefined;
}
