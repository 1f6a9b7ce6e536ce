import type { Compaction, Prompt } from '../apis/api.ts';
import { Unreadable } from '../json/scan.ts';
import type { StoredChange, ToolReference } from '../ledger/turn.ts';
import type { Change, Plan } from '../pins/plan.ts';
import type { Previous } from '../pins/situation.ts';
import type { Tool, ToolList } from '../pins/tools.ts';
import type { Definitions } from './definitions.ts';

function referenceTo(list: ToolList, tool: Tool): ToolReference {
  const listed = list.byName.get(tool.name);
  return listed?.spelling === tool.spelling ? list.tools.indexOf(listed) : tool.spelling;
}

export function storeChanges({ changes, list }: Plan): StoredChange[] | undefined {
  if (changes.length === 0) return undefined;
  const refer = (tool: Tool): ToolReference => referenceTo(list, tool);
  return changes.map(({ at, added, returned, removed }) => [
    at,
    added.map(refer),
    returned.map(refer),
    removed.map(refer),
  ]);
}

/** The tools that stored changes name by their spelling, and whose definitions must therefore be on record. */
export function unlistedTools(list: ToolList, changes: readonly Change[]): Tool[] {
  const tools = new Set(changes.flatMap(({ added, returned, removed }) => [...added, ...returned, ...removed]));
  return [...tools].filter((tool) => typeof referenceTo(list, tool) === 'string');
}

/**
 * A turn's changes, placed in this request's history, where a compaction may have moved the turn's end to `replyIndex`
 * and taken the place of the earlier ones. `undefined` if a definition is no longer on record.
 */
export async function loadChanges(
  definitions: Definitions,
  scope: string,
  { turn, sent }: Pick<Previous, 'turn' | 'sent'>,
  { compaction }: Prompt,
  replyIndex: number | undefined,
): Promise<Change[] | undefined> {
  const shift = replyIndex === undefined ? 0 : replyIndex - turn.length;
  const stored = (turn.changes ?? []).filter(
    ([at]) => replyIndex === undefined || at + shift > (compaction?.index ?? Infinity),
  );
  const wanted = new Set<string>();
  for (const [, ...lists] of stored) {
    for (const references of lists) for (const each of references) if (typeof each === 'string') wanted.add(each);
  }
  const tools = new Map((await definitions.tools(scope, [...wanted])).map((tool) => [tool.spelling, tool]));
  if (tools.size < wanted.size) return undefined;
  const load = (references: ToolReference[]): Tool[] =>
    references.map((each) => (typeof each === 'string' ? tools.get(each) : sent.tools[each])!);
  return stored.map(([at, added, returned, removed]) => ({
    at: at + shift,
    added: load(added),
    returned: load(returned),
    removed: load(removed),
  }));
}

/** Whether the history has been compacted since the previous turn, whether or not the app kept what was summed up. */
export function isNewlyCompacted(compaction: Compaction | undefined, previous: Previous | undefined): boolean {
  return (
    compaction !== undefined &&
    previous?.continues === true &&
    (!previous.exact || compaction.index >= previous.turn.length)
  );
}

/** The changes that a compaction carries are against a list that only the conversation's record knows. */
export function vouchFor(compaction: Compaction | undefined, previous: Previous | undefined): Compaction | undefined {
  if (!compaction?.carried) return compaction;
  const turn = previous?.continues ? previous.turn : undefined;
  if (turn?.carried || (turn?.changes && isNewlyCompacted(compaction, previous))) return compaction;
  if (compaction.doubt) throw new Unreadable(compaction.doubt);
  return { ...compaction, carried: undefined };
}
