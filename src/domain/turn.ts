import type { Mode } from './caller.ts';
import type { SentInstructions, TurnInstructions } from './instructions.ts';
import type { Breakpoints, RepairKind, Warming } from './plan.ts';

/** A sequence that grows with a conversation: the ids of its stored blocks, and then its last entries as text. */
export type Blocks = readonly string[];

/** What a reply says of who made it. Behind a gateway, either may change while the request does not. */
export interface ServedBy {
  readonly host: string | undefined;
  readonly model: string | undefined;
}

/** What a prompt's cache entry depended on, and what the provider made of it. A miss is explained by comparing two. */
export interface SentPrompt {
  readonly at: number;
  readonly model: string;
  readonly settings: Readonly<Record<string, string>>;
  readonly sideSettings?: Readonly<Record<string, string>> | undefined;
  /** The hash of the leading instructions. */
  readonly instructions: string;
  readonly stable?: SentInstructions | undefined;
  /** The ids of the app's list and of the list that went out. */
  readonly declared: string;
  readonly list: string;
  /** Names its static prefix in the cache model. */
  readonly key: number;
  /** The hash of the instructions and the whole history. */
  readonly prefixHash: string;
  /** The provider's count of the whole prompt, or an estimate where that counts more than the prompt. */
  readonly tokens: number;
  /** Estimated. */
  readonly toolTokens: number;
  readonly instructionTokens: number;
  /** What a prompt that only adds to this one should read. */
  readonly cacheable: number;
  /** Where `cacheable` comes from: the provider's read and write, its count of the whole prompt, or an estimate. */
  readonly basis: 'written' | 'counted' | 'estimated';
  readonly read: number | undefined;
  /** The prefixes that the provider was sure to cache. */
  readonly covered: Breakpoints;
  /** How long its entry is sure to last, without pings. */
  readonly ttlMs: number;
  /** toolpin has at some time put a breakpoint after this agent's static prefix, which may be why it was read. */
  readonly everMarked?: true | undefined;
  readonly servedBy?: ServedBy | undefined;
  readonly warming?: Warming | undefined;
}

/** The hash of the instructions as they stood in the prefix. */
export function headHashOf({ stable, instructions }: SentPrompt): string {
  return stable?.hash ?? instructions;
}

/** A prompt of this conversation that a policy has left in its cache. `tokens` are those after the static prefix. */
export type CacheEntry = readonly [key: number, tokens: number, at: number, turn: number];

export interface StoredLayout {
  readonly list: string;
  readonly changes?: Blocks | undefined;
  readonly tokens: number;
}

/** The shadow policies that may send more than the app's list. */
export type LendingPolicy = 'kept' | 'pin';

/** What the next turn needs to send the same tools again. */
export interface TurnTools {
  readonly layout: StoredLayout;
  /** The set hash of the app's list, and how many turns have changed it. */
  readonly declaredSet: number;
  readonly churn: number;
  /** The id of a list of all that this conversation has declared. */
  readonly owned: string;
  /** Where the history has the reply that proved `owned` to be this conversation's. */
  readonly provenAt?: number | undefined;
  /** The conversation's reasoning is bound to a layout of toolpin's: this turn's, or the one given. */
  readonly bound?: true | StoredLayout | undefined;
  /** Hashes of the app's own static prefixes, oldest first, where a model gives back the reasoning made under one. */
  readonly ownPrefixes?: readonly number[] | undefined;
  /** Some turn went out on another list than the turn before it. */
  readonly relisted?: true | undefined;
  /** A compaction in its history carried changes of toolpin's. */
  readonly carried?: true | undefined;
  /** The history that the provider holds may define tools. */
  readonly held?: true | undefined;
}

/** What toolpin may do in a conversation, and what that has cost. */
export interface TurnLimits {
  readonly mode: Mode;
  readonly holdout?: true | undefined;
  /** Some turn went out on other tools than the app's. */
  readonly departed?: true | undefined;
  /** Its reasoning is bound to a head of toolpin's. */
  readonly boundHead?: true | undefined;
  /** Why it is lent nothing any more. */
  readonly stopped?: 'mask-ignored' | 'not-paying' | undefined;
  /** The repairs that the provider refused in it. */
  readonly refused?: readonly RepairKind[] | undefined;
  readonly dropsReasoningBefore?: number | undefined;
  /** What it has paid over going direct, in token units, since toolpin first changed its cost. */
  readonly loss?: number | undefined;
}

/** What tells a deploy, which changes a conversation once, from a fault that changes it on every turn. */
export interface TurnTrend {
  /** The turn missed, though it went out with the static prefix and the model of the turn before. */
  readonly missed?: true | undefined;
  /** How often toolpin has changed the conversation's static prefix when the app did not. */
  readonly ownChanges?: number | undefined;
  /** When toolpin first met the conversation. */
  readonly began?: number | undefined;
  /** It began with another `prompt_cache_key` than its agent's conversation before it. */
  readonly ownKey?: true | undefined;
  /** Checksums of the static prefixes that the conversation had before this one, the latest first. */
  readonly formerPrefixes?: readonly number[] | undefined;
  /** How many turns in a row, up to this one, had a static prefix that was new to it. */
  readonly shifts?: number | undefined;
}

/** The record of one answered request, which the conversation's next request finds. It holds no text that can be read. */
export interface Turn {
  readonly conversation: string;
  /** Counts from 0, where toolpin first met the conversation. */
  readonly number: number;
  /** The key of its agent. */
  readonly agent: string;
  /** The conversation's id in the grants run that it was sent under. */
  readonly runConversation?: string | undefined;
  readonly sent: SentPrompt;
  /** The history's length, and a checksum for each item. Those are unknown where the provider holds the history. */
  readonly history: {
    readonly length: number;
    readonly items: Blocks | undefined;
    readonly restated: number;
    readonly bytes?: number;
    /** Whether it holds an image, a sound or a file, if toolpin has looked. */
    readonly media?: boolean | undefined;
  };
  /** Digests of the reply's fingerprint, and whether it held reasoning. */
  readonly reply: { readonly digests: readonly string[]; readonly reasoned?: true | undefined };
  readonly tools: TurnTools;
  readonly instructions?: TurnInstructions | undefined;
  readonly limits: TurnLimits;
  readonly trend: TurnTrend;
  readonly cache: readonly CacheEntry[];
  /** Left out while a policy sends the app's own list. */
  readonly shadows: { readonly [Policy in LendingPolicy]?: StoredLayout | undefined };
}

/** The same turn, with nothing more to be lent to whatever goes on from it. */
export function afterIgnoredMask(turn: Turn): Turn {
  return { ...turn, limits: { ...turn.limits, stopped: 'mask-ignored' } };
}

/** How to show the app a response that the provider stores. */
export interface StoredView {
  /** The app's tools, in its order: each one's place in the list that was sent, or its JSON if it went in-band. */
  readonly offered: readonly (number | string)[] | undefined;
  readonly lent: readonly string[];
  /** The request's prefix hash, and how many replies to it were withheld before. A fetch may withhold this one too. */
  readonly request?: readonly [prefixHash: string, withheld: number] | undefined;
  /** The app's own mode, if a mask took its place. */
  readonly maskedMode: string | undefined;
  /** The patches that give the app's instructions back, encrypted under the response's id. */
  readonly instructions?: string | undefined;
}
