import { arrayAt, invalid, type Json, member, objectAt } from '../shapes.ts';
import type { Settings } from '../types.ts';
import type { Item } from './items.ts';
import type { ModelRules } from './models.ts';
import { identify, readTools, type Tool } from './tools.ts';

type Context = { body: Json; rules: ModelRules; inBand: Settings['inBand'] };
type Known = Map<string, Tool>;

const keyOf = ({ namespace = '', name, type }: Tool): string => `${namespace} ${name} ${type === 'mcp'}`;

/** Every tool defined so far, as the history's changes leave it. */
export function toolsAfter(declared: Tool[], history: Item[], context: Context): Tool[] {
  const known: Known = new Map(declared.map((tool) => [keyOf(tool), tool]));
  for (const [index, { change }] of history.entries()) {
    if (!change) continue;
    const { type, tools, path } = change;
    if (type !== 'tool_search_output' && context.inBand === 'refuse') {
      throw invalid(`${path}.type`, `Invalid value: '${type}'.`);
    }
    if (type === 'configuration_update') {
      checkUpdate(path, history[index - 1], context);
      if (tools != null) update(known, objectAt(tools, `${path}.tools`), `${path}.tools`);
      continue;
    }
    for (const tool of readTools('responses', arrayAt(tools, `${path}.tools`), `${path}.tools`)) {
      known.set(keyOf(tool), { ...tool, added: true, loaded: type === 'tool_search_output' });
    }
  }
  return [...known.values()];
}

function checkUpdate(path: string, before: Item | undefined, { body, rules }: Context): void {
  if (rules.interval) {
    throw invalid(`${path}.type`, "The 'configuration_update' item type is not supported with this model.");
  }
  if (before?.change?.type === 'configuration_update') {
    throw invalid(path, "Consecutive 'configuration_update' items are not allowed.");
  }
  const param = body.context_management != null ? 'context_management' : body.truncation === 'auto' && 'truncation';
  if (param) throw invalid(param, `'${param}' cannot be used with 'configuration_update' items.`);
}

function update(known: Known, change: Json, path: string): void {
  const replaces = change.replace != null;
  if (replaces && (change.add != null || change.remove != null)) {
    throw invalid(path, "'replace' cannot be combined with 'add' or 'remove'.");
  }
  const addPath = `${path}.${replaces ? 'replace' : 'add'}`;
  const added = arrayAt(change.replace ?? change.add ?? [], addPath).flatMap((value, index) => {
    const { definition, reference } = objectAt(value, `${addPath}[${index}]`);
    if (definition == null) return resolve(known, reference, `${addPath}[${index}].reference`);
    return readTools('responses', [definition], addPath).map((tool) => ({ ...tool, added: true }));
  });
  const removed = arrayAt(change.remove ?? [], `${path}.remove`).flatMap((reference, index) =>
    resolve(known, reference, `${path}.remove[${index}]`),
  );
  const both = removed.find((tool) => added.some((other) => keyOf(other) === keyOf(tool)));
  if (both) throw invalid(path, `Tool '${both.name}' cannot be both added and removed.`);

  for (const tool of replaces ? [...known.values()] : removed) known.set(keyOf(tool), { ...tool, removed: true });
  for (const tool of added) known.set(keyOf(tool), { ...tool, removed: false });
}

function resolve(known: Known, reference: unknown, path: string): Tool[] {
  const { type, name } = identify('responses', reference, path).tool;
  const namespace = member(reference, 'namespace') ?? undefined;
  const found = [...known.values()].filter((tool) =>
    type === 'namespace'
      ? tool.namespace === name
      : tool.type === type && tool.name === name && tool.namespace === namespace,
  );
  if (found.length === 0) throw invalid(path, `Tool reference '${name}' does not match any tool defined before it.`);
  // One tool of an MCP server is named: the server, which is all that is simulated, stays as it is.
  return type === 'mcp' && member(reference, 'name') != null ? [] : found;
}

function searchOf(tools: Tool[]): 'client' | 'server' | undefined {
  const search = tools.find(({ type, removed }) => type === 'tool_search' && !removed);
  return search && (search.definition?.execution === 'client' ? 'client' : 'server');
}

/** Where the app runs the search, a deferred tool has to be loaded first. */
export function callableNow(tools: Tool[]): Tool[] {
  const waits = searchOf(tools) === 'client';
  return tools.filter(({ removed, deferred, loaded }) => !removed && !(waits && deferred && !loaded));
}

/** The definitions that a hosted search has to load before these calls. */
export function searchedFor(tools: Tool[], calls: { tool: Tool }[]): Json[] {
  if (searchOf(tools) !== 'server') return [];
  return [...new Set(calls.flatMap(({ tool }) => (tool.deferred && !tool.loaded ? [tool.definition!] : [])))];
}
