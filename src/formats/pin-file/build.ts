import type * as Diff from 'diff';
import { ConfigError } from '../../base/config-error.ts';
import { type Exact, type ExactFile, printExact } from '../../base/json/exact.ts';
import { lazyLibrary } from '../../base/lazy.ts';
import { printable } from '../../base/text.ts';
import type { NeutralTool } from '../../domain/neutral-tool.ts';
import { fingerprint } from '../canonical.ts';
import { definitionsIn, findToolList, hasMorePages } from '../neutral.ts';
import { MAX_TOOLS } from '../tool-lists.ts';
import { entryOf, flawIn, isPinFile } from './format.ts';

interface Found {
  tool: NeutralTool;
  api: string;
  place: () => string;
}

const diff = lazyLibrary<typeof Diff>('diff');

export interface Built {
  /** Sorted by name, so that the order of the lists does not matter. */
  tools: NeutralTool[];
  warnings: string[];
}

function isSame(a: Exact | undefined = 'null', b: Exact | undefined = 'null'): boolean {
  const [first, second] = [a, b].map((value) => fingerprint(printExact(new Map([['value', value]]))));
  return first!.id === second!.id && first!.propertyOrderHash === second!.propertyOrderHash;
}

function difference(a: Found, b: Found): string | undefined {
  if (a.tool.type !== b.tool.type) return 'type';
  const field = [...a.tool.fields.keys(), ...b.tool.fields.keys()].find(
    (key) => !isSame(a.tool.fields.get(key) ?? '"absent"', b.tool.fields.get(key) ?? '"absent"'),
  );
  if (field || a.api !== b.api) return field;
  return isSame(a.tool.apiFields.get(a.api), b.tool.apiFields.get(b.api)) ? undefined : `fields for ${a.api}`;
}

/** Checks that the definitions of one name agree. The one whose text sorts first is kept, so input order is irrelevant. */
function merge(all: Found[]): NeutralTool {
  for (const found of all) {
    for (const other of new Set([all[0]!, all.find(({ api }) => api === found.api)!])) {
      const what = other === found ? undefined : difference(other, found);
      if (!what) continue;
      const name = printable(found.tool.name);
      throw new ConfigError(`${found.place()}: the tool "${name}" differs in its ${what} from ${other.place()}`);
    }
  }
  const text = (tool: NeutralTool): string => printExact(entryOf(tool));
  const sorted = all.map(({ tool }) => tool).sort((a, b) => (text(a) < text(b) ? -1 : 1));
  return { ...sorted[0]!, apiFields: new Map(sorted.flatMap(({ apiFields }) => [...apiFields])) };
}

function* toolsIn(file: ExactFile, warnings: string[]): Generator<Found> {
  if (isPinFile(file))
    throw file.fault(file.root, 'this is a pin file already; give the tool lists that it is made of');
  const list = findToolList(file.root);
  if (!list) throw file.fault(file.root, 'found no tools: give a list, a request body or an MCP tools/list result');
  if (hasMorePages(file.root)) warnings.push(`${file.name} has a nextCursor: give the later pages too`);
  for (const [index, [definition, found]] of list.flatMap(definitionsIn).entries()) {
    if (!found)
      throw file.fault(definition, `tool ${index + 1} is not a named OpenAI, Anthropic, Gemini or MCP definition`);
    if ('hosted' in found) {
      warnings.push(
        `${file.placeOf(definition)}: left out ${printable(found.hosted)}, as only function and custom tools are lent`,
      );
      continue;
    }
    const flaw = flawIn(found.tool);
    if (flaw) throw file.fault(definition, flaw);
    yield { ...found, place: () => file.placeOf(definition) };
  }
}

/** The union of tool lists. `strict` is given to the function tools that do not say. */
export function buildPins(files: readonly ExactFile[], strict?: boolean): Built {
  const warnings: string[] = [];
  const byName = new Map<string, Found[]>();
  for (const file of files) {
    for (const found of toolsIn(file, warnings)) {
      const { type, name, fields } = found.tool;
      if (strict !== undefined && type === 'function' && !fields.has('strict')) fields.set('strict', String(strict));
      byName.set(name, [...(byName.get(name) ?? []), found]);
      if (byName.size > MAX_TOOLS) throw new ConfigError(`${found.place()}: there are over ${MAX_TOOLS} tools`);
    }
  }
  if (byName.size === 0) throw new ConfigError('there is no tool that a pin file could hold');
  return { tools: [...byName.keys()].sort().map((name) => merge(byName.get(name)!)), warnings };
}

/** How a pin file differs from what it should hold. Layout, key order and the order of the tools are no drift. */
export function describeDrift(filed: readonly NeutralTool[], built: readonly NeutralTool[]): string | undefined {
  const byName = (tools: readonly NeutralTool[]) => new Map(tools.map((tool) => [tool.name, tool]));
  const [before, after] = [byName(filed), byName(built)];
  const text = (tool: NeutralTool | undefined): string => (tool ? `${printExact(entryOf(tool), '')}\n` : '');
  const lines = [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((name) => {
    const [old, now] = [before.get(name), after.get(name)];
    if (old && now && isSame(entryOf(old), entryOf(now))) return [];
    const patch = diff().createTwoFilesPatch('', '', text(old), text(now), '', '', { context: 2 });
    return [
      `${old ? (now ? 'changed' : 'removed') : 'added'}: ${name}`,
      ...patch.slice(patch.indexOf('@@')).split('\n'),
    ];
  });
  return lines.length > 0 ? lines.map((line) => printable(line, 2000)).join('\n') : undefined;
}
