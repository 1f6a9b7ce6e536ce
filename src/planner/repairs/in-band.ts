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
import type { Tool, ToolList } from '../../domain/tool.ts';
import { carriesOwnChanges, isNewlyCompacted, mayForceUnderReasoning } from '../binding.ts';

/** Each tool that the model has seen defined, by name. */
type ToolStates = Map<string, { tool: Tool; offered: boolean }>;

/** Where each tool stands after the changes that the model still sees. A compaction sums up those before it. */
function toolStates(input: PlanInput, list: ToolList, changes: readonly Change[]): ToolStates {
  const { compaction, forgetsRemovedTools } = input.prompt;
  const tools: ToolStates = new Map(list.tools.map((tool) => [tool.name, { tool, offered: true }]));
  const offer = (name: string, offered: boolean): void => {
    const entry = tools.get(name);
    if (!offered && forgetsRemovedTools) tools.delete(name);
    else if (entry) entry.offered = offered;
  };
  const carried = carriesOwnChanges(input) ? compaction?.carried : undefined;
  for (const tool of carried?.added ?? []) tools.set(tool.name, { tool, offered: true });
  for (const name of carried?.removed ?? []) offer(name, false);
  for (const { at, added, returned, removed } of changes) {
    if (compaction && at <= compaction.index) continue;
    for (const tool of added) tools.set(tool.name, { tool, offered: true });
    for (const { name } of returned) offer(name, true);
    for (const { name } of removed) offer(name, false);
  }
  return tools;
}

/** The change that leaves exactly `wanted` on offer, if one is needed. */
function changeTo(tools: ToolStates, wanted: readonly Tool[]): Omit<Change, 'at'> | undefined {
  const names = new Set(wanted.map(({ name }) => name));
  const isDefined = (tool: Tool): boolean => tools.get(tool.name)?.tool.id === tool.id;
  const added = wanted.filter((tool) => !isDefined(tool));
  const returned = wanted.filter((tool) => isDefined(tool) && !tools.get(tool.name)?.offered);
  const removed = [...tools.values()].flatMap(({ tool, offered }) => (offered && !names.has(tool.name) ? tool : []));
  return added.length + returned.length + removed.length > 0 ? { added, returned, removed } : undefined;
}

/** Whether one name has two definitions, which a reference cannot tell apart. */
function redefines(tools: readonly Tool[]): boolean {
  const ids = new Map(tools.map(({ name, id }) => [name, id]));
  return tools.some(({ name, id }) => ids.get(name) !== id);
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
  const edge = firstEdit ?? turn.history.length;
  const stale = changes.findIndex(({ at }) => at > edge || !prompt.takesChangeAt?.(at));
  if (stale === -1) return layout;

  const kept = changes.slice(0, stale);
  const offered = [...toolStates(input, list, changes).values()].flatMap(({ tool, offered }) => (offered ? tool : []));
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
  const defined = changeTo(toolStates(input, list, []), [...list.tools, ...previous.owned.tools]);
  const changes = defined ? [{ at: Infinity, ...defined }] : [];
  const offered = changeTo(toolStates(input, list, changes), previous.declared?.tools ?? []);
  return { list, tokens, changes: offered ? [...changes, { at: Infinity, ...offered }] : changes };
}

/** Keeps a layout, and adds the one change that makes it the app's list. `undefined` if none can, or none is needed. */
export function changeInBand(input: PlanInput, layout: Layout, reason: Reason): Plan | Unsupported | undefined {
  const { prompt, model } = input;
  const { list } = layout;
  const { tools: declared, choice } = prompt;
  const tools = toolStates(input, list, layout.changes);
  const change = changeTo(tools, declared.tools);
  const carries = carriesOwnChanges(input);
  // Anthropic caches nothing of an inline definition unless the list has a tool.
  if (list.tools.length === 0 || (!change && !carries && layout.changes.length === 0)) return undefined;
  const at = change && placeForChange(input);
  if (change && (at === undefined || !change.added.every((tool) => prompt.canInline?.(tool)))) {
    return 'no-place-for-change';
  }
  if (model.capabilities.inBand === 'add') {
    const onlyAdds = !change || (change.removed.length === 0 && !change.added.some(({ name }) => tools.has(name)));
    const forcesAdded = choice.kind === 'named' && choice.names.some((name) => !list.byName.has(name));
    if (!onlyAdds || forcesAdded) return undefined;
    if (change && mayForceUnderReasoning(input)) return 'bound-thinking';
  }

  const defined = [
    ...list.tools,
    ...layout.changes.flatMap(({ added }) => added),
    ...[...tools.values()].map(({ tool }) => tool),
  ];
  if (model.capabilities.changesByReference && redefines([...defined, ...(change?.added ?? [])])) {
    return 'edited-tool';
  }
  const lent = new Map(defined.filter(({ name }) => !declared.byName.has(name)).map((tool) => [tool.name, tool]));
  return {
    ...ownPlan(declared, reason),
    repairs: ['in-band'],
    list,
    changes: change ? [...layout.changes, { at: at!, ...change }] : layout.changes,
    tokens: layout.tokens + (change ? changeTokens(change) : 0),
    carries,
    lent: [...lent.values()],
  };
}
