import type { Compaction, Prompt } from '../apis/api.ts';
import { Unreadable } from '../json/scan.ts';
import type { StoredChange, Turn } from '../ledger/turn.ts';
import type { Change } from '../pins/plan.ts';
import type { Previous } from '../pins/situation.ts';
import type { Tool } from '../pins/tools.ts';
import type { Definitions } from './definitions.ts';

const spell = (tools: readonly Tool[]): string => tools.map(({ spelling }) => spelling).join(' ');
const unspell = (spellings: string): string[] => (spellings ? spellings.split(' ') : []);

export function storeChanges(changes: readonly Change[]): StoredChange[] | undefined {
  if (changes.length === 0) return undefined;
  return changes.map(({ at, added, returned, removed }) => [at, spell(added), spell(returned), spell(removed)]);
}

export function saveChangedTools(
  definitions: Definitions,
  scope: string,
  changes: readonly Change[],
  unsure: boolean,
): Promise<unknown>[] {
  if (changes.length === 0) return [];
  const tools = new Set(changes.flatMap(({ added, returned, removed }) => [...added, ...returned, ...removed]));
  return definitions.saveTools(scope, [...tools], unsure);
}

/**
 * A turn's changes, placed in this request's history, where a compaction may have moved the turn's end to `replyIndex`
 * and taken the place of the earlier ones. `undefined` if a definition is no longer on record.
 */
export async function loadChanges(
  definitions: Definitions,
  scope: string,
  turn: Turn,
  { compaction }: Prompt,
  replyIndex: number | undefined,
): Promise<Change[] | undefined> {
  const shift = replyIndex === undefined ? 0 : replyIndex - turn.length;
  const stored = (turn.changes ?? []).filter(
    ([at]) => replyIndex === undefined || at + shift > (compaction?.index ?? Infinity),
  );
  const wanted = [...new Set(stored.flatMap(([, ...lists]) => lists.flatMap(unspell)))];
  const tools = new Map((await definitions.tools(scope, wanted)).map((tool) => [tool.spelling, tool]));
  if (tools.size < wanted.length) return undefined;
  const load = (spellings: string): Tool[] => unspell(spellings).map((spelling) => tools.get(spelling)!);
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
