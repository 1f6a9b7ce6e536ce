import { type Json, Unreadable, type Member, type Members, type Sighting, type Span } from '../../json/scan.ts';
import { wholeMember } from '../../json/splice.ts';
import { TOOLS } from './tools.ts';

export const MARKER = 'cache_control';
const WATCHED = [MARKER, 'type', 'text', 'content', 'role'] as const;
type Key = (typeof WATCHED)[number];

/** A request's JSON, with the members that tell its messages and blocks apart found in one pass. */
export class Body {
  readonly json: Json;
  readonly root: Members;
  readonly messages: Span[];
  /** Absent if it is empty. */
  readonly system: Member | undefined;
  /** Every `cache_control` that marks a tool, a block or the request, or is `null` there, in the order of the text. */
  readonly markers: Sighting[];
  readonly #objects = new Map<number, Partial<Record<Key, Member>>>();

  constructor(bytes: Buffer) {
    const json = (this.json = TOOLS.open(bytes));
    const root = (this.root = json.root(WATCHED));
    const messages = root.get('messages')?.elements;
    if (!messages) throw new Unreadable('bad-history');
    this.messages = messages;
    const system = root.get('system');
    this.system = json.isSet(system) && system.end - system.start > 2 ? system : undefined;

    for (const member of json.sightings) {
      let object = this.#objects.get(member.holder);
      if (!object) this.#objects.set(member.holder, (object = {}));
      object[member.key as Key] = member;
    }
    const tools = root.get('tools');
    const toolStarts = new Set(tools?.elements?.map(({ start }) => start));
    this.markers = json.sightings.filter(
      (member) =>
        member.key === MARKER &&
        (!json.isSet(member as Span | undefined) || this.typeOf(member) === 'ephemeral') &&
        (!isWithin(member, tools) || toolStarts.has(member.holder)),
    );
  }

  get(object: Span | undefined, key: Key): Member | undefined {
    return object && this.#objects.get(object.start)?.[key];
  }

  typeOf(block: Span | undefined): string | undefined {
    return this.json.string(this.get(block, 'type'));
  }

  roleOf(message: Span | undefined): string | undefined {
    return this.json.string(this.get(message, 'role'));
  }

  blocksOf(message: Span | undefined): Span[] {
    return this.get(message, 'content')?.elements ?? [];
  }

  isThinking(block: Span): boolean {
    const type = this.typeOf(block);
    return type === 'thinking' || type === 'redacted_thinking';
  }

  /** What comes and goes between turns: markers, thinking, and the block around a lone text. */
  noise(): Span[] {
    const cuts = this.markers.map((marker) => wholeMember(this.json, marker));
    this.#cutContent(this.system, cuts);
    for (const message of this.messages) this.#cutContent(this.get(message, 'content'), cuts);
    let reached = 0;
    return cuts
      .sort((a, b) => a.start - b.start || b.end - a.end)
      .filter(({ start, end }) => start >= reached && (reached = end));
  }

  #cutContent(content: Member | undefined, cuts: Span[]): void {
    const blocks = content?.elements;
    if (!blocks) return;
    const kept = blocks.filter((block) => !this.isThinking(block));
    const text = kept.length === 1 && this.typeOf(kept[0]) === 'text' && this.get(kept[0], 'text');
    if (text) return void cuts.push({ start: content.start, end: text.start }, { start: text.end, end: content.end });
    const firstKept = kept[0]?.start ?? Infinity;
    for (const [index, block] of blocks.entries()) {
      if (this.typeOf(block) === 'tool_result') this.#cutContent(this.get(block, 'content'), cuts);
      else if (kept.length === blocks.length || !this.isThinking(block)) continue;
      else if (block.start > firstKept) cuts.push({ start: blocks[index - 1]!.end, end: block.end });
      else cuts.push({ start: block.start, end: blocks[index + 1]?.start ?? block.end });
    }
  }
}

export function isWithin({ start }: Span, outer: Span | undefined): boolean {
  return outer !== undefined && start >= outer.start && start < outer.end;
}
