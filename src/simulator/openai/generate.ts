import type { PrefixCache } from '../cache.ts';
import { tokensIn } from '../text.ts';
import type { Generation, Settings } from '../types.ts';
import { type Item, refuseBreakpoint } from './items.ts';
import { rulesFor } from './models.ts';
import { planCache, render, TTL_MS } from './prompt.ts';
import { type Api, arrayAt, invalid, type Json, stringAt } from './shapes.ts';
import { readChoice, readTools, type Tool } from './tools.ts';

export const REASONING_TOKENS = 16;

export type Provider = { settings: Settings; cache: PrefixCache; now: () => number };

export type GenerationRequest = { api: Api; account: string; body: Json; instructions: string; history: Item[] };

export type Result = {
  generation: Generation;
  calls: { tool: Tool; input: string }[];
  toolsJson: string;
  /** The part of `usage.written` that was written for 12 hours. Undefined on a model that bills no writes. */
  written12h: number | undefined;
};

/** What both APIs share: check the tools, ask the model, and use the cache. A refused request leaves no trace. */
export function generate({ settings, cache }: Provider, request: GenerationRequest): Result {
  const { api, account, body, instructions, history } = request;
  const model = stringAt(body.model, 'model');
  if (body.stream_options != null && body.stream !== true) {
    throw invalid('stream_options', "The 'stream_options' parameter is only allowed when 'stream' is enabled.", null);
  }
  const definitions = arrayAt(body.tools ?? [], 'tools');
  for (const [index, definition] of definitions.entries()) refuseBreakpoint(definition, `tools[${index}]`);
  const tools = readTools(api, definitions);
  const { offered, required } = readChoice(api, body, tools, settings.masks);

  const rules = rulesFor(model);
  const toolsJson = JSON.stringify(definitions);
  const prompt = render(toolsJson, instructions, history, rules);
  const plan = planCache({ api, account, body, rules }, prompt, settings.sharedOpening);

  const declared = tools.map(({ name }) => name);
  const last = history.at(-1);
  const answer = settings.model({
    api,
    model,
    declared,
    callable: settings.masks === 'ignore' ? declared : offered,
    required,
    lastItem: { role: last?.role ?? '', text: last?.parts.map(({ text }) => text).join('\n') ?? '' },
    depth: history.length,
    body,
  });
  const calls = (answer.calls ?? []).map(({ name, arguments: input = '{}' }) => ({
    tool: tools.find((tool) => tool.name === name) ?? { type: 'function', name },
    input,
  }));
  const said = (answer.text ?? '') + calls.map(({ tool, input }) => tool.name + input).join('');

  const { cached, writes } = cache.use(plan);
  const writtenFor = (leastTtlMs: number): number =>
    Math.max(0, ...writes.filter(({ ttlMs }) => ttlMs >= leastTtlMs).map(({ tokens }) => tokens - cached));
  const usage = {
    input: tokensIn(prompt.text.length),
    cached,
    written: rules.interval ? 0 : writtenFor(0),
    output: tokensIn(said.length) + (answer.reasoning ? REASONING_TOKENS : 0),
  };
  const written12h = rules.interval ? undefined : writtenFor(TTL_MS['12h']);
  return { generation: { offered, usage, answer }, calls, toolsJson, written12h };
}
