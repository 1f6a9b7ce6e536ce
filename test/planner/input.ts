// Builds a plan's input by hand. A tool is a letter, and has 1,000 tokens, or 4,000 if it is a capital. `_` is dense.
import { MINUTE } from '../../src/base/clock.ts';
import { prefixKey } from '../../src/cache/model.ts';
import { policyOf } from '../../src/config/file.ts';
import { newStats, NO_FACTS } from '../../src/domain/agent.ts';
import { admit } from '../../src/domain/catalogue.ts';
import type { PlanInput } from '../../src/domain/lookup.ts';
import { toolList } from '../../src/domain/tool.ts';
import { resolveModel } from '../../src/providers/models.ts';

export const NOW = Date.UTC(2027, 0, 4);
const ALL = { tools: true, staticPrefix: true, history: true };

function tool(name: string) {
  const hash = name.charCodeAt(0) ** 3;
  const tokens = name === name.toLowerCase() ? 1000 : 4000;
  return {
    name,
    id: name,
    hash,
    propertyOrderHash: name,
    byteHash: name,
    bytes: name === '_' ? tokens : 4 * tokens,
    tokens,
    text: '{}',
    maskEntry: '{}',
  };
}

export const list = (names: string) => toolList(names.split('').map(tool));
export const namesOf = (tools) => tools.map(({ name }) => name).join('');

export interface Case {
  tools: string;
  /** The tools of a previous turn, which went out as they were. */
  before?: string;
  idleMinutes?: number;
  model?: string;
  pin?: string;
  /** A list that other conversations have kept warm. */
  warm?: string;
  prompt?: object;
  permissions?: object;
  previous?: object;
  limits?: object;
  sent?: object;
  stats?: object;
  gains?: object;
  scope?: object;
  rates?: object;
}

export function inputOf(given: Case): PlanInput {
  const { tools, before, idleMinutes = 1, model: name = 'gpt-5.6-luna', warm } = given;
  const provider = name.startsWith('claude') ? 'anthropic' : 'openai';
  const upstream = {
    name: provider,
    provider,
    url: new URL('http://127.0.0.1'),
    aliases: new Map(),
    capabilities: {},
    prices: [],
  } as const;
  const known = resolveModel(upstream, name, NOW);
  const model = { ...known, rates: { input: 1, read: 0.1, write: 1.25, writeLong: 2, ...given.rates } };
  const keyOf = (names: string) =>
    prefixKey('sent', { model: name, instructions: 'i', settings: {} }, list(names).hash);
  const at = NOW - idleMinutes * MINUTE;
  const held = before === undefined ? undefined : list(before);
  const previous = held && {
    turn: {
      number: 0,
      sent: {
        at,
        model: name,
        settings: {},
        instructions: 'i',
        declared: held.id,
        list: held.id,
        tokens: held.tokens + 6000,
        covered: ALL,
        ttlMs: model.capabilities.ttlMs,
        ...given.sent,
      },
      history: { length: 1 },
      reply: {},
      tools: { layout: { list: held.id }, declaredSet: held.setHash, churn: 0 },
      limits: { ...given.limits },
      trend: {},
      cache: [[keyOf(before!), 5000, at, 0]],
    },
    proven: true,
    owned: held,
    declared: held,
    layout: { list: held, changes: [], tokens: held.tokens },
    shadows: {},
    replyAt: 1,
    lastReplyAt: 1,
    ...given.previous,
  };
  const stats = newStats(NO_FACTS);
  return {
    now: NOW,
    prompt: {
      tools: list(tools),
      choice: { kind: 'auto' },
      settings: {},
      toolSettings: {},
      coverage: ALL,
      markable: { staticPrefix: true, history: true, room: 2 },
      changeAt: 3,
      unsupported: () => undefined,
      canInline: () => true,
      takesChangeAt: () => true,
      ...given.prompt,
    },
    size: { scale: 1, instructions: 1000, uncached: 0, history: held ? 5500 : 100, unedited: Infinity },
    instructions: 'i',
    midway: held !== undefined,
    model,
    permissions: {
      ...policyOf({}),
      sharing: false,
      holdout: false,
      suspended: new Set(),
      withheld: 0,
      ...given.permissions,
    },
    previous,
    agent: {
      catalogue: admit([], list(given.pin ?? ''), list(given.pin ?? ''), false, NOW),
      reordered: [],
      recent: warm ? [list(warm)] : [],
      pin: given.pin ? list(given.pin).tools : undefined,
      pinFile: undefined,
      scopeFacts: { ...NO_FACTS, ...given.scope },
      stats: {
        ...stats,
        gains: { ...stats.gains, ...given.gains },
        budget: { loss: 0, unexplained: 0, write: 10_000 },
        prefixes: new Map(warm ? [[keyOf(warm), NOW]] : []),
        ...given.stats,
      },
    },
  } as unknown as PlanInput;
}
