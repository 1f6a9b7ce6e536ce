// Gathers all that is remembered about a request. Usually that is one read of the store.
import { crc32 } from 'node:zlib';
import { digest } from '../base/hash.ts';
import { ttlWithPings } from '../cache/lifetimes.ts';
import { unsureScales } from '../cache/scales.ts';
import {
  type Agent,
  type CacheFacts,
  type ModelStats,
  newStats,
  NO_FACTS,
  type ScopeFacts,
  type ScopeUpdate,
} from '../domain/agent.ts';
import type { Caller, Mode } from '../domain/caller.ts';
import { pinEntries } from '../domain/catalogue.ts';
import { type AgentSnapshot, isSteady, type Permissions, type PlanInput } from '../domain/lookup.ts';
import type { Model } from '../domain/model.ts';
import type { Prompt } from '../domain/prompt.ts';
import type { Turn } from '../domain/turn.ts';
import type { Saving } from '../state/definitions.ts';
import { keys } from '../state/keys.ts';
import { loadPrevious } from '../state/previous.ts';
import type { Shared } from '../state/shared-records.ts';
import type { State } from '../state/state.ts';
import { readSuspensions, readWindow } from '../state/suspensions.ts';
import type { Exchange, Parsed } from './exchange.ts';
import { type InstructionsLookup, lookUpInstructions } from './instructions/lookup.ts';
import { locate, type Located, type Wait } from './locate.ts';
import { pinFileList } from './pin-files.ts';
import { type Sized, sizeOf } from './size.ts';

/** The share of a request's time for the store that its lookup may take. The rest is for its record. */
const LOOKUP_SHARE = 2 / 3;
const MAX_COVERING_LISTS = 8;
/** Most cautious first. A conversation keeps the mode that it began in, unless the config's is more cautious. */
const MODES_BY_CAUTION: readonly Mode[] = ['observe', 'order'];

export interface Lookup extends Located, Sized {
  readonly input: PlanInput;
  readonly instructions: InstructionsLookup;
  readonly facts: Shared<ScopeFacts, ScopeUpdate>;
  /** What the key to the conversation's text is bound to: the scope, and the app's id for the conversation. */
  readonly keyContext: string;
  /** The checksums of the previous turn's items, if this request does not simply add to them. */
  readonly itemsBefore: readonly number[] | undefined;
}

/** One request's writes, as they are gathered. */
export interface Writing extends Saving {
  readonly state: State;
  readonly lookup: Lookup;
  readonly prompt: Prompt;
}

/** Salts the draw for the holdout, so that conversations with the same first prompt fall on both sides. */
let conversationsBegun = 0;

function permissionsFor(
  { caller: { policy, tenant }, endpoint }: Exchange['request'],
  { hashes, suspensions, withheld }: Located,
  turn: Turn | undefined,
  now: number,
): Permissions {
  const suspended = readSuspensions(suspensions, endpoint.format, now, turn?.conversation);
  const { mode: own = policy.mode, refused } = turn?.limits ?? {};
  const drawn = (): boolean => crc32(`${hashes.whole} ${conversationsBegun++}`) % 10_000 < policy.holdoutPercent * 100;
  return {
    sharing: tenant !== undefined,
    holdout: turn ? turn.limits.holdout === true : policy.holdoutPercent > 0 && drawn(),
    suspended: refused ? new Set([...suspended, ...refused]) : suspended,
    withheld,
    mode: MODES_BY_CAUTION.find((mode) => mode === own || mode === policy.mode) ?? own,
    maxLentTokens: policy.maxLentTokens,
    maxLentTools: policy.maxLentTools,
    neverLend: policy.neverLend,
    longTtl: policy.longTtl,
    keepWarm: policy.keepWarm,
    stabilizeInstructions: policy.stabilizeInstructions,
    shareCacheKey: policy.shareCacheKey,
    transient: policy.transient,
  };
}

/**
 * The warm lists and the pin that a plan can choose from. The pin is loaded with no tenant too, for its shadow policy.
 */
async function loadChoices(
  { pipeline, request: { caller } }: Exchange,
  { prompt: { tools }, now }: Parsed,
  { lists, catalogue }: Agent,
  ttlMs: number,
  mayBorrow: boolean,
): Promise<Pick<AgentSnapshot, 'recent' | 'pin'>> {
  const { definitions } = pipeline.state;
  const warm = lists.filter(({ at }) => now - at < ttlMs);
  const latest = mayBorrow ? warm.toSorted((a, b) => b.at - a.at).slice(0, MAX_COVERING_LISTS) : [];
  const wanted = warm.filter((list) => list.setHash === tools.setHash || latest.includes(list));
  const recent = await definitions.lists(
    caller.scope,
    wanted.map(({ id }) => id),
    tools,
  );
  const entries = catalogue.some(({ name }) => !tools.byName.has(name)) ? pinEntries(catalogue, tools, now) : [];
  const lends = entries.some(({ name }) => !tools.byName.has(name));
  const isUseful =
    lends && (caller.tenant !== undefined || entries.length - tools.tools.length <= caller.policy.maxLentTools);
  const pin = isUseful
    ? await definitions.tools(
        caller.scope,
        entries.map(({ byteHash }) => byteHash),
      )
    : undefined;
  return { recent: recent.filter((list) => list !== undefined), pin };
}

/** A cache key for all conversations of one tenant and agent. It takes the place of an app's key, and is never added. */
function sharedKeyOf({ tenant, scope }: Caller, { prompt, model }: Parsed, agentKey: string): string | undefined {
  const applies = prompt.cacheKeySetting !== undefined && tenant !== undefined && model.capabilities.keySeparates;
  return applies ? `toolpin-${digest(scope + agentKey)}` : undefined;
}

/** An agent that is new to a model starts from its scope's facts. The scope's pauses are counted separately. */
function statsOf({ models }: Agent, model: string, facts: CacheFacts): ModelStats {
  return (
    models.get(model) ??
    newStats({ ...facts, scales: facts.scales && unsureScales(facts.scales), pauses: NO_FACTS.pauses })
  );
}

/** The model, with the smaller context window that an overflow has shown this conversation to have. */
function withWindow({ model, now }: Parsed, { suspensions, hashes }: Located, turn: Turn | undefined): Model {
  if (suspensions === undefined) return model;
  const contextTokens = readWindow(suspensions, [turn?.conversation, hashes.whole], now);
  const { capabilities } = model;
  return contextTokens < capabilities.contextTokens
    ? { ...model, capabilities: { ...capabilities, contextTokens } }
    : model;
}

export async function lookUp(exchange: Exchange, parsed: Parsed): Promise<Lookup> {
  const { pipeline, request, budget } = exchange;
  const { prompt, model, now } = parsed;
  const { state } = pipeline;
  const { caller, endpoint } = request;
  const { scope } = caller;
  const wait: Wait = (work) => budget.wait(work, LOOKUP_SHARE);

  const located = await locate(exchange, parsed, wait);
  const { hashes, lastReply, midway, matches, matchedIn, agent } = located;
  const readAt =
    matches && endpoint.action !== 'count' ? state.turns.noteRead(matchedIn, matches.likely, now) : undefined;
  const { previous, itemsBefore } = matches
    ? await wait(loadPrevious(state.definitions, parsed, located, matches, readAt))
    : {};

  const factsKey = keys.facts(model.name);
  const facts = state.facts.current(scope, factsKey) ?? (await wait(state.facts.load(scope, factsKey)));
  const { catalogue, reordered } = agent.value;
  const stats = statsOf(agent.value, model.name, facts.value);
  const choosesList = previous ? !isSteady({ previous, prompt }) || !previous.layout : !midway;
  const mayBorrow = caller.tenant !== undefined || previous !== undefined;
  const ttlMs = ttlWithPings(stats.start?.warming, model.capabilities);
  const choices = choosesList ? await wait(loadChoices(exchange, parsed, agent.value, ttlMs, mayBorrow)) : undefined;

  const sized = sizeOf(prompt, hashes, previous, model.capabilities.tokenRatios, stats.facts.scales);
  const input: { -readonly [Key in keyof PlanInput]: PlanInput[Key] } = {
    now,
    prompt,
    size: sized.size,
    instructions: sized.instructions,
    stable: undefined,
    head: undefined,
    sharedKey: sharedKeyOf(caller, parsed, agent.key),
    midway,
    model: withWindow(parsed, located, previous?.turn),
    permissions: permissionsFor(request, located, previous?.turn, now),
    previous,
    agent: {
      catalogue,
      reordered,
      stats,
      scopeFacts: facts.value,
      recent: choices?.recent ?? [],
      pin: choices?.pin,
      pinFile: pinFileList(caller.pinFiles ?? [], endpoint.format, prompt.tools),
    },
  };

  const { templates = [] } = agent.value;
  const keyContext = `${caller.sharedScope ?? scope} ${located.conversation ?? ''}`;
  const found = { state, scope: matchedIn, prompt, hashes, input, lastReply, keyContext, templates, wait };
  const instructions = await lookUpInstructions(found);
  input.stable = instructions.stable;
  const { isEstimated, restated } = sized;
  return Object.assign(located, { input, instructions, facts, keyContext, itemsBefore, isEstimated, restated });
}
