import { type CachePlan, type Points, pointsEvery } from '../cache.ts';
import { REPLY_START } from '../text.ts';
import type { Settings } from '../types.ts';
import { type Item, readTtl, type Ttl } from './items.ts';
import type { ModelRules } from './models.ts';
import { type Api, invalid, type Json, member, oneOf } from '../shapes.ts';

const MINUTE = 60_000;
export const TTL_MS = { in_memory: 5 * MINUTE, '30m': 30 * MINUTE, '12h': 720 * MINUTE };
const FLOOR_TOKENS = 1024;
const EARLIER_ENDINGS = 20;

/** Positions are character offsets into `text`. */
export type Prompt = {
  text: string;
  /** The end of the leading instructions. 0 when there are none: the end of the tools is no boundary. */
  opening: number;
  /** The ends of the opening, of each user message and of each run of tool results. */
  endings: number[];
  breakpoints: { at: number; ttl: Ttl | undefined; param: string }[];
};

/** Tools first, then the history. */
export function render(toolsJson: string, instructions: string, history: Item[], rules: ModelRules): Prompt {
  const leads = instructions !== '' && !rules.instructionsLast;
  const items: Item[] = leads ? [{ role: 'developer', parts: [{ text: instructions }] }, ...history] : history;
  const prompt: Prompt = { text: toolsJson, opening: 0, endings: [], breakpoints: [] };
  let inOpening = true;
  for (const [index, { role, parts }] of items.entries()) {
    prompt.text += `<|${role}|>`;
    for (const { text, breakpoint } of parts) {
      prompt.text += `${text}\n`;
      if (breakpoint) prompt.breakpoints.push({ at: prompt.text.length, ...breakpoint });
    }
    inOpening &&= role === 'developer' || role === 'system';
    if (inOpening) prompt.opening = prompt.text.length;
    if (role === 'user' || (role === 'tool' && items[index + 1]?.role !== 'tool')) {
      prompt.endings.push(prompt.text.length);
    }
  }
  if (prompt.opening > 0) prompt.endings.unshift(prompt.opening);
  if (instructions !== '' && !leads) prompt.text += `<|developer|>${instructions}\n`;
  prompt.text += REPLY_START;
  return prompt;
}

export type CacheRequest = { api: Api; account: string; body: Json; rules: ModelRules };

export function planCache(request: CacheRequest, prompt: Prompt, sharedOpening: Settings['sharedOpening']): CachePlan {
  const { interval } = request.rules;
  return {
    partition: partitionOf(request),
    text: prompt.text,
    opening: prompt.opening,
    floorTokens: FLOOR_TOKENS,
    ...(interval ? intervalPoints(request, prompt, interval) : messagePoints(request, prompt, sharedOpening)),
  };
}

/** From gpt-5.6, entries sit at the ends of messages and at explicit breakpoints. */
function messagePoints({ api, body }: CacheRequest, prompt: Prompt, sharedOpening: Settings['sharedOpening']): Points {
  const options = body.prompt_cache_options;
  const mode = oneOf(member(options, 'mode') ?? 'implicit', 'prompt_cache_options.mode', ['implicit', 'explicit']);
  const defaultTtl = readTtl(api, member(options, 'ttl'), 'prompt_cache_options.ttl') ?? '30m';
  const marked = prompt.breakpoints.map(({ at, ttl }) => ({ at, ttlMs: TTL_MS[ttl ?? defaultTtl] }));
  const markedLookups = [...marked.slice(0, 2), ...marked.slice(-50)].map(({ at }) => at);
  if (mode === 'explicit') return { lookups: markedLookups, writes: marked.slice(-4) };

  const implicit = [...(sharedOpening === 'cached' ? [prompt.opening] : []), ...prompt.endings.slice(-1)];
  return {
    lookups: [prompt.opening, ...prompt.endings.slice(-1 - EARLIER_ENDINGS), ...markedLookups],
    writes: [...implicit.map((at) => ({ at, ttlMs: TTL_MS[defaultTtl] })), ...marked.slice(-3)],
  };
}

/** On older models, entries sit at fixed intervals, wherever the messages end. */
function intervalPoints({ body, rules }: CacheRequest, prompt: Prompt, interval: number): Points {
  const [breakpoint] = prompt.breakpoints;
  if (breakpoint) {
    throw invalid(breakpoint.param, 'prompt_cache_breakpoint is not supported on this model', 'invalid_parameter');
  }
  const retention = body.prompt_cache_retention ?? rules.retention;
  const ttlMs = retention === '24h' ? TTL_MS['30m'] : TTL_MS.in_memory;
  return pointsEvery(interval, prompt.text, ttlMs);
}

/** Everything outside the prompt whose change breaks reuse. Spelling out a default is no change. */
function partitionOf({ account, body }: CacheRequest): string {
  return JSON.stringify([
    account,
    body.model,
    body.parallel_tool_calls ?? true,
    member(body.text, 'format') ?? body.response_format ?? { type: 'text' },
    member(body.text, 'verbosity') ?? body.verbosity ?? 'medium',
    member(body.reasoning, 'effort') ?? body.reasoning_effort,
    body.service_tier ?? 'auto',
    body.prompt_cache_key,
  ]);
}
