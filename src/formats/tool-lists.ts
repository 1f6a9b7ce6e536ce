import { isUtf8 } from 'node:buffer';
import { digest, numericHash } from '../base/hash.ts';
import { KnownValues } from '../base/json/known.ts';
import { type Element, encodeBytes, Json, type Member, type Span, Unreadable } from '../base/json/scan.ts';
import { spliceText } from '../base/json/splice.ts';
import { type Fields, isFields } from '../base/json/values.ts';
import { estimateTokens } from '../domain/tokens.ts';
import { listCache, toolCache } from '../domain/tool-caches.ts';
import { listId, NO_TOOLS, type Tool, toolList, type ToolList } from '../domain/tool.ts';
import { refuseAmbiguousTool } from './ambiguity.ts';
import { fingerprint } from './canonical.ts';

export const MAX_TOOLS = 4096;
const MAX_TOOLS_BYTES = 8 * 2 ** 20;
const MAX_NAME_LENGTH = 256;
const LIST_KEYS = ['tools', 'functionDeclarations', 'function_declarations', 'toolConfig'];

/** What a wire format says of one definition. */
export interface Description {
  name: string;
  /** The app runs it, so its definition may be kept and lent. */
  runByApp: boolean;
  maskEntry: unknown;
  /** Top-level keys that the model does not see, such as credentials. */
  ignored?: readonly string[];
}

/** A span's text less the `cuts`, such as cache markers, that fall in it. */
function textWithout(json: Json, { start, end }: Span, cuts: readonly Span[]): string {
  const inside = cuts.filter((cut) => cut.start >= start && cut.end <= end);
  const edits = inside.map((cut) => ({ start: cut.start - start, end: cut.end - start, text: '' }));
  return spliceText(json.raw({ start, end }), edits);
}

function checkedElements({ elements, start, end }: Member): Element[] {
  if (!elements) throw new Unreadable('bad-tools');
  if (elements.length > MAX_TOOLS || end - start > MAX_TOOLS_BYTES) throw new Unreadable('too-many-tools');
  return elements;
}

/** Reads the tool lists of one wire format. A list or a tool seen before is recognised by its bytes. */
export class ToolReader {
  readonly #format: string;
  readonly #describe: (definition: Fields) => Description;
  readonly #tools = toolCache();
  readonly #shortcut = { keys: LIST_KEYS, known: new KnownValues<Tool>() };
  readonly #lists = listCache();

  constructor(format: string, describe: (definition: Fields) => Description) {
    this.#format = format;
    this.#describe = describe;
  }

  /** A request's JSON, in which the tools that this reader knows need no scan. */
  open(bytes: Buffer): Json {
    return new Json(bytes, this.#shortcut);
  }

  /** The list whose definitions are the member's elements, less any `cuts`. */
  read(json: Json, member: Member | undefined, cuts: readonly Span[] = []): ToolList {
    if (!member || !json.isSet(member)) return NO_TOOLS;
    const tools = checkedElements(member).map(
      (span) =>
        (span.known as Tool | undefined) ??
        this.tool(
          cuts.length > 0
            ? Buffer.from(textWithout(json, span, cuts), 'latin1')
            : json.bytes.subarray(span.start, span.end),
        ),
    );
    return this.#list(tools);
  }

  /** The list of a format whose definitions have to be unpacked from the member. */
  readPacked(member: Member, unpack: () => Tool[]): ToolList {
    checkedElements(member);
    return this.#list(unpack());
  }

  #list(tools: Tool[]): ToolList {
    const id = listId(tools);
    let list = this.#lists.get(id);
    if (!list) {
      list = toolList(tools, id);
      if (list.byName.size !== list.tools.length) throw new Unreadable('duplicate-tool');
      this.#lists.set(id, list);
    }
    return list;
  }

  tool(bytes: Buffer): Tool {
    const key = digest(bytes);
    let tool = this.#tools.get(key);
    if (!tool) this.#tools.set(key, (tool = this.#parse(bytes, key)));
    if (tool.text !== undefined) this.#shortcut.known.add(bytes, tool);
    return tool;
  }

  #parse(bytes: Buffer, key: string): Tool {
    const text = bytes.toString();
    let definition: unknown;
    try {
      definition = JSON.parse(text);
    } catch {
      throw new Unreadable('not-json');
    }
    if (!isFields(definition) || !isUtf8(bytes)) throw new Unreadable('bad-tools');
    refuseAmbiguousTool(definition, text);
    const { name, runByApp, maskEntry, ignored } = this.#describe(definition);
    if (name.length > MAX_NAME_LENGTH) throw new Unreadable('bad-tools');
    const { id, propertyOrderHash } = fingerprint(text, ignored);
    return {
      id,
      propertyOrderHash,
      byteHash: digest(this.#format + (runByApp ? key : id)),
      hash: numericHash(id),
      name,
      bytes: bytes.length,
      tokens: estimateTokens(bytes),
      text: runByApp ? bytes.toString('latin1') : undefined,
      maskEntry: maskEntry === undefined ? undefined : encodeBytes(JSON.stringify(maskEntry)),
    };
  }
}

/** The JSON of each tool of `list`. A tool that the provider runs always has the bytes of the current request. */
export function toolTexts(
  list: ToolList,
  declared: ToolList,
  json: Json,
  spans: readonly Span[],
  cuts: readonly Span[] = [],
): string[] {
  return list.tools.map(
    (tool) => tool.text ?? textWithout(json, spans[declared.tools.findIndex(({ name }) => name === tool.name)]!, cuts),
  );
}

/** The same few lists go out again and again. */
const arrays = new WeakMap<ToolList, Buffer>();

/** Those texts as a JSON array. */
export function toolArray(...args: Parameters<typeof toolTexts>): Buffer {
  const [list] = args;
  let array = arrays.get(list);
  if (!array) {
    array = Buffer.from(`[${toolTexts(...args).join(',')}]`, 'latin1');
    if (list.tools.every(({ text }) => text !== undefined)) arrays.set(list, array);
  }
  return array;
}

/** Tools that the provider runs and that only read. Running one twice costs money, and does no harm. */
const READ_ONLY = /^\[?(?:web_search|web_fetch|file_search|tool_search|google_search|url_context|retrieval)/;

/** Whether the provider may act on the world while it answers a request with these tools. */
export function mayAct({ tools }: ToolList): boolean {
  return tools.some(({ text, name }) => text === undefined && !READ_ONLY.test(name));
}
