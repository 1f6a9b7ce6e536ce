import { DAY } from '../../../src/base/clock.ts';
import type { RecordedRequest } from '../../../src/simulator/index.ts';
import type { Try } from '../app.ts';
import type { Step } from '../play.ts';
import { DEFAULT_MAX_LENT_TOKENS } from '../proxy.ts';
import type { Scenario } from '../scenario.ts';
import { type Model, MODELS } from '../wires.ts';
import { type Finding, hasState, isKept, isRewritten, lineOf, served } from './check.ts';
import { shortfall } from './reasoning.ts';

/** The promise: an agent's bill never passes going direct by more than 1% plus a few writes. */
export const TOLERATED_SHARE = 0.01;
export const FEW_WRITES = 4;
/** The documented lifetime of an agent's record, which holds what it has lost. */
const AGENT_LIFETIME_MS = 2 * DAY;
/** The documented rate at which a loss is forgiven, so that toolpin tries again. */
const LOSS_HALF_LIFE_MS = 2 * DAY;
/** The most that one piece of simulated reasoning adds to a prompt. */
const REASONING_TOKENS = 20;
/** A simulated summary holds random text, so its count differs by up to this much between the two simulators. */
const SUMMARY_NOISE_TOKENS = 20;
/** An entry that lasts an hour costs twice the input price, and one of five minutes 1.25 times. */
const HOUR_PREMIUM = 2 / 1.25;

const sizeOf = ({ usage }: RecordedRequest): number => usage!.input;

export const capOf = ({ setup }: Scenario): number => setup.maxLentTokens ?? DEFAULT_MAX_LENT_TOKENS;

/** The tokens by which a prompt was longer than direct. Reasoning that only toolpin kept is the app's own. */
export function addedTokens(step: Step): number {
  const [direct, proxied] = [served(step.direct), served(step.proxied)];
  if (direct.length === 0 || proxied.length === 0) return 0;
  const own = Math.max(...direct.map(sizeOf)) + Math.max(0, -shortfall(step)) * REASONING_TOKENS;
  const passes = step.turn.compact === 'and answer' ? 2 : 1;
  return Math.ceil((Math.max(...proxied.map(sizeOf)) - own) / passes);
}

export function* swollenPrompts(steps: Step[], scenario: Scenario): Iterable<Finding> {
  for (const step of steps) {
    if (addedTokens(step) <= capOf(scenario)) continue;
    const isCompacted = [...lineOf(step, steps, scenario), step].some(({ turn }) => turn.compact);
    if (isCompacted && addedTokens(step) <= capOf(scenario) + SUMMARY_NOISE_TOKENS) continue;
    const detail = `${addedTokens(step)}, with a cap of ${capOf(scenario)}`;
    yield { check: 'prompt', what: 'more than max_lent_tokens was added', detail, step };
  }
}

/** The simulator records no lifetime with a write, so one marker of an hour makes all of it that dear. */
const writeRate = ({ raw }: RecordedRequest, { write }: Model): number =>
  write * (raw.includes('"ttl":"1h"') ? HOUR_PREMIUM : 1);

function priceOf(request: RecordedRequest, model: string): number {
  const rates = MODELS[model]!;
  const { input = 0, cached = 0, written = 0 } = request.usage ?? {};
  return (input - cached - written) * rates.input + cached * rates.read + written * writeRate(request, rates);
}

/** The input bill, in millionths of a dollar. */
export const costOf = (tries: Try[], model: string): number =>
  served(tries).reduce((sum, request) => sum + priceOf(request, model), 0);

/** Bedrock names a model by an id. InvokeModel and Vertex have the model in the path. */
const modelOf = ({ body, path }: RecordedRequest): string | undefined =>
  /\banthropic(?:\.|\/models\/)([\w-]+)/.exec((body as { model?: string }).model ?? path)?.[1] ??
  (body as { model?: string }).model;

/** The same through toolpin, with the pings that followed. Those of an earlier branch may go to another model. */
export const paidFor = ({ proxied, unasked, model }: Step): number =>
  unasked.reduce((sum, { request }) => sum + priceOf(request, modelOf(request) ?? model), costOf(proxied, model));

/** What a step cost through toolpin over the tolerated bill. A saving is negative. */
export const excessOf = (step: Step): number => paidFor(step) - (1 + TOLERATED_SHARE) * costOf(step.direct, step.model);

/** The price of writing a step's prompt, as it went through toolpin. */
export const writeOf = ({ proxied, model }: Step): number =>
  Math.max(0, ...served(proxied).map((request) => sizeOf(request) * writeRate(request, MODELS[model]!)));

/** Whether lost state or a change around toolpin may have moved the conversation to a list that is not cached. */
function isForced(step: Step, steps: Step[], scenario: Scenario): boolean {
  if (!hasState(step) && !isRewritten(step)) return true;
  const before = lineOf(step, steps, scenario).findLast(({ proxied }) => served(proxied).length > 0) ?? step;
  const names = ['store', 'path', 'mode', 'rewrites'] as const;
  return !isKept(step, before, scenario) || names.some((name) => step.conditions[name] !== before.conditions[name]);
}

/**
 * How far a key's bill is over the tolerated one after each step, in writes. A key's agents share the provider's cache,
 * so they share an account, in which a write is one for each agent and model that toolpin rewrote or pinged for. A forced write is
 * not counted, and a lost store starts anew.
 */
export function lossesOf(key: string, steps: Step[], scenario: Scenario): { step: Step; writes: number }[] {
  const billed = steps.filter((step) => step.key === key && served(step.direct).length > 0);
  const largestWrites = new Map<string, number>();
  let excess = 0;
  return billed.map((step, at) => {
    const last = billed[at - 1] ?? step;
    if (step.wipes !== last.wipes || step.at - last.at >= AGENT_LIFETIME_MS) excess = Math.min(0, excess);
    if (excess > 0) excess *= 0.5 ** ((step.at - last.at) / LOSS_HALF_LIFE_MS);

    const { tenant, agent } = scenario.users[step.turn.user]!;
    const budget = `${tenant} ${agent} ${step.model}`;
    const largest = largestWrites.get(budget);
    if (largest !== undefined || isRewritten(step) || step.unasked.length > 0)
      largestWrites.set(budget, Math.max(largest ?? 0, writeOf(step)));
    if (largestWrites.size > 0 && (excessOf(step) < 0 || !isForced(step, steps, scenario))) excess += excessOf(step);
    const write = [...largestWrites.values()].reduce((sum, price) => sum + price, 0);
    return { step, writes: excess > 0 ? excess / write : 0 };
  });
}

/** The promise holds after every request, and not only at the end. */
export function* overspending(steps: Step[], scenario: Scenario): Iterable<Finding> {
  for (const key of new Set(steps.map((step) => step.key))) {
    const losses = lossesOf(key, steps, scenario);
    const step = losses.find(({ writes }) => writes > FEW_WRITES)?.step;
    const detail = `${Math.max(...losses.map(({ writes }) => writes)).toFixed(1)} writes at worst`;
    if (step) yield { check: 'bill', what: `it is over 1% and ${FEW_WRITES} writes above direct`, detail, step };
  }
}
