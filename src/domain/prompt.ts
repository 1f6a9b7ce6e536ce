import type { Span } from '../base/json/scan.ts';
import type { Terms } from './model.ts';
import type { Breakpoints, Mechanism, Unsupported } from './plan.ts';
import type { Tool, ToolList } from './tool.ts';

/** The app's `tool_choice`. */
export type Choice =
  /** Any of its tools: a mask must take its place when tools are lent. `wireName` is the format's own word for it. */
  | { kind: 'auto' | 'required'; wireName?: string }
  /** None, or some by name: it means the same beside lent tools. */
  | { kind: 'named'; names: readonly string[] }
  | { kind: 'unknown' };

/** Which prefixes the provider caches, each on its own. */
export interface Coverage extends Breakpoints {
  readonly tools: boolean;
  /** No breakpoint is near enough to the end of the previous turn's prompt for the provider to find that. */
  readonly outruns?: boolean;
}

/** The provider's last summary of the history before it, where that also sums up in-band changes. */
export interface Compaction {
  /** The index of the item that holds it. */
  readonly index: number;
  /** The net changes against the list that it keeps in force. */
  readonly carried: { added: readonly Tool[]; removed: readonly string[] } | undefined;
  /** The app could have made those changes itself. */
  readonly mayBeApps: boolean;
}

/** Opens an id that stands for a summary's text. It names a reply as well as any, but the provider did not issue it. */
export const SUMMARY_ID = '~';

/** What a later history can show of a reply. */
export interface ReplyFingerprint {
  /** What to look it up by, the likeliest first: `call:` or `item:` and an id, or `text:` and its text. */
  readonly keys: readonly string[];
  /** Other ids and signatures that the provider gave it. */
  readonly ids: readonly string[];
}

/** Where the history holds something that the model said. */
export interface PastReply extends ReplyFingerprint {
  /** The index of its first item. */
  readonly index: number;
}

/** What a request offers, and what it lets toolpin do. The planner sees no more of it. */
export interface PromptRules {
  readonly tools: ToolList;
  readonly choice: Choice;
  /** Settings that the cache depends on: `true`, `false` or a hash, by name. One at its default is left out. */
  readonly settings: Readonly<Record<string, string>>;
  /** Those of them that mean nothing without tools, each with its default. */
  readonly toolSettings: Readonly<Record<string, string>>;
  /** What the provider is sure to cache of the request as it is. */
  readonly coverage: Coverage;
  /** Where a breakpoint could be added, and how many more the request may hold. */
  readonly markable: Breakpoints & { readonly room: number };
  /** The response or conversation whose history the provider holds. */
  readonly parent: string | undefined;
  /** It came over WebSocket, where the next request usually goes on from it by id. */
  readonly isOnSocket?: boolean;
  /** The provider keeps the response, for the app to fetch or to go on from. */
  readonly isStored?: boolean;
  /** Set if the app manages its tools in a way that toolpin must leave alone. */
  readonly keepsOwnTools?: Unsupported | undefined;
  /** How many items would come before an in-band change made now, if one may go in. */
  readonly changeAt: number | undefined;
  /** A tool that was removed in-band comes back only with its whole definition. */
  readonly forgetsRemovedTools?: boolean;
  readonly compaction?: Compaction | undefined;
  /** The model's reply can be begun for it. */
  readonly takesPrefill?: boolean;
  /** Its breakpoints, and any that are added, can ask for the longer lifetime. */
  readonly takesLongTtl?: boolean;
  /** The app asks for that lifetime for its static prefix. */
  readonly hasLongPrefix?: boolean;
  /** Which of `settings` is the app's cache key, if it sends one. */
  readonly cacheKeySetting?: string | undefined;
  /** It can be sent again in a form that renews its cache entry, and neither generates nor runs anything. */
  readonly takesPing?: boolean;
  /** Its reply will have no usage unless toolpin asks for it. */
  readonly lacksUsage?: boolean;
  /** Whether the request turns reasoning on or off, if it says. */
  readonly reasons?: boolean | undefined;

  /** Why this request cannot take a mechanism, if so. Asked only when one is wanted. */
  unsupported(mechanism: Mechanism): Unsupported | undefined;
  /** Why the provider would refuse these definitions in one request, if it would. */
  refuses?(defined: readonly Tool[]): Unsupported | undefined;
  /** Whether the first breakpoint after this many items, or else the end, is too far from them to find their entry. */
  outruns?(items: number): boolean;
  canInline?(tool: Tool): boolean;
  /** Whether an in-band change may follow this many items. */
  takesChangeAt?(at: number): boolean;
  /** Whether the history from this item on holds reasoning, which some models bind to the prefix that it was made under. */
  holdsReasoning?(from?: number): boolean;
}

/** A request, as far as the cache depends on it. */
export interface Prompt extends PromptRules {
  readonly bytes: Buffer;
  readonly model: string;
  readonly terms: Terms;
  /** The leading instructions. */
  readonly instructions: readonly Span[];
  /** The part of them that a request sends again even when the provider holds the history. */
  readonly restated?: Span | undefined;
  /** The items after the leading instructions. */
  readonly history: readonly Span[];
  /** The body's member that holds them. */
  readonly historyMember: string;
  /** How many items of the body's history are leading instructions. */
  readonly historyOffset: number;
  /** Sorted spans, such as breakpoints, that may come and go without changing the prompt. */
  readonly noise: readonly Span[];
  /** Settings that the cache is only reported to depend on. They explain a miss that nothing else does. */
  readonly sideSettings?: Readonly<Record<string, string>> | undefined;
  /** The setting by which the app turns the provider's own caching off, if it does. */
  readonly cachingOff?: string | undefined;
  /** `parent`, if that names a whole conversation and not one reply. */
  readonly conversation?: string | undefined;
  /** Sending it twice would do something twice. */
  readonly hasEffects: boolean;

  /** The model's replies before item `end`, latest first. */
  pastReplies(limit: number, end?: number): PastReply[];
  /** One for each of `instructions`: its path in the body, such as `system` or `input[0]`, and its text. */
  instructionMessages(): { path: string; text: string }[];
  /** The JSON strings that hold that text. None if the provider might not show the model a later message. */
  instructionStrings?(): Span[];
  /** How many items would come before a message that is to follow the history, if one may go in. */
  readonly noteAt?: number | undefined;
  /** Whether a system or developer message may follow this many items. */
  takesNoteAt?(at: number): boolean;
  /** The reply is a summary, which takes the place of the history that the provider holds. */
  readonly compacts?: boolean;
  /** Whether the provider has compacted the history. */
  isCompacted?(): boolean;
  /** Whether the history defines tools, which stay callable in every request that goes on from this one's response. */
  definesTools?(): boolean;
}
