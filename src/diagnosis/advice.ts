// Says what to do about a miss. Tests follow each piece to the letter. None quotes a place, which may be the user's text.
import { formatDollars } from '../base/text.ts';
import type { Reason } from '../domain/plan.ts';
import { isVariable } from '../domain/repairs.ts';
import type { Cause, Miss, Report } from '../domain/report.ts';
import { isCodingAgent } from '../providers/clients.ts';

const MOVE = 'into the newest user message, and leave that message as it is on later turns.';
const SAME_TOOLS = 'Send the same tools on every request, in the same order.';

const ADVICE: Record<Cause, string> = {
  tools_added: SAME_TOOLS,
  tools_removed: SAME_TOOLS,
  tools_reordered: 'Send the tools in one order, with their keys in one order.',
  tool_edited: `Move what varies out of the tool's definition and ${MOVE}`,
  instructions_changed: `Move what varies out of the instructions and ${MOVE}`,
  history_changed:
    'Send each earlier message exactly as it was first sent, with any timestamp or reminder that it had.',
  setting_changed: 'Give this setting the same value on every request of the agent.',
  no_breakpoint: 'Put a cache breakpoint at the end of the instructions, and another on the newest message.',
  host_changed: 'Have the gateway keep to one host, as with provider.order on OpenRouter: each host has its own cache.',
  provider: 'toolpin saw nothing change. If it goes on, give the provider these request ids.',
  toolpin: 'toolpin changed what it sends, for the reason named. Nothing need change on your side.',
  expired: "The pause outlasted the provider's cache.",
  compacted: 'Expected after a compaction; compact less often to pay it less often.',
  model_changed: 'Keep a conversation on one model: each has its own cache.',
};

/** For a cause in general, where no request is at hand. */
export function adviceFor(cause: Cause, place: string | undefined): string {
  if (cause === 'setting_changed' && place === 'prompt_cache_key')
    return "Give all of the agent's conversations one prompt_cache_key.";
  if (cause !== 'no_breakpoint' || place === undefined) return ADVICE[cause];
  if (place === 'first-message')
    return 'Requests begin with the same long text. Send it in blocks that never change, with a breakpoint on the last.';
  return place === 'instructions'
    ? 'Use a leading developer message: this model never caches instructions.'
    : "This setting turns the provider's own caching off. Leave it out.";
}

/** The misses that toolpin can prevent. */
const LIST_CHANGES: ReadonlySet<Cause> = new Set(['tools_added', 'tools_removed', 'tools_reordered']);
/** With these, toolpin could lend, and lacked only the definitions. */
const LENDING_REASONS: ReadonlySet<Reason> = new Set(['own-list', 'grown', 'pin']);
/** Less would be shown as zero. */
const LEAST_SAVING = 0.00001;

function wouldSave(dollars: number): string {
  return `would save about ${formatDollars(dollars)} on this request.`;
}

/** What the operator can change in toolpin so that it prevents a change of list. */
function toolpinAdvice({ reason, mode, holdout, tenant, bill }: Report, miss: Miss): string | undefined {
  if (holdout) return 'Expected: this conversation is in the holdout, which toolpin leaves untouched.';
  if (reason === 'over-cap') return 'Raise max_lent_tokens and max_lent_tools: the tools to lend are over the cap.';
  const isLimited = mode === 'observe' || mode === 'order';
  if (tenant === undefined && bill && bill.auto - bill.withTenant >= LEAST_SAVING) {
    return `Name a tenant in the base URL${isLimited ? ' and use auto mode' : ''}: that ${wouldSave(bill.paid - bill.withTenant)}`;
  }
  if (isLimited && bill && bill.paid - bill.auto >= LEAST_SAVING)
    return `Leave ${mode} mode: auto ${wouldSave(bill.paid - bill.auto)}`;
  // Under a cache key of its own, each conversation would pay to write the whole of a pin file.
  const pinHelps = tenant !== undefined && miss.cause === 'tools_added' && miss.mayLend && LENDING_REASONS.has(reason);
  return pinHelps && !miss.ownCacheKey ? 'List every tool in a pin file, so that none is new.' : undefined;
}

/** Names the repair that would have prevented a miss, and how to have it act. */
function repairAdvice({ mode, start, miss }: Report, { repair, line }: NonNullable<Miss['preventedBy']>): string {
  const steps = [
    mode === 'observe' && 'leave observe mode',
    line && (isVariable(line) ? `start toolpin with ${line}` : `put "${line}" in toolpin's config file`),
  ];
  // Checksums cannot show that words were cut from a line, and then the app's own prompt goes out.
  const mayBeCut = repair === 'stabilize_instructions' && !start && miss?.changes?.instructions?.kind === 'text';
  const unless = mayBeCut ? ', unless the change only removed words' : '';
  return `The ${repair} repair would have prevented this miss${unless}: ${steps.filter(Boolean).join(', and ')}.`;
}

/** For someone who runs a coding agent, and cannot change its requests. */
function usersAdvice(client: string, { cause, place, preventedBy }: Miss): string | undefined {
  if (LIST_CHANGES.has(cause)) return `Connect MCP servers before ${client} starts, and leave them on for the session.`;
  if (cause === 'setting_changed' && place !== 'prompt_cache_key')
    return `Keep to one mode and effort for a session of ${client}.`;
  if (cause === 'expired') return ADVICE.expired;
  const isClients = cause.endsWith('_changed') || cause === 'tool_edited' || cause === 'no_breakpoint';
  if (!isClients || cause === 'model_changed' || cause === 'host_changed') return undefined;
  const whose = `${client} builds this part of its requests itself.`;
  return preventedBy ? whose : `${whose} If it goes on, tell its makers what changed.`;
}

/** For someone who writes the app. */
function authorsAdvice(
  { api, model }: Report,
  { cause, place, changes, ownCacheKey, longerLifetime }: Miss,
): string | undefined {
  if (LIST_CHANGES.has(cause) && ownCacheKey) return `${SAME_TOOLS} Give all conversations one prompt_cache_key.`;
  if (cause === 'expired') return longerLifetime && `If such pauses are usual, send ${longerLifetime}.`;
  if (cause === 'no_breakpoint' && place === undefined) {
    if (api === 'converse') return 'End the system prompt, and the newest message, with a cachePoint block.';
    return api === 'messages' || model.includes('claude')
      ? 'Put cache_control on the last block of the system prompt, and on the last block of the newest message.'
      : 'Put the instructions in a leading developer message, with a prompt_cache_breakpoint on its last part.';
  }
  const edit =
    cause === 'history_changed'
      ? changes?.history
      : cause === 'instructions_changed'
        ? changes?.instructions
        : undefined;
  if (edit?.kind === 'lines_reordered') return 'Write these lines in one order, as by sorting them.';
  const isTrim = edit?.kind === 'cleared' || edit?.kind === 'message_removed';
  return isTrim ? 'Trim or clear old messages rarely, and many at once.' : undefined;
}

/** Advice on one request's miss, which fits its tenant, its client and its API. */
export function adviceOn(report: Report): string | undefined {
  const { miss, client } = report;
  if (!miss) return undefined;
  if (miss.longerLifetime && report.repairs?.includes('long_ttl'))
    return `${ADVICE.expired} toolpin now asks for the hour, which outlasts such a pause.`;
  const own =
    (LIST_CHANGES.has(miss.cause) ? toolpinAdvice(report, miss) : undefined) ??
    (isCodingAgent(client) ? usersAdvice(client, miss) : authorsAdvice(report, miss)) ??
    adviceFor(miss.cause, miss.place);
  return miss.preventedBy ? `${own} ${repairAdvice(report, miss.preventedBy)}` : own;
}
