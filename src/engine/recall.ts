import { crc32 } from 'node:zlib';
import type { Prompt, RewriteKind } from '../apis/api.ts';
import { weightOf } from '../hash.ts';
import type { Agent } from '../ledger/agent.ts';
import { Chain, contextOf } from '../ledger/chain.ts';
import { unpackDepths } from '../ledger/depths.ts';
import type { Model } from '../models/model.ts';
import { RELATIVE_RATES } from '../models/prices.ts';
import { hasMoreThan, pinEntries } from '../pins/catalogue.ts';
import { isSteady, type Previous, type Situation } from '../pins/situation.ts';
import { NO_TOOLS, type Tool, type ToolList } from '../pins/tools.ts';
import type { AgentEntry } from './agents.ts';
import { agentKeys } from './agent-keys.ts';
import type { Caller } from './caller.ts';
import { isNewlyCompacted, loadChanges, vouchFor } from './changes.ts';
import { keys } from './keys.ts';
import type { State } from './state.ts';
import { readSuspensions } from './suspensions.ts';
import { keysOfTurn, pickTurn, searchTurns, type FoundTurn } from './turns.ts';

const DEFAULT_TOKENS_PER_BYTE = 0.25;
const MAX_COVERING_LISTS = 8;
const NO_CHOICES = { recent: [], pin: undefined };

export interface Request {
  caller: Caller;
  api: string;
  prompt: Prompt;
  model: Model;
  now: number;
  /** The list of the pin file that applies. */
  filed: ToolList | undefined;
}

/** A request, with everything remembered about it. */
export interface Recalled extends Request {
  chain: Chain;
  /** The hash of the whole prompt but its tools. */
  link: string;
  instructions: string;
  previousKey: string | undefined;
  entry: AgentEntry;
  /** Keys by which a later conversation can find this agent, should its instructions differ. */
  aliases: string[];
  suspended: ReadonlySet<RewriteKind>;
  situation: Situation;
}

let conversationsBegun = 0;

function drawHoldout({ caller, now }: Request, link: string): boolean {
  const { holdoutPercent } = caller.policy;
  return holdoutPercent > 0 && crc32(`${link} ${now} ${conversationsBegun++}`) % 10_000 < holdoutPercent * 100;
}

async function loadPrevious(
  { definitions }: State,
  { caller, prompt }: Request,
  { turn, exact, movedTo }: FoundTurn,
): Promise<Previous | undefined> {
  const load = (id: string): ToolList | Promise<ToolList | undefined> =>
    id === prompt.tools.id ? prompt.tools : definitions.list(caller.scope, id);
  const sent = await load(turn.sent);
  if (!sent) return undefined;
  // A request that only goes on with a turn's reply has not shown that it is that conversation.
  if (!exact && movedTo === undefined) return { turn, sent, owned: NO_TOOLS, exact, continues: false, changes: [] };
  const owned = (turn.owned ? await load(turn.owned) : sent) ?? NO_TOOLS;
  const changes = turn.changes ? await loadChanges(definitions, caller.scope, { turn, sent }, prompt, movedTo) : [];
  return changes && { turn, sent, owned, exact, continues: true, changes };
}

/** The lists and the pin that a decision can choose from. */
async function loadChoices(
  { definitions }: State,
  { caller, prompt, model, now }: Request,
  agent: Agent,
  mayBorrow: boolean,
): Promise<{ recent: ToolList[]; pin: Tool[] | undefined }> {
  const { tools } = prompt;
  const warm = agent.lists.filter(({ at }) => now - at < model.capabilities.ttlMs);
  const latest = mayBorrow ? warm.toSorted((a, b) => b.at - a.at).slice(0, MAX_COVERING_LISTS) : [];
  const wanted = warm.filter((list) => list.set === tools.set || latest.includes(list));
  const recent = await Promise.all(
    wanted.map(async ({ id }) => (id === tools.id ? tools : definitions.list(caller.scope, id))),
  );
  const lends = caller.tenant !== undefined && hasMoreThan(agent.catalogue, tools);
  const spellings = lends && pinEntries(agent.catalogue, tools, now).map(({ spelling }) => spelling);
  const pin = spellings ? await definitions.tools(caller.scope, spellings) : undefined;
  return { recent: recent.filter((list) => list !== undefined), pin };
}

/** Finds the request's previous turn and its agent. In the usual case that is one read of the store. */
export async function recall(state: State, request: Request): Promise<Recalled> {
  const { store, agents } = state;
  const { caller, prompt, model, now, api } = request;
  const { scope } = caller;
  const { parent, history, tools } = prompt;

  const chain = new Chain(prompt, model.capabilities.uncachedInstructions);
  const [lastReply] = parent === undefined ? prompt.pastReplies(1) : [];
  const links = chain.links(lastReply ? [lastReply.index, history.length] : [history.length]);
  const link = links.at(-1)!;
  const turnKeys =
    parent === undefined ? (lastReply ? keysOfTurn(links[0]!, lastReply.mark) : []) : [keys.handle(parent)];
  const identity = agentKeys(api, prompt, chain);
  const [suspensions, retry, version, ...turnRecords] = await store.get(scope, [
    keys.suspensions(model.name),
    keys.retry(link),
    keys.version(identity.own),
    ...turnKeys,
  ]);

  const found =
    pickTurn(turnKeys, turnRecords, links[0]!) ??
    (lastReply && (await searchTurns(store, state.definitions, scope, prompt, chain)));
  const previous = found && (await loadPrevious(state, request, found));
  const turn = previous?.turn;

  const aliases = turn ? [] : identity.aliases();
  const agentKey = turn?.agent ?? identity.own;
  let entry = agentKey === identity.own ? agents.current(scope, agentKey, version) : undefined;
  entry ??= await agents.load(scope, agentKey, api);
  if (aliases.length > 0 && entry.agent.at === 0) {
    const known = (await store.get(scope, aliases)).find((key) => key !== undefined);
    if (known) entry = await agents.load(scope, known, api);
  }
  const { agent } = entry;

  const sharing = caller.tenant !== undefined;
  const decides = previous ? !isSteady(previous, tools) : turnKeys.length === 0;
  const choices = decides ? await loadChoices(state, request, agent, sharing || turn !== undefined) : NO_CHOICES;

  // Where the provider holds the history, it holds the leading messages too.
  const held =
    parent !== undefined && turn && (chain.uncachedBytes > 0 || turn.restated === chain.checksum(prompt.restated))
      ? turn
      : undefined;
  const instructions = held?.instructions ?? chain.instructions;
  const instructionBytes = held?.instructionBytes ?? chain.instructionBytes;
  const tokensPerByte = agent.tokensPerByte ?? DEFAULT_TOKENS_PER_BYTE;
  const heldBytes =
    parent !== undefined && turn ? turn.tokens / tokensPerByte - turn.sentBytes - turn.instructionBytes : 0;
  const historyBytes = chain.historyBytes + Math.max(0, heldBytes);
  const context = weightOf(contextOf(model.name, prompt.settings, instructions));
  const suspended = readSuspensions(suspensions, now);

  const situation: Situation = {
    declared: tools,
    choice: prompt.choice,
    settings: prompt.settings,
    toolSettings: prompt.toolSettings,
    obstacle: (way) => prompt.obstacle(way),
    canInline: (tool) => prompt.canInline(tool),
    changeAt: prompt.changeAt,
    takesPrefill: prompt.takesPrefill,
    compaction: vouchFor(prompt.compaction, previous),
    coverage: prompt.coverage,
    markable: prompt.markable,
    isBound: () => model.capabilities.boundPrefix && prompt.holdsThinking?.() === true,
    historyHeld: parent !== undefined,
    midway: turnKeys.length > 0,
    instructionBytes,
    uncachedBytes: chain.uncachedBytes,
    historyBytes,
    tokensPerByte,
    sharing,
    mode: turn?.mode ?? caller.policy.mode,
    holdout: turn ? turn.holdout === true : drawHoldout(request, link),
    policy: caller.policy,
    capabilities: model.capabilities,
    rates: model.tariff?.((tools.size + instructionBytes + historyBytes) * tokensPerByte) ?? RELATIVE_RATES,
    suspended,
    isRetry: retry !== undefined,
    previous,
    agent,
    starts: agent.starts,
    recent: choices.recent,
    pin: choices.pin,
    filed: request.filed,
    warmth: {
      depths:
        previous?.exact && !isNewlyCompacted(prompt.compaction, previous)
          ? unpackDepths(previous.turn.depths, previous.turn.number)
          : [],
      openings: agent.openings,
      turn: turn ? turn.number + 1 : 0,
      now,
      ttlMs: model.capabilities.ttlMs,
      floorTokens: model.capabilities.floorTokens,
    },
    context: (restored) =>
      Object.keys(restored).length === 0
        ? context
        : weightOf(contextOf(model.name, { ...prompt.settings, ...restored }, instructions)),
  };
  return {
    chain,
    link,
    instructions,
    previousKey: previous && found?.key,
    entry,
    aliases,
    suspended,
    situation,
    ...request,
  };
}
