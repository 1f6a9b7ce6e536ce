// Keeps the cached list, and says the app's change as an item in the history. It adds that item to every later turn.
import type { PlanInput, Previous } from '../../domain/lookup.ts';
import {
  type Change,
  changeTokens,
  type Layout,
  ownPlan,
  type Plan,
  type Reason,
  type Unsupported,
} from '../../domain/plan.ts';
import { covers, NO_TOOLS, type Tool, toolList, type ToolList } from '../../domain/tool.ts';
import {
  carriesOwnChanges,
  isBoundToLayout,
  isNewlyCompacted,
  mayForceUnderReasoning,
  movingEdit,
} from '../binding.ts';

/** The tools that the model has seen defined: those of a list, with what changes have done to it. */
interface ToolStates {
  readonly list: ToolList;
  /** The latest definition of each name that was added. */
  readonly added: Map<string, Tool>;
  readonly removed: Set<string>;
  /** A removed tool must be defined again. */
  readonly forgets: boolean;
}

/** Where each tool stands after the changes that the model still sees. A compaction sums up those before it. */
function toolStates(input: PlanInput, list: ToolList, changes: readonly Change[]): ToolStates {
  const { compaction, forgetsRemovedTools: forgets = false } = input.prompt;
  const [added, removed] = [new Map<string, Tool>(), new Set<string>()];
  const carried = carriesOwnChanges(input) ? compaction?.carried : undefined;
  for (const tool of carried?.added ?? []) added.set(tool.name, tool);
  for (const name of carried?.removed ?? []) removed.add(name);
  for (const change of changes) {
    if (compaction && change.at <= compaction.index) continue;
    for (const tool of change.added) {
      added.set(tool.name, tool);
      removed.delete(tool.name);
    }
    if (!forgets) for (const { name } of change.returned) removed.delete(name);
    for (const { name } of change.removed) removed.add(name);
  }
  return { list, added, removed, forgets };
}

function definitionOf({ list, added, removed, forgets }: ToolStates, name: string): Tool | undefined {
  return forgets && removed.has(name) ? undefined : (added.get(name) ?? list.byName.get(name));
}

/** The latest definition of each name, also of those that were removed. */
function definitions({ list, added }: ToolStates): readonly Tool[] {
  return added.size === 0 ? list.tools : [...new Map([...list.byName, ...added]).values()];
}

/** The change that leaves exactly `wanted` on offer, if one is needed. */
function changeTo(tools: ToolStates, wanted: ToolList): Omit<Change, 'at'> | undefined {
  const added: Tool[] = [];
  const returned: Tool[] = [];
  for (const tool of wanted.tools) {
    if (definitionOf(tools, tool.name)?.id !== tool.id) added.push(tool);
    else if (tools.removed.has(tool.name)) returned.push(tool);
  }
  const removed = definitions(tools).filter(({ name }) => !wanted.byName.has(name) && !tools.removed.has(name));
  return added.length + returned.length + removed.length > 0 ? { added, returned, removed } : undefined;
}

/** Whether `added` gives a name a second definition, which a reference cannot tell from the first. */
function redefines({ byName }: ToolList, added: readonly Tool[]): boolean {
  const ids = new Map(added.map(({ name, id }) => [name, id]));
  return added.some(({ name, id }) => ids.get(name) !== id || (byName.get(name)?.id ?? id) !== id);
}

/** Whether changes do no more than define names that are new. */
function onlyAdd({ byName }: ToolList, changes: readonly Change[]): boolean {
  const names = changes.flatMap(({ added }) => added.map(({ name }) => name));
  const areNew = new Set(names).size === names.length && !names.some((name) => byName.has(name));
  return areNew && changes.every(({ removed }) => removed.length === 0);
}

function withChanges(list: ToolList, changes: readonly Change[]): Layout {
  return { list, changes, tokens: changes.reduce((sum, change) => sum + changeTokens(change), list.tokens) };
}

/**
 * The previous turn's layout, placed in this request's history. Changes before the app's first edit stay where they
 * were. With changes after items 3, 7 and 9 and item 5 edited, the last two become one, at the first place from 5 on.
 */
export function placeChanges(input: PlanInput, previous: Previous, layout: Layout): Layout {
  const { prompt } = input;
  const { list, changes } = layout;
  const { firstEdit, replyAt, turn } = previous;
  if (changes.length === 0) return layout;
  if (firstEdit !== undefined && isNewlyCompacted(input)) {
    const moved = changes.map((change) => ({ ...change, at: change.at + replyAt - turn.history.length }));
    const kept = moved.filter(({ at }) => at > prompt.compaction!.index && prompt.takesChangeAt?.(at));
    return withChanges(list, kept);
  }
  const edge = movingEdit(input, isBoundToLayout(input)) ?? turn.history.length;
  const stale = changes.findIndex(({ at }) => at > edge || !prompt.takesChangeAt?.(at));
  if (stale === -1) return layout;

  const kept = changes.slice(0, stale);
  const last = toolStates(input, list, changes);
  const offered = toolList(definitions(last).filter(({ name }) => !last.removed.has(name)));
  const net = changeTo(toolStates(input, list, kept), offered);
  for (let at = Math.min(edge, changes[stale]!.at); net && at < (prompt.changeAt ?? 0); at++) {
    if (at > (kept.at(-1)?.at ?? 0) && prompt.takesChangeAt?.(at)) return withChanges(list, [...kept, { at, ...net }]);
  }
  return withChanges(list, kept);
}

/**
 * Where a new change goes. If the last reply has no record, as after a crash, the change most likely went out before
 * that reply and its thinking is bound to it. So the change goes back there.
 */
function placeForChange({ prompt, previous, model }: PlanInput): number | undefined {
  const at = previous && previous.lastReplyAt > previous.replyAt ? previous.lastReplyAt : undefined;
  const isBound = at !== undefined && model.capabilities.binding === 'refuse' && prompt.holdsReasoning?.(at);
  // The provider ignores all that comes before a compaction.
  return isBound && at > (prompt.compaction?.index ?? -1) && prompt.takesChangeAt?.(at) ? at : prompt.changeAt;
}

/** The layout of a shadow policy, whose changes are not stored: one change that stands for all of them. */
export function summedLayout(input: PlanInput, previous: Previous, { list, tokens }: Omit<Layout, 'changes'>): Layout {
  if (tokens <= list.tokens) return { list, tokens, changes: [] };
  const { owned, declared = NO_TOOLS } = previous;
  const all = covers(list, owned) ? list : toolList([...list.tools, ...owned.tools]);
  const defined = changeTo(toolStates(input, list, []), all);
  const changes = defined ? [{ at: Infinity, ...defined }] : [];
  const offered = changeTo(toolStates(input, list, changes), declared);
  return { list, tokens, changes: offered ? [...changes, { at: Infinity, ...offered }] : changes };
}

/** Keeps a layout, and adds the one change that makes it the app's list. `undefined` if none can, or none is needed. */
export function changeInBand(input: PlanInput, layout: Layout, reason: Reason): Plan | Unsupported | undefined {
  const { prompt, model } = input;
  const { list } = layout;
  const { tools: declared, choice } = prompt;
  const tools = toolStates(input, list, layout.changes);
  const change = changeTo(tools, declared);
  const carries = carriesOwnChanges(input);
  // Anthropic caches nothing of an inline definition unless the list has a tool.
  if (list.tools.length === 0 || (!change && !carries && layout.changes.length === 0)) return undefined;
  const at = change && placeForChange(input);
  if (change && (at === undefined || !change.added.every((tool) => prompt.canInline?.(tool)))) {
    return 'no-place-for-change';
  }
  const changes = change ? [...layout.changes, { at: at!, ...change }] : layout.changes;
  if (model.capabilities.inBand === 'add') {
    const forcesAdded = choice.kind === 'named' && choice.names.some((name) => !list.byName.has(name));
    if (!onlyAdd(list, changes) || forcesAdded) return undefined;
    if (change && mayForceUnderReasoning(input)) return 'bound-thinking';
  }
  // The app may yet go on from a stored response by id. A removal or an edit would then hold for good.
  if (prompt.isStored && !onlyAdd(list, changes)) return 'history-held';

  const added = [...layout.changes.flatMap((each) => each.added), ...tools.added.values()];
  if (model.capabilities.changesByReference && redefines(list, [...added, ...(change?.added ?? [])])) {
    return 'edited-tool';
  }
  const isLent = ({ name }: Tool): boolean => !declared.byName.has(name);
  const lent = new Map([...list.tools.filter(isLent), ...added.filter(isLent)].map((tool) => [tool.name, tool]));
  return {
    ...ownPlan(declared, reason),
    repairs: ['in-band'],
    list,
    changes,
    tokens: layout.tokens + (change ? changeTokens(change) : 0),
    carries,
    lent: [...lent.values()],
  };
}
