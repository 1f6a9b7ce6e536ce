import { MINUTE } from '../clock.ts';
import type { Provider } from '../config/config.ts';

export type Retention = 'brief' | 'extended';

/** What a model's provider supports, and how its prompt cache behaves. */
export interface Capabilities {
  /** The app's list can be said through `tool_choice`. */
  masks: boolean;
  /** Which changes of tools can be said as items in the history: none, additions, or any. */
  inBand: 'none' | 'add' | 'full';
  /** A prefix that differs from the one that earlier thinking was made under is an error, not just a miss. */
  boundPrefix: boolean;
  /** A required call can be steered by opening it, in Hermes style, up to a prefix of its name. */
  prefill: boolean;
  /** The server leaves the cached count out when it is zero, as vLLM and SGLang do. */
  omitsZeroCached: boolean;
  /** Prompts shorter than this many tokens are never cached. */
  floorTokens: number;
  /** How long an unread entry lasts. */
  ttlMs: number;
  /** The cached count may fall this many tokens short of the prefix that matched. */
  roundingTokens: number;
  maxTools: number;
  /** The provider caches a shared opening only if it ends in a marker, or may do so. */
  breakpoints: boolean;
  /** The `instructions` member comes after the history, and is billed in full every time. */
  uncachedInstructions: boolean;
}

const UNKNOWN: Capabilities = {
  masks: false,
  inBand: 'none',
  boundPrefix: false,
  prefill: false,
  omitsZeroCached: false,
  floorTokens: 1024,
  ttlMs: 5 * MINUTE,
  roundingTokens: 128,
  maxTools: 128,
  breakpoints: false,
  uncachedInstructions: false,
};

/** The widest spacing of entries that is known, and the step in which a cache with such entries counts. */
const WIDEST_INTERVAL = 2048;
const COUNT_STEP = 128;

const GPT = { masks: true, inBand: 'add' } as const;
const GPT_5_6 = { ...GPT, ttlMs: 30 * MINUTE, roundingTokens: 0, breakpoints: true };

/** The first row that matches wins. */
const TABLE: [RegExp, Partial<Capabilities>][] = [
  [/^gpt-(6\.[2-9]|[7-9])/, { ...GPT_5_6, uncachedInstructions: true }],
  [/^gpt-(5\.[6-9]|6)/, GPT_5_6],
  [/^gpt-5\.5/, { ...GPT, ttlMs: 30 * MINUTE, roundingTokens: WIDEST_INTERVAL }],
  [/^(gpt-5|gpt-4\.1|gpt-4o|o[134](-|$))/, GPT],
  // Before 2.5, Gemini has no implicit cache.
  [/^gemini-(1\.|2\.0)/, { maxTools: 512, floorTokens: Number.MAX_SAFE_INTEGER }],
  [/^gemini-2\.5/, { maxTools: 512, floorTokens: 2048 }],
  [/^gemini-/, { maxTools: 512, floorTokens: 4096 }],
];

const CLAUDE = { breakpoints: true, roundingTokens: 0, maxTools: 10_000 };
const CLAUDE_5 = { ...CLAUDE, inBand: 'full', floorTokens: 512 } as const;

/** On the Messages API alone: behind another format, a Claude model takes neither its markers nor its changes. */
const ANTHROPIC_TABLE: typeof TABLE = [
  [/claude-(fable|mythos)-(5[-.][1-9](?!\d)|[6-9])/, { ...CLAUDE_5, boundPrefix: true }],
  [/claude-(opus|sonnet|haiku)-(5[-.][5-9](?!\d)|[6-9])/, { ...CLAUDE_5, boundPrefix: true }],
  [/claude-(opus|fable|mythos)-5/, CLAUDE_5],
  [/claude-opus-4[-.]8(?!\d)/, { ...CLAUDE_5, floorTokens: 1024 }],
  [/claude-opus-4[-.]7(?!\d)|claude-3.*haiku/, { ...CLAUDE, floorTokens: 2048 }],
  [/claude-(opus-4[-.][56](?!\d)|haiku)/, { ...CLAUDE, floorTokens: 4096 }],
  [/claude-/, CLAUDE],
];

/** The models that let a request choose how its cache is kept. Later ones always keep it for the longer time. */
const TAKES_RETENTION = /^gpt-(4\.1|5(\.[1-4])?)($|-(codex|chat|\d))/;
const AZURE = /\.azure(\.com|-api\.net)$/;

/** Extended retention typically lasts half an hour. It is OpenAI's default, short of zero data retention, and not Azure's. */
function retained(host: string, retention: Retention | undefined): Partial<Capabilities> {
  return (retention ? retention === 'extended' : !AZURE.test(host)) ? { ttlMs: 30 * MINUTE } : {};
}

export function capabilitiesOf(
  model: string,
  host: string,
  overrides: Partial<Capabilities>,
  provider?: Provider,
  retention?: Retention,
): Capabilities {
  const base = model.replace(/^ft:/, '');
  const known = (provider === 'anthropic' ? ANTHROPIC_TABLE : TABLE).find(([pattern]) => pattern.test(base))?.[1];
  const lifetime = TAKES_RETENTION.test(base) && retained(host, retention);
  return { ...UNKNOWN, masks: host === 'api.openai.com', ...known, ...lifetime, ...overrides };
}

/**
 * The rounding of one count. A ChatGPT plan serves the models with exact counts from a cache like the older ones',
 * which shows in a read of whole steps and no write, where the history was to be written.
 */
export function roundingOf({ roundingTokens }: Capabilities, cached: number, unwritten: boolean): number {
  const inSteps = unwritten && cached > 0 && cached % COUNT_STEP === 0;
  return roundingTokens === 0 && inSteps ? WIDEST_INTERVAL : roundingTokens;
}
