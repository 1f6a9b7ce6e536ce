import type { Element, Member, Members, Span, Value } from '../../base/json/scan.ts';
import { type Edit, insert } from '../../base/json/splice.ts';
import { BlockBody } from '../anthropic/block-body.ts';
import { markerJson } from '../cache-control.ts';
import { TOOLS } from './tools.ts';

export const CACHE_POINT = 'cachePoint';
/** A block's one member says what it is. These are the names that Messages has for them. */
const TYPES = {
  text: 'text',
  toolResult: 'tool_result',
  toolUse: 'tool_use',
  image: 'image',
  reasoningContent: 'thinking',
};
const KINDS = Object.keys(TYPES) as (keyof typeof TYPES)[];
const WATCHED = [CACHE_POINT, 'type', 'content', 'role', ...KINDS];

/** A Converse request's JSON. A marker is an element of its own there, after the block that it marks. */
export class ConverseBody extends BlockBody {
  readonly toolConfig: Members;
  readonly tools: Member | undefined;
  readonly modelFields: Members;
  readonly markers: Member[];
  readonly filler = '{"text":"..."}';

  constructor(bytes: Buffer) {
    super(TOOLS.open(bytes), WATCHED);
    const { json, root, system, messages } = this;
    this.toolConfig = json.members(root.get('toolConfig'));
    this.tools = this.toolConfig.get('tools');
    this.modelFields = json.members(root.get('additionalModelRequestFields'));
    const lists = [this.tools, system, ...messages.map((message) => this.get(message, 'content'))];
    this.markers = [];
    for (const list of lists) {
      for (const element of list?.elements ?? []) {
        const marker = this.#markerIn(element);
        if (marker) this.markers.push(marker);
      }
    }
  }

  /** The elements of `tools` that are not markers. */
  get definitions(): Element[] {
    return this.tools?.elements?.filter((element) => !this.#markerIn(element)) ?? [];
  }

  /** A block's span takes in the markers that follow it. */
  blocksIn(content: Member | undefined): Value[] {
    const blocks: Value[] = [];
    for (const element of content?.elements ?? []) {
      if (!this.#markerIn(element)) blocks.push(element);
      else if (blocks.length > 0) blocks.push({ ...blocks.pop()!, end: element.end });
    }
    return blocks;
  }

  typeOf(block: Value | undefined): string | undefined {
    const kind = KINDS.find((key) => this.get(block, key));
    return kind && TYPES[kind];
  }

  /** Bedrock is reported to refuse a marker after a document too, which has no type here. */
  markTarget(content: Member | undefined): Span | undefined {
    return this.blocksIn(content).findLast((block) => this.takesMarker(block));
  }

  markerJson(isLong: boolean): string {
    return markerJson(isLong, 'default');
  }

  mark(target: Span, marker: string): Edit[] {
    return [insert(target.end, `,${cachePoint(marker)}`)];
  }

  isMarker(): boolean {
    return true;
  }

  /** What comes and goes between turns: markers and reasoning. */
  noise(): Span[] {
    const isNoise = (element: Value): boolean =>
      Boolean(this.#markerIn(element) ?? this.get(element, 'reasoningContent'));
    const lists = [this.system, ...this.messages.map((message) => this.get(message, 'content'))];
    return lists
      .flatMap((list) => (list?.elements?.some(isNoise) ? this.spansOf(list.elements, isNoise) : []))
      .sort((a, b) => a.start - b.start);
  }

  #markerIn(element: Value): Member | undefined {
    const marker = this.get(element, CACHE_POINT);
    return marker && this.get(marker, 'type') && marker;
  }
}

export function cachePoint(marker: string): string {
  return `{"${CACHE_POINT}":${marker}}`;
}
