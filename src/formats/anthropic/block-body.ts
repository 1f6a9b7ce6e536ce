import {
  type Json,
  type Member,
  type Members,
  type Span,
  Unreadable,
  type Value,
  watchedIn,
} from '../../base/json/scan.ts';
import type { Edit } from '../../base/json/splice.ts';

/**
 * A request to Claude as tools, a system prompt and messages of blocks, which Messages and Converse spell differently.
 * The members that tell messages and blocks apart are found in one pass.
 */
export abstract class BlockBody {
  readonly json: Json;
  readonly root: Members;
  readonly messages: Value[];
  /** Absent if it is empty. */
  readonly system: Member | undefined;
  abstract readonly tools: Member | undefined;
  /** The object that holds `thinking`. */
  abstract readonly modelFields: Members;
  /** The values of the cache markers. One may be `null`. */
  abstract readonly markers: readonly Member[];
  /** A block that says nothing, for a message that may not be empty. */
  abstract readonly filler: string;

  constructor(json: Json, watched: readonly string[]) {
    this.json = json;
    const root = (this.root = json.root(watched));
    const messages = root.get('messages')?.elements;
    if (!messages) throw new Unreadable('bad-history');
    this.messages = messages;
    const system = root.get('system');
    this.system = json.isSet(system) && system.end - system.start > 2 ? system : undefined;
  }

  abstract blocksIn(content: Member | undefined): Value[];
  /** By the name that Messages has for it. */
  abstract typeOf(block: Value | undefined): string | undefined;
  /** Where a marker for the end of this content would go. */
  abstract markTarget(content: Member | undefined): Span | undefined;
  abstract markerJson(isLong: boolean): string;
  abstract mark(target: Span, marker: string): Edit[];
  /** Whether one of `markers` is surely one, and not data with a member of that name. */
  abstract isMarker(marker: Member): boolean;

  /** `key` is a watched one. */
  get(object: Value | undefined, key: string): Member | undefined {
    return watchedIn(object, key);
  }

  protected stringAt(object: Value | undefined, key: string): string | undefined {
    const member = watchedIn(object, key);
    return member && (member.text ??= this.json.string(member));
  }

  roleOf(message: Value | undefined): string | undefined {
    return this.stringAt(message, 'role');
  }

  blocksOf(message: Value | undefined): Value[] {
    return this.blocksIn(this.get(message, 'content'));
  }

  isThinking(block: Value): boolean {
    const type = this.typeOf(block);
    return type === 'thinking' || type === 'redacted_thinking';
  }

  /** The spans to cut from a list of blocks, commas included, to take out those that are `unwanted`. */
  spansOf(blocks: readonly Value[], unwanted: (block: Value) => boolean): Span[] {
    const firstKept = blocks.find((block) => !unwanted(block))?.start ?? Infinity;
    return blocks.flatMap((block, index) => {
      if (!unwanted(block)) return [];
      if (block.start > firstKept) return { start: blocks[index - 1]!.end, end: block.end };
      return { start: block.start, end: blocks[index + 1]?.start ?? block.end };
    });
  }

  protected takesMarker(block: Value): boolean {
    return this.typeOf(block) !== undefined && !this.isThinking(block) && !isEmptyText(this.get(block, 'text'));
  }
}

export function isEmptyText(text: Span | undefined): boolean {
  return text !== undefined && text.end - text.start <= 2;
}

export function isWithin({ start }: Span, outer: Span | undefined): boolean {
  return outer !== undefined && start >= outer.start && start < outer.end;
}
