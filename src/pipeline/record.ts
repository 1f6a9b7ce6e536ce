// Stores the turn and what was learned from it. If the store fails, only the next turn's cache suffers.
import { longKey } from '../cache/model.ts';
import type { AgentUpdate } from '../domain/agent.ts';
import { mechanismOf, type Plan } from '../domain/plan.ts';
import type { ReplyFingerprint } from '../domain/prompt.ts';
import { keepsPropertyOrder, type ToolList } from '../domain/tool.ts';
import type { Turn } from '../domain/turn.ts';
import type { Reply } from '../formats/format.ts';
import { habitShown } from '../planner/binding.ts';
import { charge } from '../planner/budget.ts';
import { ownedAfter } from '../planner/owned.ts';
import { promptTokens } from '../planner/pricing.ts';
import { meansPropertyOrder } from '../planner/repairs/order.ts';
import { digestsOf, type ReplyDigest } from '../state/fingerprints.ts';
import { keys } from '../state/keys.ts';
import { packLayout } from '../state/layouts.ts';
import { encodeOutlines, instructionOutlines } from '../state/outlines.ts';
import { packItems } from '../state/prompt-hashes.ts';
import { saveProofs } from '../state/rotation.ts';
import { lifetimeOf, type Visit } from '../state/save-turn.ts';
import { assess, type Assessment } from './assess.ts';
import type { Attempt } from './contract.ts';
import { type Exchange, noteError } from './exchange.ts';
import { failuresOf, firstTryCredit, ignoredMask } from './failures.ts';
import { blameOf, type Sent } from './fallback.ts';
import type { Writing } from './lookup.ts';
import { recordInstructions } from './instructions/record.ts';
import { type FailedAttempts, turnOf, viewOf } from './turn.ts';

export interface Recorded {
  readonly assessment: Assessment;
  readonly turn: Turn;
}

/** A reply with nothing in it, such as a page of HTML, does not show that the provider accepted the tools. */
function isRealReply({ usage, responseIds, failed }: Reply, { keys, ids }: ReplyFingerprint): boolean {
  return usage !== undefined || keys.length + ids.length > 0 || (responseIds.length > 0 && !failed);
}

/** A repair that the model cannot take is suspended in its scope at once. Any other trouble must recur first. */
function updateSuspensions(exchange: Exchange, { state, lookup, scope, writes }: Writing, sent: readonly Sent[]): void {
  const { suspensions, turns } = state;
  const tried = { scope, model: lookup.input.model.name, format: exchange.request.endpoint.format };
  const { attempt, answer } = sent.at(-1)!;
  for (const each of sent) {
    const mechanism = mechanismOf(each.attempt.plan);
    const blame = answer.kind === 'answered' ? blameOf(exchange, each) : undefined;
    if (blame?.fault === 'unsupported') writes.push(suspensions.suspend(tried, blame.repair));
    else if (blame?.fault === 'request') writes.push(suspensions.strike(tried, blame.repair, 'refused'));
    else if (mechanism && ignoredMask(each)) {
      writes.push(suspensions.strike(tried, mechanism, 'ignored'));
    } else if (each.answer.kind === 'answered')
      for (const kind of each.attempt.plan.repairs) suspensions.worked(tried, kind);
  }
  const { written = 0, writtenLong } = attempt.reply.usage ?? {};
  if (attempt.plan.longTtl && written > 0 && !writtenLong) writes.push(suspensions.suspend(tried, 'long-ttl'));
  // It is too late to fall back, so nothing is to be added to the app's retry.
  if (attempt.reply.overflowed && (mechanismOf(attempt.plan) || attempt.plan.instructions)) {
    const { input, hashes } = lookup;
    const tokens = promptTokens(input, input.prompt.tools);
    writes.push(suspensions.noteOverflow(tried, input.previous?.turn.conversation ?? hashes.whole, tokens));
  }
  const { key, turn } = lookup.matches?.likely ?? {};
  if (!key || !turn || attempt.reply.blockedCalls === 0) return;
  writes.push(turns.stopLending(lookup.matchedIn, key));
  // An app that chains by id may retry with its whole history, which can lead to another record or an earlier turn.
  if (lookup.input.prompt.parent !== undefined) writes.push(suspensions.noteIgnored(tried, turn.conversation));
}

function updateAgent(
  writing: Writing,
  api: string,
  plan: Plan,
  reply: Reply,
  assessment: Assessment,
  failures: FailedAttempts,
): void {
  const { state, lookup, prompt, mayBeLost, writes } = writing;
  const { input, agent, facts } = lookup;
  const { sent, shadows, estimate } = assessment;
  const overruled = !input.previous && !keepsPropertyOrder(plan.list, prompt.tools);
  const prefixes = Object.values(shadows.shapes).map(({ key }) => key);
  if (sent.ttlMs > input.model.capabilities.ttlMs) prefixes.push(longKey(sent.key));
  const costs = charge(input, shadows.shapes, reply.usage, estimate.update, failures.cost);
  const update: AgentUpdate = {
    api,
    sent,
    isStart: !input.previous,
    declared: prompt.tools,
    list: plan.list,
    propertyOrder: meansPropertyOrder(input) ? 'meant' : overruled ? 'overruled' : undefined,
    prefixes,
    costs,
    facts: assessment.facts,
    prior: input.agent.stats.facts,
    sample: lookup.instructions.sample,
    chained: prompt.parent !== undefined,
    forced: prompt.choice.kind === 'named' && prompt.choice.names.length > 0,
    reasoned: reply.reasoned,
    habit: habitShown(input),
  };
  const { catalogue, lists } = agent.value;
  const entry = state.agents.update(agent, update);
  // Replicas must agree on the pin, and on the lending lists that are warm. A name's third definition changes neither.
  const isNews =
    entry.value.catalogue.length !== catalogue.length || (entry.value.lists !== lists && plan.lent.length > 0);
  // Replicas must share losses at once, or each would spend the whole loss budget by itself.
  const isLosing = costs.loss > 0 && input.agent.stats.budget.loss > costs.write;
  if (mayBeLost || isNews || isLosing) writes.push(state.agents.flushOne(entry));
  const write = Math.max(1, costs.write, input.agent.stats.budget.write);
  const scope = state.facts.update(facts, { facts: update.facts, loss: { at: sent.at, writes: costs.loss / write } });
  if (costs.loss > 0 && scope.value.loss.writes > 1) writes.push(state.facts.flushOne(scope));
}

/** Saves the lists that a turn names, the checksums of its instructions' lines, and its agent's aliases. */
function saveDefinitions(writing: Writing, owned: ToolList, { shadows }: Assessment): void {
  const { state, lookup, prompt } = writing;
  const { definitions } = state;
  const { hashes, input, aliases, agent } = lookup;
  for (const list of new Set([prompt.tools, owned, shadows.layouts.kept?.list, shadows.layouts.pin?.list])) {
    if (list) definitions.saveList(writing, list);
  }
  if (hashes.instructionSpans.length > 0 && input.instructions === hashes.instructions) {
    definitions.save(writing, keys.lines(hashes.instructions), () =>
      encodeOutlines(instructionOutlines(prompt, hashes)),
    );
  }
  for (const alias of aliases) definitions.save(writing, alias, () => agent.key);
}

/** Saves a turn under all that its next request may bring: a response's id, the prompt, the reply and the session. */
function saveTurn(writing: Writing, { plan, reply }: Attempt, visit: Visit, turn: Turn, replies: ReplyDigest[]): void {
  const { state, lookup, prompt, scope, writes } = writing;
  const { hashes, sessionKey } = lookup;
  for (const id of reply.responseIds) {
    const view = viewOf(prompt, plan, scope, id, [hashes.whole, lookup.withheld]);
    writes.push(state.turns.saveResponse(scope, id, { turn, view }));
  }
  const pointers = {
    replies,
    questionSum: hashes.items.at(-1),
    precedingHash: () => hashes.prefix(Math.max(0, hashes.items.length - 1)),
    sessionKey,
  };
  const [responseId] = reply.responseIds;
  if (prompt.parent !== undefined && responseId && visit.withheld === 0)
    writes.push(state.turns.point(scope, turn, keys.response(responseId), pointers));
  else writes.push(state.turns.save(visit, turn, pointers));
}

function write(
  exchange: Exchange,
  writing: Writing,
  sent: readonly Sent[],
  runConversation: string | undefined,
): Recorded | undefined {
  const { state, lookup, prompt, scope, writes } = writing;
  const { input, hashes, promptRecord } = lookup;
  const { attempt, answer } = sent.at(-1)!;
  const { plan, reply, shadows } = attempt;
  const failed = failuresOf(exchange, lookup, sent);
  const owned = ownedAfter(input, plan.list);
  const layout = packLayout(plan);
  const visit: Visit = {
    scope,
    prefixHash: hashes.whole,
    promptRecord,
    owned,
    layout: layout.stored,
    withheld: failed.withheld,
  };
  updateSuspensions(exchange, writing, sent);

  const fingerprint = reply.fingerprint();
  if (answer.kind === 'refused' || answer.kind === 'failed' || !isRealReply(reply, fingerprint) || !shadows) {
    // The visit is stored with no turn. A retry is then known, and is not lent another conversation's tools.
    writes.push(state.turns.save(visit));
    return undefined;
  }

  if (reply.usage && input.model.capabilities.omitsZeroCached) reply.usage.cached ??= 0;
  const assessment = assess(lookup, prompt, plan, shadows, reply);
  const failures = { ...failed, cost: failed.cost - firstTryCredit(lookup, sent, assessment) };
  const digests = reply.blockedCalls === 0 ? digestsOf(fingerprint) : [];
  const items = prompt.parent === undefined ? packItems(hashes.items) : undefined;
  const turn = turnOf(lookup, prompt, plan, assessment, failures, {
    layout: layout.stored,
    owned: owned.id,
    items: items?.blocks,
    instructions: recordInstructions(writing, plan, fingerprint),
    // An app that gives back no reasoning from a reply that was cut short has not shown that it drops any.
    reply: {
      digests: digests.map(({ digest }) => digest),
      reasoned: (reply.reasoned && reply.finished && !reply.failed) || undefined,
    },
    runConversation,
  });

  // A layout that differs from the app's must survive a long pause and eviction, so it is stored for longer.
  layout.save(state.definitions, { ...writing, lasting: turn.limits.departed === true });
  if (items) state.definitions.saveBlocks(writing, items);
  saveDefinitions(writing, owned, assessment);
  saveTurn(writing, attempt, visit, turn, digests.slice(0, fingerprint.keys.length));
  const { sharedScope } = exchange.request.caller;
  if (sharedScope && reply.blockedCalls === 0) {
    const proofs = { fingerprint, responseIds: reply.responseIds };
    writes.push(saveProofs(state.store, sharedScope, scope, proofs, lifetimeOf(turn)));
  }
  updateAgent(writing, exchange.request.endpoint.format, plan, reply, assessment, failures);
  return { assessment, turn };
}

export async function record(
  exchange: Exchange,
  sent: readonly Sent[],
  runConversation: string | undefined,
): Promise<Recorded | undefined> {
  const { pipeline, request, parsed, lookup, budget } = exchange;
  if (!parsed || !lookup || request.endpoint.action === 'count') return undefined;
  const { state } = pipeline;
  const mayBeLost = lookup.agent.stored === undefined;
  const writing: Writing = {
    state,
    lookup,
    prompt: parsed.prompt,
    scope: request.caller.scope,
    mayBeLost,
    lasting: false,
    writes: [],
  };
  let recorded: Recorded | undefined;
  try {
    recorded = write(exchange, writing, sent, runConversation);
  } catch (error) {
    noteError(pipeline, error);
  }
  await budget.wait(Promise.all(writing.writes)).catch((error: unknown) => noteError(pipeline, error));
  return recorded;
}
