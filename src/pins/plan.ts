import type { PlanName } from '../ledger/report.ts';
import type { Tool, ToolList } from './tools.ts';

/** The app's `tool_choice`. */
export type Choice =
  /** Any of its tools: a mask must take its place when tools are lent. */
  | { kind: 'auto' | 'required' }
  /** None, or some by name: it means the same beside lent tools. */
  | { kind: 'named'; names: readonly string[] }
  | { kind: 'unknown' };

/** How a list other than the app's is made to mean the app's. */
export type Way = 'mask' | 'in-band';

/** A change of tools, said as an item in the history. */
export interface Change {
  /** How many items of the history come before it. */
  at: number;
  /** Definitions that are new, or that replace one of the same name. */
  added: readonly Tool[];
  /** Tools that were defined and removed before. */
  returned: readonly Tool[];
  removed: readonly Tool[];
}

/** The prefixes at whose end toolpin adds the provider's cache marker. */
export interface Marks {
  opening: boolean;
  history: boolean;
}

/** What to send upstream. */
export interface Plan {
  name: PlanName;
  reason: string;
  /** The tools at the head of the prompt. */
  list: ToolList;
  /** Those of earlier turns, to be put back where they were, and then this turn's. */
  changes: readonly Change[];
  /** The changes that the history's compaction carries stay in force. */
  carries?: boolean;
  /** The bytes that `list` and `changes` put before the model. */
  size: number;
  /** The tools that the model has seen defined and that the app left out. */
  lent: readonly Tool[];
  /** Settings to put back on a turn that dropped its tools, as JSON. */
  restored: Readonly<Record<string, string>>;
  marks: Marks;
  /** In place of a mask: how the name of the tool to call must start. */
  namePrefix?: string;
}

export const NO_MARKS: Marks = { opening: false, history: false };

export function ownPlan(declared: ToolList, reason: string): Plan {
  return {
    name: 'untouched',
    reason,
    list: declared,
    changes: [],
    size: declared.size,
    lent: [],
    restored: {},
    marks: NO_MARKS,
  };
}
