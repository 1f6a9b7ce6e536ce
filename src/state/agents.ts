// How an agent's record, and a scope's facts about a model, change with each request.
import { DAY, SECOND } from '../base/clock.ts';
import {
  type Agent,
  type AgentUpdate,
  type Budget,
  type CacheFacts,
  type FactsUpdate,
  firstToolsOf,
  type Gains,
  type ModelStats,
  newAgent,
  newStats,
  NO_FACTS,
  type Pauses,
  type ScopeFacts,
  type ScopeUpdate,
} from '../domain/agent.ts';
import { admit } from '../domain/catalogue.ts';
import { learnTemplate } from '../domain/template.ts';
import { AGENT_LIFETIME, FACTS_LIFETIME } from './keys.ts';
import { upgradeAgent } from './legacy.ts';
import type { RecordKind } from './shared-records.ts';

const MAX_LISTS = 64;
const MAX_PREFIXES = 512;
const MAX_MODELS = 8;
const MAX_REORDERED = 32;
/** Per request. Gains fade over some hundreds of requests, so that a change in the traffic changes the plan. A guess. */
const GAIN_DECAY = 0.998;
const WRITE_DECAY = 0.99;
/** Gains and losses also fade with time, so that a quiet agent is not held to last week's. A guess. */
const HALF_LIFE = DAY;
/** In writes. Past savings offset at most this much new loss. A guess. */
const MAX_CREDIT = 50;
/** About one request in twenty follows a pause, so pauses fade over more requests and more days. Guesses. */
const PAUSES_DECAY = 0.9999;
const PAUSES_HALF_LIFE = 7 * DAY;

function addPauses(before: Pauses, { at, tokens, gains }: Omit<Pauses, 'requests'>): Pauses {
  const kept = PAUSES_DECAY * 0.5 ** (Math.max(0, at - before.at) / PAUSES_HALF_LIFE);
  return {
    at: Math.max(before.at, at),
    requests: before.requests * kept + 1,
    tokens: Math.round(before.tokens * kept + tokens),
    gains: gains.map((gain, index) => Math.round((before.gains[index] ?? 0) * kept + gain)),
  };
}

function applyFacts(facts: CacheFacts, { scales, readUnmarked, pauses }: FactsUpdate): CacheFacts {
  return {
    scales: scales ?? facts.scales,
    readsUnmarked: facts.readsUnmarked || readUnmarked === true,
    unmarkedMisses: facts.unmarkedMisses + Number(readUnmarked === false),
    pauses: pauses ? addPauses(facts.pauses, pauses) : facts.pauses,
  };
}

/** A loss fades half as fast as a saving, or a quiet night would allow it again. */
function faded(loss: number, fade: number): number {
  return loss * (loss > 0 ? Math.sqrt(fade) : fade);
}

function applyScope(scope: ScopeFacts, { facts, loss: { at, writes } }: ScopeUpdate): ScopeFacts {
  const before = faded(scope.loss.writes, 0.5 ** (Math.max(0, at - scope.loss.at) / HALF_LIFE));
  const loss = { at: Math.max(scope.loss.at, at), writes: Math.max(before + writes, -MAX_CREDIT) };
  return Object.assign(applyFacts(scope, facts), { loss });
}

function addGains(before: Gains, { costs: { gains }, isStart }: AgentUpdate, fade: number, pinGrew: boolean): Gains {
  const add = (total: number, gain: number): number => total * GAIN_DECAY * fade + gain;
  // A pin that is still growing is written again each time. Those writes may use up its gain, but not make it negative.
  const addPin = (total: number, gain: number): number =>
    Math.max(add(total, gain), pinGrew ? Math.min(total, 0) : -Infinity);
  return {
    kept: add(before.kept, gains.kept),
    pin: addPin(before.pin, gains.pin),
    pinLater: addPin(before.pinLater, isStart ? 0 : gains.pin),
    staticBreakpoint: add(before.staticBreakpoint, gains.staticBreakpoint),
    historyBreakpoint: add(before.historyBreakpoint, gains.historyBreakpoint),
    instructions: add(before.instructions, gains.instructions),
  };
}

function addLoss(before: Budget, { costs, sent }: AgentUpdate, fade: number): Budget {
  const write = Math.max(before.write * WRITE_DECAY, costs.write);
  return {
    loss: Math.max(faded(before.loss, fade) + costs.loss, -MAX_CREDIT * write),
    unexplained: costs.unexplained === 'clear' ? 0 : Math.max(0, before.unexplained * fade + costs.unexplained),
    misses: costs.missed
      ? { count: (before.misses?.count ?? 0) + 1, at: sent.at }
      : costs.missed === undefined
        ? before.misses
        : undefined,
    write,
  };
}

/** The map is changed in place, since a copy for each request would cost more than the rest of the update. */
function notePrefixes(stats: ModelStats, { prefixes: fresh, sent }: AgentUpdate): ModelStats['prefixes'] {
  const prefixes = stats.prefixes as Map<number, number>;
  for (const key of fresh) prefixes.set(key, Math.max(sent.at, prefixes.get(key) ?? 0));
  if (prefixes.size <= MAX_PREFIXES) return prefixes;
  const oldestFirst = [...prefixes].sort((a, b) => a[1] - b[1]);
  for (const [key] of oldestFirst.slice(0, MAX_PREFIXES / 4)) if (!fresh.includes(key)) prefixes.delete(key);
  return prefixes;
}

/** A breakpoint that a later turn added serves the next start too, which must not pass for a read with none. */
function markedToo(start: ModelStats['start'], { everMarked }: AgentUpdate['sent']): ModelStats['start'] {
  return start && everMarked && !start.everMarked ? { ...start, everMarked } : start;
}

function applyStats(stats: ModelStats, update: AgentUpdate, pinGrew: boolean): ModelStats {
  const { sent, isStart, reasoned, habit } = update;
  const fade = 0.5 ** (Math.max(0, sent.at - stats.at) / HALF_LIFE);
  return {
    at: Math.max(stats.at, sent.at),
    requests: stats.requests + 1,
    facts: applyFacts(stats.facts, update.facts),
    gains: addGains(stats.gains, update, fade, pinGrew),
    budget: addLoss(stats.budget, update, fade),
    prefixes: notePrefixes(stats, update),
    start: isStart ? sent : markedToo(stats.start, sent),
    chains: stats.chains || update.chained,
    forces: stats.forces || update.forced,
    reasons: stats.reasons || reasoned,
    habit: stats.habit === 'keeps' ? stats.habit : (habit ?? stats.habit),
  };
}

function noteList({ lists }: Agent, { list: { id, setHash }, sent: { at } }: AgentUpdate): Agent['lists'] {
  const known = lists.find((each) => each.id === id);
  if (known) known.at = Math.max(known.at, at);
  if (known) return lists;
  const oldest = lists.length < MAX_LISTS ? undefined : lists.reduce((a, b) => (b.at < a.at ? b : a));
  return [...lists.filter((each) => each !== oldest), { id, setHash, at }];
}

function noteReordered({ reordered }: Agent, { propertyOrder, declared }: AgentUpdate): Agent['reordered'] {
  if (propertyOrder !== 'overruled') return reordered;
  const count = reordered.find(([list]) => list === declared.id)?.[1] ?? 0;
  return [...reordered.filter(([list]) => list !== declared.id).slice(1 - MAX_REORDERED), [declared.id, count + 1]];
}

function applyUpdate(agent: Agent, update: AgentUpdate): Agent {
  const { sent, declared, list, propertyOrder } = update;
  const catalogue = admit(agent.catalogue, declared, list, propertyOrder === 'meant', sent.at);
  const stats = applyStats(
    agent.models.get(sent.model) ?? newStats(update.prior),
    update,
    catalogue !== agent.catalogue,
  );
  const isSame = catalogue === agent.catalogue && agent.firstTools !== undefined;
  const others = [...agent.models].filter(([model]) => model !== sent.model).slice(0, MAX_MODELS - 1);
  return {
    api: update.api,
    at: Math.max(agent.at, sent.at),
    catalogue,
    firstTools: isSame ? agent.firstTools : firstToolsOf({ catalogue, firstTools: firstToolsOf(agent) }),
    lists: noteList(agent, update),
    reordered: noteReordered(agent, update),
    templates: update.sample ? learnTemplate(agent.templates ?? [], update.sample).templates : agent.templates,
    models: new Map([[sent.model, stats], ...others]),
    legacyUntil: agent.legacyUntil,
  };
}

/** Each prefix has its age beside it, since small integers are several times quicker to write than times are. */
type StoredStats = Omit<ModelStats, 'prefixes'> & { prefixes: number[]; ages: number[] };
type StoredAgent = Omit<Agent, 'models'> & { models?: [string, StoredStats][] };

function encodeStats({ prefixes, ...stats }: ModelStats): StoredStats {
  const ages = Array.from(prefixes.values(), (at) => stats.at - at);
  return { prefixes: [...prefixes.keys()], ages, ...stats };
}

function decodeStats({ prefixes, ages, ...stats }: StoredStats): ModelStats {
  return { prefixes: new Map(prefixes.map((key, index) => [key, stats.at - ages[index]!])), ...stats };
}

export const AGENTS: RecordKind<Agent, AgentUpdate> = {
  lifetimeMs: AGENT_LIFETIME,
  flushDelayMs: SECOND / 4,
  versioned: true,
  decode(text) {
    if (text === undefined) return newAgent('');
    const { models, ...agent } = JSON.parse(text) as StoredAgent;
    if (!models) return upgradeAgent(text);
    return {
      ...agent,
      models: new Map(models.map(([name, stats]) => [name, decodeStats(stats)])),
    };
  },
  encode(agent) {
    const models = [...agent.models].map(([name, stats]) => [name, encodeStats(stats)]);
    return JSON.stringify({ ...agent, models });
  },
  apply: applyUpdate,
};

export const FACTS: RecordKind<ScopeFacts, ScopeUpdate> = {
  lifetimeMs: FACTS_LIFETIME,
  flushDelayMs: 5 * SECOND,
  versioned: false,
  decode: (text) => (text === undefined ? NO_FACTS : { ...NO_FACTS, ...(JSON.parse(text) as Partial<ScopeFacts>) }),
  encode: (facts) => JSON.stringify(facts),
  apply: applyScope,
};
