import type { ToolList } from '../pins/tools.ts';
import { readChecksums } from './chain.ts';
import type { Cause } from './report.ts';
import type { Footprint } from './turn.ts';

export interface Explanation {
  cause: Cause;
  place?: string | undefined;
  /** Stands for what is now in that place. Conversations that one deploy reached have the same. */
  value?: string | number | undefined;
}

/** One side of the comparison that explains a miss. What is no longer on record is `undefined`. */
export interface Evidence {
  footprint: Footprint;
  list: ToolList | undefined;
  lines: string | undefined;
}

export interface HistoryChange {
  /** Checksums of the items, before and now. */
  before: string;
  now: string;
  /** The first item's checksum as it was further down: at the head of a history, only its content counts. */
  firstItem: number;
  /** How many of the items now come before the model's last reply, and so stand for those before. */
  length: number;
  /** How many items of the body come before the history, so that an index is the one that the app knows. */
  offset: number;
  compactedByProvider: boolean;
}

/** Causes that are nobody's fault. They never alert. */
export const BENIGN_CAUSES: ReadonlySet<Cause> = new Set(['expired', 'compacted', 'model_changed']);

const COMPACTED_SHARE = 0.8;

function firstDifference(before: readonly unknown[], now: readonly unknown[]): number {
  const index = before.findIndex((value, at) => value !== now[at]);
  return index === -1 ? before.length : index;
}

function toolChange(before: ToolList | undefined, now: ToolList | undefined): Explanation {
  if (!before || !now) return { cause: 'tools_reordered' };
  const edited = now.tools.find(({ name, id }) => (before.byName.get(name)?.id ?? id) !== id);
  if (edited) return { cause: 'tool_edited', place: edited.name, value: edited.id };
  const added = now.tools.find(({ name }) => !before.byName.has(name));
  if (added) return { cause: 'tools_added', place: added.name, value: added.id };
  const removed = before.tools.find(({ name }) => !now.byName.has(name));
  if (removed) return { cause: 'tools_removed', place: removed.name };
  const moved = now.tools.find(({ name }, index) => before.tools[index]?.name !== name);
  const respelled = now.tools.find(({ spelling }, index) => before.tools[index]?.spelling !== spelling);
  return { cause: 'tools_reordered', place: (moved ?? respelled)?.name, value: now.id };
}

function changedSetting({ settings: before }: Footprint, { settings: now }: Footprint): string | undefined {
  return Object.keys({ ...before, ...now }).find((name) => before[name] !== now[name]);
}

/** A much shorter history that differs from the old one by something new, such as a summary, was compacted. */
function historyChange(change: HistoryChange, reworded: boolean): Explanation | undefined {
  const before = readChecksums(change.before);
  const now = readChecksums(change.now);
  const index = firstDifference(before, now);
  if (index === before.length) return undefined;
  const isNew = index < change.length && !before.includes(index === 0 ? change.firstItem : now[index]!);
  const shorter = change.length <= before.length * COMPACTED_SHARE;
  // Some apps put the summary in their instructions.
  const summarised = shorter && (isNew || reworded);
  const byProvider = change.compactedByProvider && isNew && (index === 0 || change.length < before.length);
  return summarised || byProvider
    ? { cause: 'compacted' }
    : { cause: 'history_changed', place: `item ${index + change.offset}` };
}

/** What changed between two prompts: a cause that excuses the miss if there is one, else the earliest in the prefix. */
export function explain(
  before: Evidence,
  now: Evidence,
  history: HistoryChange | undefined,
  ttlMs: number,
): Explanation | undefined {
  const [old, current] = [before.footprint, now.footprint];
  if (old.model !== current.model) return { cause: 'model_changed' };
  if (current.at - old.at >= ttlMs) return { cause: 'expired' };
  const inHistory = history && historyChange(history, old.instructions !== current.instructions);
  if (inHistory?.cause === 'compacted') return inHistory;
  const inTools = old.sent === current.sent ? undefined : toolChange(before.list, now.list);
  // A list can be kept, but no list helps where the instructions changed too.
  if (inTools && (inTools.cause === 'tool_edited' || old.instructions === current.instructions)) return inTools;
  const setting = changedSetting(old, current);
  if (setting) return { cause: 'setting_changed', place: setting, value: current.settings[setting] };
  if (old.instructions === current.instructions) return inHistory;
  if (before.lines === undefined || now.lines === undefined) return { cause: 'instructions_changed' };
  const lines = readChecksums(now.lines);
  const index = firstDifference(readChecksums(before.lines), lines);
  return { cause: 'instructions_changed', place: `line ${index + 1}`, value: lines[index] };
}
