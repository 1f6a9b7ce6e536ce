import type { Prompt } from '../apis/api.ts';
import type { Mode, Policy } from '../config/config.ts';
import type { Agent } from '../ledger/agent.ts';
import type { Turn } from '../ledger/turn.ts';
import type { Warmth } from '../ledger/warmth.ts';
import type { Capabilities } from '../models/capabilities.ts';
import type { Rates } from '../models/prices.ts';
import type { Choice, Change, Way } from './plan.ts';
import type { Tool, ToolList } from './tools.ts';

export interface Previous {
  turn: Turn;
  sent: ToolList;
  /** What this conversation has declared, and so may be lent with no tenant. */
  owned: ToolList;
  /** The request repeats that turn's history. Otherwise it only goes on with its reply. */
  exact: boolean;
  /** It is exact, or differs only by the provider's own compaction. */
  continues: boolean;
  /** That turn's in-band changes, placed in this request's history. */
  changes: readonly Change[];
}

/** Everything that a plan depends on: the request, the config, and what was recalled. */
export interface Situation extends Pick<Prompt, 'changeAt' | 'takesPrefill' | 'compaction' | 'coverage' | 'markable'> {
  declared: ToolList;
  choice: Choice;
  /** The request's settings, and the names of those that an app drops along with its tools. */
  settings: Readonly<Record<string, string>>;
  toolSettings: readonly string[];
  obstacle: (way: Way) => string | undefined;
  canInline: (tool: Tool) => boolean;
  /** The provider would refuse this history under other tools than it was made with. */
  isBound: () => boolean;
  /** The provider holds the earlier turns. */
  historyHeld: boolean;
  /** The request holds replies of the model, or names some. */
  midway: boolean;
  instructionBytes: number;
  /** Instructions that the provider never caches. */
  uncachedBytes: number;
  historyBytes: number;
  tokensPerByte: number;

  sharing: boolean;
  mode: Mode;
  holdout: boolean;
  policy: Policy;
  capabilities: Capabilities;
  rates: Rates;
  suspended: ReadonlySet<string>;
  /** This very prompt was answered before with a call to a lent tool. */
  isRetry: boolean;

  previous: Previous | undefined;
  agent: Agent;
  /** The agent's latest starts, as they stood before this request went out. */
  starts: Agent['starts'];
  /** Lists that the agent sent of late and that may serve this request, oldest first. */
  recent: readonly ToolList[];
  /** The agent's pin, when a tenant is named. */
  pin: readonly Tool[] | undefined;
  /** The list of a pin file that applies. */
  filed: ToolList | undefined;
  warmth: Warmth;
  /** The weight of the model, settings and instructions, with any `restored` settings put back. */
  context: (restored: Readonly<Record<string, string>>) => number;
}

/** Only a conversation's start, or a change of its tools, calls for a decision. */
export function isSteady(previous: Previous | undefined, declared: ToolList): boolean {
  return previous?.turn.declared === declared.set;
}
