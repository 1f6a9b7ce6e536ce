import type { Agent, ModelStats, ScopeFacts } from './agent.ts';
import type { Policy } from './caller.ts';
import type { StableInstructions } from './instructions.ts';
import type { Model } from './model.ts';
import type { Layout, Plan, RepairKind } from './plan.ts';
import type { PromptRules } from './prompt.ts';
import type { Tool, ToolList } from './tool.ts';
import type { LendingPolicy, Turn } from './turn.ts';

/** A prompt's parts in the provider's tokens, as estimated before it is sent. */
export interface PromptSize {
  /** Turns an estimate of a tool's tokens into the provider's. */
  readonly scale: number;
  readonly instructions: number;
  /** Instructions that the provider never caches. */
  readonly uncached: number;
  readonly history: number;
  /** The part of `history` before the first item that the app has edited. Infinite if it has edited none. */
  readonly unedited: number;
}

/** The turn that a request most likely goes on from. */
export interface Previous {
  readonly turn: Turn;
  /** The request repeats that turn's instructions and history, or names its response. */
  readonly isExact: boolean;
  /** The first item of that turn's history that this request does not repeat, or 0 where the two cannot be compared. */
  readonly firstEdit: number | undefined;
  /** Where that turn's reply, and the latest reply, stand in this request's history. */
  readonly replyAt: number;
  readonly lastReplyAt: number;
  /** When another request last went on from that turn, and so renewed its cache entry. */
  readonly readAt?: number | undefined;
  /** The request has shown that it is this very conversation, so what the turn was sent may be sent again. */
  readonly proven: boolean;
  /** The definitions that are known to be this conversation's own. */
  readonly owned: ToolList;
  /** The app's list on that turn. This and the layouts are absent where their records are lost. */
  readonly declared: ToolList | undefined;
  /** The layout to go on with. */
  readonly layout: Layout | undefined;
  /** That layout is not the turn's own, but the one that the conversation had before it went to another model. */
  readonly isRestored?: boolean;
  readonly shadows: { readonly [Policy in LendingPolicy]?: Omit<Layout, 'changes'> | undefined };
}

/** What toolpin may do to this request. */
export interface Permissions extends Omit<Policy, 'holdoutPercent' | 'keepWarmDollarsPerDay'> {
  /** A tenant is named, so conversations may borrow each other's definitions. */
  readonly sharing: boolean;
  readonly holdout: boolean;
  readonly suspended: ReadonlySet<RepairKind>;
  /** How often this very prompt was answered with a call to a lent tool. */
  readonly withheld: number;
}

/** An agent as it stood when the request came, with the definitions that a plan can choose from. */
export interface AgentSnapshot extends Pick<Agent, 'catalogue' | 'reordered'> {
  readonly stats: ModelStats;
  /** What all agents of its scope have shown of this model. */
  readonly scopeFacts: ScopeFacts;
  /** Lists that it sent of late and that may serve this request, oldest first. */
  readonly recent: readonly ToolList[];
  /** Its pin, if that has tools which the request lacks. */
  readonly pin: readonly Tool[] | undefined;
  /** The list of a pin file that applies. */
  readonly pinFile: ToolList | undefined;
}

/** A request and what is remembered about it: all that a plan depends on. */
export interface PlanInput {
  readonly now: number;
  readonly prompt: PromptRules;
  readonly size: PromptSize;
  /** The hash of the leading instructions. */
  readonly instructions: string;
  /** What could go out in their place, whether or not that repair is on. */
  readonly stable?: StableInstructions | undefined;
  /** The cache key that could take the place of the app's, whether or not that repair is on. */
  readonly sharedKey?: string | undefined;
  /** Which of those two go out, once that has been chosen. */
  readonly head?: Pick<Plan, 'instructions' | 'cacheKey'> | undefined;
  /** The request is no conversation's first: it holds replies of the model, or names a stored one. */
  readonly midway: boolean;
  readonly model: Model;
  readonly permissions: Permissions;
  readonly previous: Previous | undefined;
  readonly agent: AgentSnapshot;
}

/** Whether the app offers the tools of the previous turn. Only a start, or a change of them, calls for a decision. */
export function isSteady({ previous, prompt }: Pick<PlanInput, 'previous' | 'prompt'>): boolean {
  return previous?.turn.tools.declaredSet === prompt.tools.setHash;
}

/** Whether the provider holds this history, or may be about to. Nothing that toolpin puts in it can be taken out again. */
export function mayChain({ prompt, agent }: Pick<PlanInput, 'prompt' | 'agent'>): boolean {
  return prompt.parent !== undefined || prompt.isOnSocket === true || agent.stats.chains;
}

/** Whether toolpin may change this request in order to save. A retry after a withheld call is the app's own. */
export function mayRepair({ permissions }: Pick<PlanInput, 'permissions'>): boolean {
  return !onlyObserves(permissions) && permissions.withheld === 0;
}

export function onlyObserves({ mode, holdout }: Pick<Permissions, 'mode' | 'holdout'>): boolean {
  return mode === 'observe' || holdout;
}
