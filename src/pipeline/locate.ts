// Finds a request's previous turn and its agent. The first read of the store settles nearly every request.
import type { Agent, AgentUpdate } from '../domain/agent.ts';
import type { PastReply } from '../domain/prompt.ts';
import type { Turn } from '../domain/turn.ts';
import { sessionOf } from '../providers/clients.ts';
import { agentKeys } from '../state/agent-keys.ts';
import { firstProbes, type Matches, type Read, runProbes, type Search, searchFurther } from '../state/find-turn.ts';
import { keys } from '../state/keys.ts';
import { findLegacyTurn, wasWithheld } from '../state/legacy.ts';
import { PromptHashes } from '../state/prompt-hashes.ts';
import { type OtherToken, searchOtherParent, searchOtherToken } from '../state/rotation.ts';
import { type FoundRecord, foundRecord } from '../state/turn-record.ts';
import type { Shared } from '../state/shared-records.ts';
import type { Exchange, Parsed } from './exchange.ts';

const LEGACY_REPLIES_BACK = 2;

/** Waits for the store within the request's time. Once that is up it rejects, so no later step reads the body. */
export type Wait = <T>(work: Promise<T>) => Promise<T>;

export interface Located {
  readonly hashes: PromptHashes;
  readonly lastReply: PastReply | undefined;
  readonly midway: boolean;
  readonly matches: Matches | undefined;
  /** The scope that holds the matched turns: the caller's, or that of its earlier token. */
  readonly matchedIn: string;
  readonly agent: Shared<Agent, AgentUpdate>;
  /** Keys by which a later conversation can find this agent, should its instructions differ. */
  readonly aliases: readonly string[];
  /** If this very prompt came before: its record, the turn that it led to, and how many replies to it were withheld. */
  readonly promptRecord: FoundRecord | undefined;
  readonly repeats: Turn | undefined;
  readonly withheld: number;
  /** The record of the repairs that are suspended on this model. */
  readonly suspensions: string | undefined;
  /** The app's own id for the conversation, and the key under which its session points to its latest turn. */
  readonly conversation: string | undefined;
  readonly sessionKey: string | undefined;
}

export async function locate(
  { pipeline, request }: Exchange,
  { prompt, model, now }: Parsed,
  wait: Wait,
): Promise<Located> {
  const { store, agents, turns } = pipeline.state;
  const { scope, sharedScope, tenant } = request.caller;
  const { conversation, session } = sessionOf(request.headers);
  const hashes = new PromptHashes(prompt, model.capabilities.uncachedInstructions, conversation);
  const readerOf =
    (space: string): Read =>
    (wanted) =>
      wait(store.get(space, wanted));
  const search: Search = { prompt, hashes, read: readerOf(scope) };
  const [lastReply] = prompt.parent === undefined ? prompt.pastReplies(1) : [];
  const midway = lastReply !== undefined || prompt.parent !== undefined;
  const identity = agentKeys(request.endpoint.format, prompt, hashes);
  const sessionKey = session && keys.session(session, identity.own);

  const probes = firstProbes(search, lastReply);
  const own = [keys.suspensions(model.name), keys.version(identity.own), keys.prompt(hashes.whole)];
  const [suspensions, version, promptText, ...records] = await search.read(
    own.concat(...probes.map((probe) => probe.keys)),
  );
  const promptRecord = foundRecord(promptText);
  const reached = promptRecord?.record;
  const repeats = reached?.turn;
  let matches = await runProbes(probes, records);

  // With no tenant, a match that cannot lend is not enough: an earlier reply may prove the conversation.
  const isSettled = matches ? matches.lending !== undefined || tenant !== undefined : repeats?.number === 0;
  if (lastReply && !isSettled) matches = await searchFurther(search, lastReply, matches?.likely, sessionKey);
  const provenAt = matches?.lending?.replyAt ?? -1;
  let earlier: OtherToken | undefined;
  if (sharedScope !== undefined && lastReply && provenAt < lastReply.index)
    earlier = await searchOtherToken(search, readerOf, sharedScope, provenAt);
  else if (sharedScope !== undefined && prompt.parent !== undefined && !matches)
    earlier = await searchOtherParent(search, readerOf, sharedScope, prompt.parent);
  if (earlier) matches = { likely: earlier.match, lending: earlier.match };

  // The agent is the matched turn's, or else the one with these instructions, or else an alias's.
  const loadAgent = (key: string): Located['agent'] | Promise<Located['agent']> =>
    (key === identity.own ? agents.current(scope, key, version) : undefined) ?? wait(agents.load(scope, key));
  const loading = loadAgent(matches?.likely.turn.agent ?? identity.own);
  let agent = loading instanceof Promise ? await loading : loading;
  const aliases = matches ? [] : identity.aliases();
  const aliased = aliases.length > 0 && agent.value.at === 0 ? (await search.read(aliases)).find(Boolean) : undefined;
  if (aliased) agent = await loadAgent(aliased);

  // The conversation may have begun under 0.1.0, which used other keys.
  const isUpgrading = now < (agent.value.legacyUntil ?? 0);
  if (!matches && midway && !repeats) {
    const replies = isUpgrading ? prompt.pastReplies(LEGACY_REPLIES_BACK) : lastReply ? [lastReply] : [];
    const legacy = await findLegacyTurn(search, replies);
    matches = legacy && { likely: legacy, lending: legacy.exact ? legacy : undefined };
    if (legacy) agent = await loadAgent(legacy.turn.agent);
  }
  const withheldOnRecord = reached?.withheld ?? Number(isUpgrading && (await wasWithheld(search)));

  return {
    hashes,
    lastReply,
    midway,
    matches,
    matchedIn: earlier?.scope ?? scope,
    agent,
    aliases,
    promptRecord,
    repeats,
    withheld: Math.max(withheldOnRecord, turns.withheldHere(scope, hashes.whole)),
    suspensions,
    conversation,
    sessionKey,
  };
}
