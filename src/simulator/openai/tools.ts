import type { Settings } from '../types.ts';
import { type Api, arrayAt, invalid, type Json, member, objectAt, oneOf, stringAt } from '../shapes.ts';

const MAX_LISTED = 128;
const NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const NAMED_TYPES = ['function', 'custom'];
const TOOL_TYPES = {
  chat: NAMED_TYPES,
  responses: [
    ...NAMED_TYPES,
    'mcp',
    'namespace',
    'tool_search',
    'web_search',
    'web_search_2025_08_26',
    'web_search_preview',
    'web_search_preview_2025_03_11',
    'file_search',
    'code_interpreter',
    'image_generation',
    'computer',
    'computer_use_preview',
    'shell',
    'local_shell',
    'apply_patch',
    'programmatic_tool_calling',
    'clock',
    'video_read',
  ],
};

/** A hosted tool is named by its type, an MCP server by its label. */
export type Tool = {
  type: string;
  name: string;
  namespace?: string;
  deferred?: boolean;
  /** The top-level definition that holds it. */
  definition?: Json;
  /** Defined in the history, not in `tools`. */
  added?: boolean;
  /** A deferred tool that a search has returned. */
  loaded?: boolean;
  removed?: boolean;
};

export type Choice = { offered: string[]; required: boolean };

/** Reads a definition or a reference to one. Chat nests the fields under the type; Responses keeps them flat. */
export function identify(api: Api, value: unknown, path: string): { tool: Tool; fields: Json; param: string } {
  const outer = objectAt(value, path);
  const type = oneOf(outer.type, `${path}.type`, TOOL_TYPES[api]);
  const param = api === 'chat' ? `${path}.${type}` : path;
  const fields = api === 'chat' ? objectAt(outer[type], param) : outer;
  if (type === 'mcp') {
    return { tool: { type, name: stringAt(fields.server_label, `${param}.server_label`) }, fields, param };
  }
  const named = NAMED_TYPES.includes(type) || type === 'namespace';
  const name = named ? stringAt(fields.name, `${param}.name`) : type;
  if (!NAME.test(name)) {
    throw invalid(`${param}.name`, `Invalid '${param}.name': string does not match pattern '${NAME.source}'.`);
  }
  return { tool: { type, name }, fields, param };
}

export function readTools(api: Api, list: unknown, path = 'tools'): Tool[] {
  const seen = new Set<string>();
  return arrayAt(list ?? [], path, { max: api === 'chat' ? MAX_LISTED : Infinity }).flatMap<Tool>((value, index) => {
    const { tool, fields, param } = identify(api, value, `${path}[${index}]`);
    const identity = `${NAMED_TYPES.includes(tool.type) ? 'function' : tool.type} ${tool.name}`;
    if (seen.has(identity)) throw invalid(param, `Duplicate tool: '${tool.name}'. Tool names must be unique.`);
    seen.add(identity);

    if (tool.type === 'namespace') {
      return readTools(api, fields.tools, `${param}.tools`).map((inner) => ({
        ...inner,
        namespace: tool.name,
        definition: fields,
      }));
    }
    if (tool.type === 'function' && fields.parameters != null) {
      const schema = objectAt(fields.parameters, `${param}.parameters`);
      if ((schema.type ?? 'object') !== 'object') {
        const message = `Invalid schema for function '${tool.name}': schema must be a JSON Schema of 'type: "object"'.`;
        throw invalid(`${param}.parameters`, message, 'invalid_function_parameters');
      }
    }
    return [{ ...tool, deferred: fields.defer_loading === true, definition: fields }];
  });
}

/** The tools as the model first sees them: a deferred one keeps its schema out of the prompt until it is loaded. */
export function shownTools(definitions: unknown[]): unknown[] {
  return definitions.map((value) => {
    const tool = objectAt(value, 'tools');
    if (tool.defer_loading === true) return { ...tool, parameters: undefined, format: undefined };
    return Array.isArray(tool.tools) ? { ...tool, tools: shownTools(tool.tools) } : tool;
  });
}

export function readChoice(api: Api, body: Json, tools: Tool[], masks: Settings['masks']): Choice {
  if (api === 'chat' && tools.length === 0) {
    const param = ['tool_choice', 'parallel_tool_calls'].find((key) => body[key] != null);
    if (param) {
      throw invalid(
        param,
        `Invalid value for '${param}': '${param}' is only allowed when 'tools' are specified.`,
        null,
      );
    }
  }

  const choice = body.tool_choice ?? 'auto';
  if (typeof choice === 'string') {
    const mode = oneOf(choice, 'tool_choice', ['none', 'auto', 'required']);
    if (mode === 'required' && tools.length === 0) {
      throw invalid('tool_choice', "Tool choice 'required' must be specified with 'tools' parameter.", null);
    }
    return { offered: mode === 'none' ? [] : tools.map(({ name }) => name), required: mode === 'required' };
  }

  const resolve = (reference: unknown, path: string): Tool => {
    const { type, name } = identify(api, reference, path).tool;
    const tool = tools.find((candidate) => candidate.type === type && candidate.name === name && !candidate.namespace);
    if (!tool) throw invalid('tool_choice', `Tool choice '${name}' not found in 'tools' parameter.`, null);
    if (tool.deferred || tool.added || type === 'tool_search') {
      throw invalid('tool_choice', `Tool '${name}' cannot be named in 'tool_choice'.`, null);
    }
    return tool;
  };
  if (member(choice, 'type') !== 'allowed_tools') {
    return { offered: [resolve(choice, 'tool_choice').name], required: true };
  }

  if (masks === 'refuse') throw invalid('tool_choice.type', "Invalid value: 'allowed_tools'.");
  const path = api === 'chat' ? 'tool_choice.allowed_tools' : 'tool_choice';
  const mask = objectAt(api === 'chat' ? member(choice, 'allowed_tools') : choice, path);
  const mode = oneOf(mask.mode, `${path}.mode`, ['auto', 'required']);
  const entries = arrayAt(mask.tools, `${path}.tools`, { min: 1, max: MAX_LISTED });
  const allowed = new Set(entries.map((entry, index) => resolve(entry, `${path}.tools[${index}]`)));
  return { offered: tools.filter((tool) => allowed.has(tool)).map(({ name }) => name), required: mode === 'required' };
}
