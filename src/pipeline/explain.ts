// Gives a miss its cause and its cost, and says whether it is part of a deploy.
import {
  BENIGN_CAUSES,
  type Comparison,
  explainChange,
  explainUnchanged,
  type Explanation,
} from '../diagnosis/cause.ts';
import { beginningsOf } from '../diagnosis/first-message.ts';
import { areUnrelated, sketchOf } from '../diagnosis/likeness.ts';
import { isMiss, staticTokens } from '../diagnosis/outcome.ts';
import { isRollout, ROLLOUT_MS, versionOf } from '../diagnosis/rollout.ts';
import { isOn, lineFor, tenantToName } from '../domain/repairs.ts';
import type { Miss, Report } from '../domain/report.ts';
import { preventingRepair } from '../planner/prevention.ts';
import { settingToOutlast } from '../providers/lifetimes.ts';
import { type Answered, comparisonOf, saveOutlines, unchangedOf } from './evidence.ts';

export type Findings = Pick<Report, 'outcome' | 'warm' | 'rollout' | 'expectedTokens' | 'miss'>;

/** A repeat of less than half of a history is not looked for. */
const BEGINNINGS_KEPT = 3;

function missOf(
  { lookup, caller, format, turn, reply, assessment, tariff }: Answered,
  { cause, place, changes }: Explanation,
  tokens: number,
  pauseMs = Infinity,
): Miss {
  const { model } = lookup.input;
  const { write, input, read } = model.rates;
  const usage = reply.usage!;
  const units = tokens * ((usage.written > 0 ? write : input) - read);
  const price = tariff?.(usage.input).input;
  const { policy, tenant } = caller;
  const repair = preventingRepair(lookup.input, assessment.shadows, assessment.estimate, {
    cause,
    place,
    changes,
    tokens,
  });
  return {
    cause,
    place,
    changes,
    tokens,
    units,
    dollars: price && units * price,
    ownCacheKey: turn.trend.ownKey,
    mayLend: model.capabilities.masks || model.capabilities.inBand === 'full' || undefined,
    longerLifetime: cause === 'expired' ? settingToOutlast(pauseMs, format, model) : undefined,
    preventedBy: repair && {
      repair,
      line: isOn(repair, policy) ? undefined : lineFor(repair, tenantToName(repair, policy, tenant)),
    },
  };
}

function isPartOfDeploy(
  { state: { sightings }, lookup, assessment, turn }: Answered,
  agent: string,
  found: Explanation,
): boolean {
  const before = lookup.input.previous?.turn;
  const [from, to] = [before && versionOf(before.sent, turn.trend), versionOf(turn.sent, turn.trend)];
  const change = `${agent} ${from} ${to}`;
  const { at } = turn.sent;
  const seen = sightings.get(change);
  const firstSeenAt = seen && at - seen.last < ROLLOUT_MS ? seen.first : undefined;
  if (before) sightings.set(change, { first: firstSeenAt ?? at, last: at });
  return isRollout(found, {
    before: before?.trend,
    after: turn.trend,
    isShift: from !== to,
    firstSeenAt,
    startsSo: sightings.has(`${agent} starts ${to}`),
    isWarmNow: assessment.staticWarmNow,
  });
}

/** How many tokens of a start's history were not read, though a recent start of this agent began with them too. */
function unreadBeginning(
  { state: { sightings }, lookup, prompt, assessment: { sent } }: Answered,
  agent: string,
): number {
  const { model, size, midway, now } = lookup.input;
  const { breakpoints, minTokens } = model.capabilities;
  if (midway || !breakpoints || sent.read === undefined || sent.read > staticTokens(sent) + size.history / 4) return 0;
  const keyOf = (name: string): string => `${agent} begins ${sent.key} ${name}`;
  const beginnings = beginningsOf(prompt).slice(0, BEGINNINGS_KEPT);
  const repeated = beginnings.find(({ name }) => now - (sightings.get(keyOf(name))?.last ?? -Infinity) < sent.ttlMs);
  for (const { name } of beginnings) sightings.set(keyOf(name), { first: now, last: now });
  const tokens = Math.round((sent.tokens - staticTokens(sent)) * (repeated?.share ?? 0));
  return tokens >= minTokens ? tokens : 0;
}

/**
 * Whether a start's instructions are no version of any that its agent has lately sent. Prompts that share their tools
 * count as one agent, so its last start may be another prompt's.
 */
function isNewPrompt({ state: { sightings }, lookup }: Answered, agent: string, { before, now }: Comparison): boolean {
  const { previous, now: at } = lookup.input;
  if (previous || !before.instructions || !now.instructions) return false;
  if (!areUnrelated(before.instructions, now.instructions)) return false;
  const keyOf = (value: number): string => `${agent} says ${value}`;
  const [old, current] = [sketchOf(before.instructions).map(keyOf), sketchOf(now.instructions).map(keyOf)];
  const isKnown = current.some((key) => at - (sightings.get(key)?.last ?? -Infinity) < now.sent.ttlMs);
  for (const key of old) sightings.set(key, { first: before.sent.at, last: before.sent.at });
  for (const key of current) sightings.set(key, { first: at, last: at });
  return !isKnown;
}

export async function explainOutcome(answered: Answered): Promise<Findings> {
  const { state, scope, lookup, prompt, assessment, reply } = answered;
  const { size, midway, now } = lookup.input;
  const { expected, sent } = assessment;
  const comparison = isMiss(assessment.outcome) ? await comparisonOf(answered) : undefined;
  const change = comparison && explainChange(comparison);
  const outcome = change ? assessment.outcome : assessment.lenient;
  const found = change ?? (isMiss(assessment.outcome) ? explainUnchanged(unchangedOf(answered)) : undefined);

  const agent = scope + lookup.agent.key;
  const seen = { first: now, last: now };
  if (!midway) state.sightings.set(`${agent} starts ${versionOf(sent, answered.turn.trend)}`, seen);
  // Outlines of messages cost time and space, so they are kept only for an agent that has been seen to edit its history.
  if (found?.cause === 'history_changed') state.sightings.set(`${agent} edits`, seen);
  if (prompt.parent === undefined && state.sightings.get(`${agent} edits`)) saveOutlines(answered);

  const unread = unreadBeginning(answered, agent);
  if (unread > 0 && !found) {
    const miss = missOf(answered, { cause: 'no_breakpoint', place: 'first-message' }, unread);
    return { outcome: 'partial', warm: true, rollout: false, expectedTokens: sent.read! + unread, miss };
  }

  const unwarm = { outcome, warm: false, rollout: false, expectedTokens: 0, miss: undefined };
  if (comparison && isNewPrompt(answered, agent, comparison)) return { ...unwarm, outcome: 'cold' };
  if (outcome === 'hit') {
    const uncached = Math.round(size.uncached);
    const miss =
      uncached > 0 ? missOf(answered, { cause: 'no_breakpoint', place: 'instructions' }, uncached) : undefined;
    return { outcome, warm: true, rollout: false, expectedTokens: expected.tokens, miss };
  }
  // The provider gets the benefit of any doubt. Another cause of a doubtful miss is named, and does not alert.
  if (!found || (found.cause === 'provider' && !isMiss(outcome))) return unwarm;
  const miss = missOf(
    answered,
    found,
    expected.tokens - reply.usage!.cached!,
    comparison && now - comparison.before.sent.at,
  );
  if (BENIGN_CAUSES.has(found.cause) || !isMiss(outcome)) return { ...unwarm, outcome: 'cold', miss };
  return {
    outcome,
    warm: true,
    rollout: isPartOfDeploy(answered, agent, found),
    expectedTokens: expected.tokens,
    miss,
  };
}
