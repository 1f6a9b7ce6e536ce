import { addWeights, digest, weightOf } from '../hash.ts';
import type { Fingerprint } from './canonical.ts';

/** One definition, in one spelling. Immutable. */
export interface Tool extends Fingerprint {
  /** Names these very bytes. */
  spelling: string;
  /** `id` as a number. */
  weight: number;
  /** Unique in a list. A tool that the provider runs has its type in brackets. */
  name: string;
  size: number;
  /** The JSON, one byte per character. Absent for a tool that the provider runs, which may hold secrets. */
  text: string | undefined;
  /** How a mask lists it, as JSON. Absent if no mask can. */
  maskEntry: string | undefined;
}

/** Tools in an order. Immutable. */
export interface ToolList {
  id: string;
  /** `id` as a number. */
  weight: number;
  /** Equal for lists of the same definitions, in any order and spelling. */
  set: number;
  size: number;
  tools: readonly Tool[];
  byName: ReadonlyMap<string, Tool>;
}

export function listId(tools: readonly Tool[]): string {
  let spellings = '';
  for (const { spelling } of tools) spellings += spelling;
  return digest(spellings);
}

export function toolList(tools: readonly Tool[], id = listId(tools)): ToolList {
  const byName = new Map<string, Tool>();
  let set = 0;
  let size = 0;
  for (const tool of tools) {
    byName.set(tool.name, tool);
    set = addWeights(set, tool.weight);
    size += tool.size;
  }
  return { id, weight: weightOf(id), set, size, tools, byName };
}

export const NO_TOOLS = toolList([]);

export function isLendable(tool: Tool): boolean {
  return tool.text !== undefined && tool.maskEntry !== undefined;
}

export function holds(list: ToolList, tool: Tool): boolean {
  return list.byName.get(tool.name)?.id === tool.id;
}

export function covers(list: ToolList, declared: ToolList): boolean {
  return list === declared || declared.tools.every((tool) => holds(list, tool));
}

/** Whether a list that covers `declared` also has each tool's `properties` in the declared order. */
export function keepsShapes(list: ToolList, declared: ToolList): boolean {
  return list === declared || declared.tools.every((tool) => list.byName.get(tool.name)?.shape === tool.shape);
}

/** The tools of a covering list that the app left out. */
export function lentBy(list: ToolList, declared: ToolList): Tool[] {
  if (list.tools.length === declared.tools.length) return [];
  return list.tools.filter((tool) => !declared.byName.has(tool.name));
}

/** `base` made to cover `declared`: edits in place, new tools at the end, and what may not be lent left out. */
export function grow(base: readonly Tool[], declared: ToolList, mayLend: (tool: Tool) => boolean): ToolList {
  const missing = new Map(declared.byName);
  const tools: Tool[] = [];
  for (const tool of base) {
    const own = missing.get(tool.name);
    missing.delete(tool.name);
    if (own) tools.push(own.id === tool.id ? tool : own);
    else if (mayLend(tool)) tools.push(tool);
  }
  return toolList([...tools, ...missing.values()]);
}
