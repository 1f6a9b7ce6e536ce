import { lendingObstacle, mayLend } from './lending.ts';
import { NO_MARKS, type Change, type Plan } from './plan.ts';
import type { Situation } from './situation.ts';
import { holds, toolList, type Tool, type ToolList } from './tools.ts';

/** What the model sees of a tool that a change names: the name, and a little around it. */
export function referencesSize(tools: readonly Tool[]): number {
  return tools.reduce((sum, { name }) => sum + name.length + 2, 0);
}

type Standing = Map<string, { tool: Tool; offered: boolean }>;

export function changeSize({ added, returned, removed }: Change): number {
  return added.reduce((sum, { size }) => sum + size, referencesSize([...returned, ...removed]));
}

/** Where each tool stands after the changes that the model still sees. A compaction sums up those before it. */
function standing({ compaction }: Situation, list: ToolList, changes: readonly Change[]): Standing {
  const tools: Standing = new Map(list.tools.map((tool) => [tool.name, { tool, offered: true }]));
  const offer = (name: string, offered: boolean): void => {
    const entry = tools.get(name);
    if (entry) entry.offered = offered;
  };
  for (const tool of compaction?.carried?.added ?? []) tools.set(tool.name, { tool, offered: true });
  for (const name of compaction?.carried?.removed ?? []) offer(name, false);
  for (const { at, added, returned, removed } of changes) {
    if (compaction && at <= compaction.index) continue;
    for (const tool of added) tools.set(tool.name, { tool, offered: true });
    for (const { name } of returned) offer(name, true);
    for (const { name } of removed) offer(name, false);
  }
  return tools;
}

/** Every lane of every estimate of a request asks for it. */
const offeredBySituation = new WeakMap<Situation, ToolList>();

/** The tools that the model could call at the end of the previous turn. */
export function offeredBefore(situation: Situation): ToolList | undefined {
  const { previous } = situation;
  if (!previous || previous.changes.length === 0) return previous?.sent;
  let list = offeredBySituation.get(situation);
  if (!list) {
    const entries = [...standing(situation, previous.sent, previous.changes).values()];
    list = toolList(entries.filter(({ offered }) => offered).map(({ tool }) => tool));
    offeredBySituation.set(situation, list);
  }
  return list;
}

/** The history holds toolpin's changes in a way that makes leaving them out an error, not just a miss. */
export function isCommitted({ capabilities, previous, compaction }: Situation): boolean {
  // A compaction may have taken the changes' place, and the thinking after it is still bound to their list.
  const changed = previous?.continues === true && previous.turn.changes !== undefined;
  return compaction?.carried !== undefined || (capabilities.boundPrefix && changed);
}

function changeFrom(tools: Standing, declared: ToolList): Omit<Change, 'at'> {
  const isDefined = (tool: Tool): boolean => tools.get(tool.name)?.tool.id === tool.id;
  return {
    added: declared.tools.filter((tool) => !isDefined(tool)),
    returned: declared.tools.filter((tool) => isDefined(tool) && !tools.get(tool.name)?.offered),
    removed: [...tools.values()]
      .filter(({ tool, offered }) => offered && !declared.byName.has(tool.name))
      .map(({ tool }) => tool),
  };
}

/** Whether a definition that the history has, or is to have, may go out with this request. */
function mayCarry(situation: Situation, tool: Tool, sentBefore: boolean): boolean {
  const { declared, previous, policy } = situation;
  if (holds(declared, tool) || mayLend(situation, tool)) return true;
  // What this very conversation was sent is its own, an old definition of an edited tool included.
  const own = sentBefore && previous?.continues === true && !previous.turn.alike;
  return own && tool.text !== undefined && !policy.neverLend(tool.name);
}

/** Keeps `list` and the `past` changes, and says the rest as one more. Returns the reason if that cannot be done. */
export function planInBand(
  situation: Situation,
  list: ToolList,
  past: readonly Change[],
  reason: string,
): Plan | string {
  const { declared, capabilities, choice, changeAt, previous } = situation;
  const obstacle = isCommitted(situation) ? undefined : lendingObstacle(situation, 'in-band');
  if (obstacle) return obstacle;
  const defined = [...list.tools, ...past.flatMap(({ added }) => added)];
  if (list.tools.length === 0 || !defined.every((tool) => mayCarry(situation, tool, list === previous?.sent)))
    return 'own-list';

  const tools = standing(situation, list, past);
  const change = changeFrom(tools, declared);
  const changes = [...past];
  if (change.added.length + change.returned.length + change.removed.length > 0) {
    if (changeAt === undefined || !change.added.every(situation.canInline)) return 'no-place-for-change';
    changes.push({ at: changeAt, ...change });
  }
  if (capabilities.inBand === 'add') {
    const redefines = change.added.some(({ name }) => tools.has(name));
    const forcesAdded = choice.kind === 'named' && choice.names.some((name) => !list.byName.has(name));
    if (change.removed.length > 0 || redefines || forcesAdded) return 'own-list';
  }

  const seen = new Map([...defined, ...[...tools.values()].map(({ tool }) => tool)].map((tool) => [tool.name, tool]));
  return {
    name: 'in-band',
    reason,
    list,
    changes,
    carries: situation.compaction?.carried !== undefined,
    size: changes.reduce((sum, each) => sum + changeSize(each), list.size),
    lent: [...seen.values()].filter(({ name }) => !declared.byName.has(name)),
    restored: {},
    marks: NO_MARKS,
  };
}
