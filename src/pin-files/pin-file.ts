import type { Api } from '../apis/api.ts';
import { isWrittenFor, type NeutralTool } from '../apis/neutral.ts';
import { readTextFile } from '../config/text-file.ts';
import { ExactFile } from '../json/exact.ts';
import { holds, toolList, type ToolList } from '../pins/tools.ts';
import { parsePinFile } from './format.ts';

export interface PinFile {
  path: string;
  tools: readonly NeutralTool[];
}

export function readPinFile(path: string): PinFile {
  return { path, tools: parsePinFile(new ExactFile(path, readTextFile(path))) };
}

const rendered = new WeakMap<PinFile, Map<string, ToolList>>();

function listFor(file: PinFile, api: Api): ToolList {
  let lists = rendered.get(file);
  if (!lists) rendered.set(file, (lists = new Map()));
  let list = lists.get(api.name);
  if (!list) {
    const tools = file.tools.filter((tool) => isWrittenFor(api.name, tool));
    lists.set(api.name, (list = toolList(tools.flatMap((tool) => api.render(tool) ?? []))));
  }
  return list;
}

/** The file that holds the most of the app's tools. Files are never merged, since each may be another agent's. */
export function filedList(files: readonly PinFile[], api: Api, declared: ToolList): ToolList | undefined {
  let best: ToolList | undefined;
  let most = 0;
  for (const file of files) {
    const list = listFor(file, api);
    const held = declared.tools.filter((tool) => holds(list, tool)).length;
    if (held > most) [best, most] = [list, held];
  }
  return best;
}
