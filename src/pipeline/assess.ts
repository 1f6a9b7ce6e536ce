// Compares an answered request with its forecast, to get its outcome and what each policy would have cost.
import { longKey } from '../cache/model.ts';
import { type Count, learnScales, unsureScales } from '../cache/scales.ts';
import {
  type Baseline,
  type CacheTraits,
  type Expectation,
  expectDiagnosed,
  expectRead,
  isMiss,
  judge,
  judgeLeniently,
  readStaticPrefix,
  withoutHistory,
} from '../diagnosis/outcome.ts';
import type { FactsUpdate } from '../domain/agent.ts';
import type { PlanInput } from '../domain/lookup.ts';
import { NO_BREAKPOINTS, type Plan } from '../domain/plan.ts';
import type { Prompt } from '../domain/prompt.ts';
import type { Outcome } from '../domain/report.ts';
import type { SentPrompt, ServedBy } from '../domain/turn.ts';
import type { Usage } from '../domain/usage.ts';
import type { Reply } from '../formats/format.ts';
import { isNewlyCompacted } from '../planner/binding.ts';
import { type Estimate, estimateCosts } from '../planner/estimate.ts';
import { idleMsOf, promptTokens, settingsUnder } from '../planner/pricing.ts';
import { appCoverage, withBreakpoints } from '../planner/repairs/breakpoints.ts';
import type { Shadows } from '../planner/shadows.ts';
import { roundingOf } from '../providers/openai.ts';
import type { Lookup } from './lookup.ts';

/** A count over 1.6 times the estimate, plus 600, includes more than the prompt, such as search results. Guesses. */
const PLAUSIBLE_TIMES = 1.6;
const PREAMBLE_TOKENS = 600;
/** Outside this range a prompt is mostly images or files, whose bytes say nothing of their tokens. */
const PLAUSIBLE_SCALE = [0.4, 6] as const;
/** Tokens. Below this, a provider's preamble would pass for the agent's scale. */
const LEAST_MEASURED = 400;

/** The members and block types that hold an image, a sound or a file, in any format. */
const MEDIA = /"(?:image|document|image_url|file|input_(?:image|file|audio)|(?:inline|file)_?[dD]ata)"/;

export interface Assessment {
  readonly sent: SentPrompt;
  readonly baseline: Baseline | undefined;
  readonly expected: Expectation;
  /**
   * `outcome` goes by the best estimate, and applies if the prompt changed. `lenient` gives the provider every doubt.
   */
  readonly outcome: Outcome;
  readonly lenient: Outcome;
  /** Whether the history holds media, if that mattered. */
  readonly media: boolean | undefined;
  readonly shadows: Shadows;
  /** Some other request has sent this static prefix by now. */
  readonly staticWarmNow: boolean;
  readonly estimate: Estimate;
  readonly facts: FactsUpdate;
}

/** Looking takes longer than reading the request did, so it leaves out what the previous turn has looked at. */
function holdsMedia({ bytes, history }: Prompt, { previous }: PlanInput): boolean {
  const known = previous?.isExact ? previous.turn.history : undefined;
  const unseen = known?.media === undefined ? history : history.slice(known.length);
  return known?.media === true || unseen.some(({ start, end }) => MEDIA.test(bytes.toString('latin1', start, end)));
}

/** A sample from which to learn the agent's scales. After the first, only mostly static prompts are used. */
function countOf({ input, isEstimated }: Lookup, plan: Plan, usage: Usage, hasMedia: () => boolean): Count | undefined {
  const { scales } = input.agent.stats.facts;
  const { scale, instructions, uncached, history } = input.size;
  const [tools, text] = [plan.tokens * scale, instructions + uncached + history];
  const measured = (usage.input / (tools + text)) * (scales?.text ?? 1);
  const isPlausible =
    tools + text >= LEAST_MEASURED && measured >= PLAUSIBLE_SCALE[0] && measured <= PLAUSIBLE_SCALE[1];
  const isUseful = isEstimated && isPlausible && (history < (tools + text) / 2 || scales === undefined);
  return isUseful && !hasMedia() ? { tools, text, history, counted: usage.input } : undefined;
}

/** Whether the whole prompt is now cached for the longer lifetime: what it read must have been written for that too. */
function isCachedLong(input: PlanInput, plan: Plan, key: number, read: number | undefined): boolean {
  const { longTtlMs } = input.model.capabilities;
  if (!plan.longTtl || read === undefined) return false;
  return read === 0 || input.previous?.turn.sent.ttlMs === longTtlMs || idleMsOf(input, longKey(key)) < longTtlMs;
}

/**
 * What went out, and what the next turn should read of it. Of 10,000 tokens with 8,000 read and 1,500 written, that is
 * 9,500. With no count of writes it is all 10,000, less what the provider never caches.
 */
function describeSent(
  lookup: Lookup,
  prompt: Prompt,
  plan: Plan,
  key: number,
  usage: Usage | undefined,
  rescale: number,
  servedBy: ServedBy | undefined,
): SentPrompt {
  const { input, hashes } = lookup;
  const { size, model, previous } = input;
  const { instructions: stable } = plan;
  const guessed = Math.round((promptTokens(input, plan) + size.uncached + (stable?.uncachedTokens ?? 0)) * rescale);
  const { input: counted = Infinity, cached: read, written = 0 } = usage ?? {};
  const held = (read ?? 0) + written;
  const isCounted = counted <= Math.max(guessed, held) * PLAUSIBLE_TIMES + PREAMBLE_TOKENS;
  const tokens = isCounted ? counted : Math.max(guessed, held);
  const covered = withBreakpoints(
    model.capabilities.breakpoints ? prompt.coverage : appCoverage(input),
    plan.breakpoints,
  );
  const isWritten =
    written > 0 && (covered.history || (read ?? 0) > 0) && (covered.history || !prompt.markable.history);
  // A provider that wrote nothing of a short prompt, though asked to, found it too short.
  const isTooShort =
    model.capabilities.breakpoints &&
    covered.history &&
    read === 0 &&
    written === 0 &&
    tokens < 2 * model.capabilities.minTokens;
  // The next turn may leave out a note that followed this history.
  const trailing = (stable?.uncachedTokens ?? 0) * PLAUSIBLE_TIMES;
  // A request that goes on from a history which defines the tools need not list them.
  const inherited =
    prompt.parent !== undefined && previous?.turn.tools.held && plan.list.tools.length === 0
      ? previous.turn.sent
      : undefined;
  return {
    at: input.now,
    model: model.name,
    settings: settingsUnder(input, plan),
    sideSettings: prompt.sideSettings,
    instructions: input.instructions,
    stable: stable && {
      hash: stable.hash,
      movedTokens: Math.round((size.instructions - stable.staticTokens) * rescale),
      noteTokens: Math.round((stable.historyTokens + stable.uncachedTokens) * rescale),
      rewinds: stable.rewinds || undefined,
    },
    declared: inherited?.declared ?? prompt.tools.id,
    list: inherited?.list ?? plan.list.id,
    key,
    prefixHash: hashes.whole,
    tokens,
    toolTokens: inherited?.toolTokens ?? Math.round(plan.list.tokens * size.scale * rescale),
    instructionTokens: Math.round((stable?.staticTokens ?? size.instructions) * rescale),
    cacheable: Math.max(0, Math.round((isWritten || isTooShort ? held : tokens - size.uncached) - trailing)),
    basis: isWritten ? 'written' : isCounted && size.uncached === 0 ? 'counted' : 'estimated',
    read,
    covered:
      prompt.cachingOff && !model.capabilities.breakpoints
        ? NO_BREAKPOINTS
        : { staticPrefix: covered.staticPrefix, history: covered.history },
    everMarked: plan.breakpoints.staticPrefix || previous?.turn.sent.everMarked || input.agent.stats.start?.everMarked,
    servedBy,
    ttlMs: isCachedLong(input, plan, key, read) ? model.capabilities.longTtlMs : model.capabilities.ttlMs,
    warming: plan.longTtl || plan.pings > 0 ? { longTtl: plan.longTtl, pings: plan.pings } : undefined,
  };
}

function baselineOf({ input, repeats, agent }: Lookup, sent: SentPrompt): Baseline | undefined {
  const { previous, now } = input;
  if (previous) return { kind: 'turn', sent: previous.turn.sent };
  const again = repeats?.sent;
  if (again?.list === sent.list && again.model === sent.model && now - again.at < again.ttlMs)
    return { kind: 'repeat', sent: again };
  const start = input.agent.stats.start ?? [...agent.value.models.values()].find((stats) => stats.start)?.start;
  return start && { kind: 'start', sent: start };
}

function expectationOf(
  { input }: Lookup,
  hasMedia: () => boolean,
  { usage, diagnosis }: Reply,
  sent: SentPrompt,
  baseline: Baseline | undefined,
  traits: CacheTraits,
): Expectation {
  // Of a conversation that toolpin has no record of, the provider may know more.
  if (diagnosis?.tokens && input.midway && !input.previous)
    return expectDiagnosed(diagnosis.tokens, usage?.cached ?? 0);
  const expected = expectRead(sent, baseline, traits);
  const isUnproven = baseline?.sent.covered.history && baseline.sent.basis !== 'written';
  // Looking for media takes a pass over the history, so only a miss does it.
  const mayBeMedia = isUnproven && isMiss(judge(usage, expected, traits.minTokens)) && hasMedia();
  return mayBeMedia ? expectRead(sent, withoutHistory(baseline), traits) : expected;
}

export function assess(lookup: Lookup, prompt: Prompt, plan: Plan, shadows: Shadows, reply: Reply): Assessment {
  const { usage, passes, servedBy } = reply;
  const { input } = lookup;
  const { capabilities } = input.model;
  const { facts } = input.agent.stats;
  // A sum over several passes is not the size of the prompt.
  const sized = (passes?.kind ?? 'first') === 'first' ? usage : undefined;
  let media: boolean | undefined;
  const hasMedia = (): boolean => (media ??= holdsMedia(prompt, input));
  const count = sized && countOf(lookup, plan, sized, hasMedia);
  const error = count && count.counted / (count.tools + count.text);
  const sent = describeSent(lookup, prompt, plan, shadows.shapes.sent.key, sized, error ?? 1, servedBy);
  const baseline = baselineOf(lookup, sent);
  const traits = {
    minTokens: capabilities.minTokens,
    roundingTokens: roundingOf(capabilities, usage?.cached ?? 0, prompt.coverage.history && usage?.written === 0),
    staticWarm: shadows.shapes.sent.staticIdleMs < capabilities.ttlMs,
  };
  const expected = expectationOf(lookup, hasMedia, reply, sent, baseline, traits);
  // The provider compacted a history that the app still sends whole, so comparing the two prompts would not show it.
  const compacted =
    passes?.kind === 'compacted' || (input.previous?.firstEdit === undefined && isNewlyCompacted(input));
  const judged = judge(usage, expected, capabilities.minTokens);
  const outcome = compacted && isMiss(judged) ? 'cold' : judged;
  const wasRead = baseline?.sent.key === sent.key && Boolean(baseline.sent.read);
  const lenient = usage && isMiss(outcome) ? judgeLeniently(usage, expected, capabilities.minTokens, wasRead) : outcome;

  // A turn that goes out on another list can read no more than a start does.
  const startsOver =
    baseline?.kind === 'turn' ? baseline.sent.list !== sent.list : !input.midway && baseline?.kind !== 'repeat';
  const isUnmarked = !prompt.coverage.staticPrefix && !sent.everMarked;
  // A turn that goes back to an earlier list may read a short history, which would pass for its static prefix.
  const isShown =
    usage && startsOver && shadows.shapes.sent.historyTokens === 0 && (isUnmarked || !capabilities.breakpoints);
  const estimate = estimateCosts(
    input,
    plan,
    shadows,
    sent,
    usage ?? { input: sent.tokens, cached: undefined, written: 0, output: 0 },
  );
  return {
    sent,
    baseline,
    expected,
    outcome,
    lenient,
    media,
    shadows,
    staticWarmNow: idleMsOf(input, sent.key) < capabilities.ttlMs,
    estimate,
    facts: {
      scales: count && learnScales(facts.scales ?? unsureScales(), count),
      readUnmarked: isShown ? readStaticPrefix(usage, lenient, traits, sent) : undefined,
      pauses: estimate.warmingGains && { at: input.now, tokens: sent.tokens, gains: estimate.warmingGains },
    },
  };
}
