import type { CatalogueEntry } from './catalogue.ts';
import type { Sample, Template } from './template.ts';
import type { ToolList } from './tool.ts';
import type { SentPrompt } from './turn.ts';

/** What each choice would lately have saved, in token units. */
export interface Gains {
  /** Keeping all of a conversation's tools, and sending the pin, each over the app's own list. */
  readonly kept: number;
  readonly pin: number;
  /** The part of `pin` that came after a conversation's first turn. */
  readonly pinLater: number;
  /** A breakpoint after the static prefix, and one after the history. */
  readonly staticBreakpoint: number;
  readonly historyBreakpoint: number;
  /** Stable instructions, over the app's. */
  readonly instructions: number;
}

/** The provider's count of tools and of text, over toolpin's estimate at the model's usual ratios. */
export interface Scales {
  readonly tools: number;
  readonly text: number;
  /** How sure those are: the variance of the first, their covariance, and the variance of the second. */
  readonly covariance: readonly [number, number, number];
}

/** What each of `WARMINGS` would have saved, given the pauses between requests. Older requests count for less. */
export interface Pauses {
  readonly at: number;
  readonly requests: number;
  readonly tokens: number;
  /** By index in `WARMINGS`, in token units. */
  readonly gains: readonly number[];
}

/** What a scope has learned of a model. A new agent starts from this. */
export interface CacheFacts {
  readonly scales: Scales | undefined;
  /** The provider has read a static prefix under a new question, with no breakpoint. */
  readonly readsUnmarked: boolean;
  /** How often it has read nothing of such a prefix. */
  readonly unmarkedMisses: number;
  readonly pauses: Pauses;
}

/** What the agents of a scope have lost together, each counted in its own writes. Negative while they are saving. */
export interface ScopeLoss {
  readonly at: number;
  readonly writes: number;
}

export interface ScopeFacts extends CacheFacts {
  readonly loss: ScopeLoss;
}

/** The loss budget of an agent on a model, in token units. */
export interface Budget {
  /** What was paid over going direct, less an allowance. Negative while toolpin is saving. */
  readonly loss: number;
  /** What masked and in-band requests in a row have lost to misses that nothing explains. */
  readonly unexplained: number;
  /** How many requests in a row read nothing of what the cache should have held, and when the last one was sent. */
  readonly misses?: { readonly count: number; readonly at: number } | undefined;
  /** The cost of writing one of its larger prompts. */
  readonly write: number;
}

/** What is known of one agent on one model. */
export interface ModelStats {
  readonly at: number;
  readonly requests: number;
  readonly facts: CacheFacts;
  readonly gains: Gains;
  readonly budget: Budget;
  /** When each static prefix was last sent, under every policy. */
  readonly prefixes: ReadonlyMap<number, number>;
  /** The latest conversation start. */
  readonly start: SentPrompt | undefined;
  /** Some request has gone on from a history that the provider holds. */
  readonly chains: boolean;
  /** Some request has named tools in its `tool_choice`. */
  readonly forces: boolean;
  /** The model has answered with reasoning. */
  readonly reasons: boolean;
  /** What the app does with that reasoning on turns whose tools did not change. */
  readonly habit: 'keeps' | 'drops' | undefined;
}

/** The conversations of a scope that share leading instructions. */
export interface Agent {
  readonly api: string;
  readonly at: number;
  readonly catalogue: readonly CatalogueEntry[];
  /** As `firstToolsOf` last gave them. An edited tool moves to the end of the catalogue, and keeps its place here. */
  readonly firstTools?: readonly string[] | undefined;
  /** Lists sent of late, oldest first. */
  readonly lists: readonly { id: string; setHash: number; at: number }[];
  /**
   * For each list of the app's, how many conversations began with it and had toolpin restore the order of `properties`.
   */
  readonly reordered: readonly (readonly [list: string, count: number])[];
  /** Which lines of its instructions vary. */
  readonly templates?: readonly Template[] | undefined;
  readonly models: ReadonlyMap<string, ModelStats>;
  /** Until when its conversations may have records that 0.1.0 wrote. */
  readonly legacyUntil?: number | undefined;
}

/** What one request saved or lost, as its shadow policies show it. */
export interface CostUpdate {
  readonly gains: Omit<Gains, 'pinLater'>;
  readonly loss: number;
  /** To add to the unexplained loss, or `clear` if the request shows that rewrites are not what makes the cache miss. */
  readonly unexplained: number | 'clear';
  /** Whether it read nothing of what the cache should have held. `undefined` if that was nothing, or is not known. */
  readonly missed?: boolean | undefined;
  readonly write: number;
}

/** What one answered request shows of a model's cache. */
export interface FactsUpdate {
  readonly scales: Scales | undefined;
  /** Whether a warm static prefix with no breakpoint was read under a new question. */
  readonly readUnmarked: boolean | undefined;
  readonly pauses: Omit<Pauses, 'requests'> | undefined;
}

export interface ScopeUpdate {
  readonly facts: FactsUpdate;
  readonly loss: ScopeLoss;
}

/** What one answered request shows of its agent. */
export interface AgentUpdate {
  readonly api: string;
  readonly sent: SentPrompt;
  readonly isStart: boolean;
  readonly declared: ToolList;
  readonly list: ToolList;
  /** The app's order of `properties` was overruled, or taken as meant. */
  readonly propertyOrder: 'overruled' | 'meant' | undefined;
  readonly prefixes: readonly number[];
  readonly costs: CostUpdate;
  readonly facts: FactsUpdate;
  /** The facts to start from, if the agent is new to the model. */
  readonly prior: CacheFacts;
  readonly sample: Sample | undefined;
  readonly chained: boolean;
  readonly forced: boolean;
  readonly reasoned: boolean;
  readonly habit: ModelStats['habit'];
}

export const NO_FACTS: ScopeFacts = {
  scales: undefined,
  readsUnmarked: false,
  unmarkedMisses: 0,
  pauses: { at: 0, requests: 0, tokens: 0, gains: [] },
  loss: { at: 0, writes: 0 },
};

export function newStats(facts: CacheFacts): ModelStats {
  return {
    at: 0,
    requests: 0,
    facts,
    gains: { kept: 0, pin: 0, pinLater: 0, staticBreakpoint: 0, historyBreakpoint: 0, instructions: 0 },
    budget: { loss: 0, unexplained: 0, write: 0 },
    prefixes: new Map(),
    start: undefined,
    chains: false,
    forces: false,
    reasons: false,
    habit: undefined,
  };
}

/** An agent is named after this many tools. */
export const NAMING_TOOLS = 3;

/** The names of the tools that joined first and are still known: enough to name the agent, and to tell that it has more. */
export function firstToolsOf({ catalogue, firstTools = [] }: Pick<Agent, 'catalogue' | 'firstTools'>): string[] {
  const names = new Set(firstTools.filter((first) => catalogue.some(({ name }) => name === first)));
  for (let i = 0; i < catalogue.length && names.size <= NAMING_TOOLS; i++) names.add(catalogue[i]!.name);
  return [...names];
}

export function newAgent(api: string): Agent {
  return { api, at: 0, catalogue: [], lists: [], reordered: [], models: new Map() };
}
