import type { PlanName } from '../ledger/report.ts';
import type { Tool, ToolList } from './tools.ts';

/** The app's `tool_choice`. */
export type Choice =
  /** Any of its tools: a mask must take its place when tools are lent. */
  | { kind: 'auto' | 'required' }
  /** None, or some by name: it means the same beside lent tools. */
  | { kind: 'named'; names: readonly string[] }
  | { kind: 'unknown' };

/** What to send upstream. */
export interface Plan {
  name: PlanName;
  reason: string;
  list: ToolList;
  /** The tools of `list` that the app left out. */
  lent: readonly Tool[];
  /** Settings to put back on a turn that dropped its tools, as JSON. */
  restored: Readonly<Record<string, string>>;
}

export function ownPlan(declared: ToolList, reason: string): Plan {
  return { name: 'untouched', reason, list: declared, lent: [], restored: {} };
}
