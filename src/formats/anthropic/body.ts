import type { Member, Members, Sighting, Span, Value } from '../../base/json/scan.ts';
import { type Edit, wholeMember } from '../../base/json/splice.ts';
import { MARKER, markEdits, markerJson } from '../cache-control.ts';
import { BlockBody, isEmptyText, isWithin } from './block-body.ts';
import { TOOLS } from './tools.ts';

const WATCHED = [MARKER, 'type', 'text', 'content', 'role'];
/** Claude Code opens its system prompt with a block that varies, and that Anthropic strips. */
const ATTRIBUTION = '"x-anthropic-billing-header:';

/** A Messages request's JSON. */
export class Body extends BlockBody {
  readonly tools: Member | undefined;
  readonly modelFields: Members;
  /** Every `cache_control` that marks a tool, a block or the request, or is `null` there, in the order of the text. */
  readonly markers: Sighting[];
  /** What is to be left out of the tools' bytes. */
  readonly toolCuts: Span[];
  readonly filler = '{"type":"text","text":"..."}';

  constructor(bytes: Buffer) {
    super(TOOLS.open(bytes), WATCHED);
    const { json, root } = this;
    this.modelFields = root;
    const tools = (this.tools = root.get('tools'));
    const toolStarts = new Set(tools?.elements?.map(({ start }) => start));
    this.markers = json.sightings.filter(
      (member) =>
        member.key === MARKER &&
        (!json.isSet(member as Span | undefined) || this.typeOf(member) === 'ephemeral') &&
        (!isWithin(member, tools) || toolStarts.has(member.holder)),
    );
    this.toolCuts = this.markers.filter((each) => isWithin(each, tools)).map((each) => wholeMember(json, each));
  }

  blocksIn(content: Member | undefined): Value[] {
    return content?.elements ?? [];
  }

  typeOf(block: Value | undefined): string | undefined {
    return this.stringAt(block, 'type');
  }

  /** A string, or the last block that may carry a marker. */
  markTarget(content: Member | undefined): Span | undefined {
    if (this.json.isString(content)) return isEmptyText(content) ? undefined : content;
    return content?.elements?.findLast((block) => this.takesMarker(block));
  }

  markerJson(isLong: boolean): string {
    return markerJson(isLong);
  }

  mark(target: Span, marker: string): Edit[] {
    return markEdits(this.json, target, marker);
  }

  isMarker(marker: Member): boolean {
    const { start } = marker;
    if (start === this.root.get(MARKER)?.start || isWithin(marker, this.tools) || isWithin(marker, this.system))
      return true;
    return this.#isOnBlock(
      marker,
      this.messages.findLast((message) => message.start < start),
    );
  }

  isAttribution(block: Value): boolean {
    const text = block.start === this.system?.elements?.[0]?.start ? this.get(block, 'text') : undefined;
    return (
      text !== undefined && this.json.raw({ start: text.start, end: text.start + ATTRIBUTION.length }) === ATTRIBUTION
    );
  }

  /** What comes and goes between turns: markers, thinking, the attribution, and the block around a lone text. */
  noise(): Span[] {
    const cuts = this.markers.map((marker) => wholeMember(this.json, marker));
    const isThinking = (block: Value): boolean => this.isThinking(block);
    this.#cutContent(this.system, (block) => this.isAttribution(block), cuts);
    for (const message of this.messages) this.#cutContent(this.get(message, 'content'), isThinking, cuts);
    let reached = 0;
    return cuts
      .sort((a, b) => a.start - b.start || b.end - a.end)
      .filter(({ start, end }) => start >= reached && (reached = end));
  }

  #isOnBlock(marker: Span, holder: Value | undefined): boolean {
    const block = this.blocksOf(holder).find((each) => isWithin(marker, each));
    if (this.get(block, MARKER)?.start === marker.start) return true;
    return this.typeOf(block) === 'tool_result' && this.#isOnBlock(marker, block);
  }

  #cutContent(content: Member | undefined, unwanted: (block: Value) => boolean, cuts: Span[]): void {
    const blocks = content?.elements;
    if (!blocks) return;
    const kept = blocks.filter((block) => !unwanted(block));
    const text = kept.length === 1 && this.typeOf(kept[0]) === 'text' && this.get(kept[0], 'text');
    if (text) return void cuts.push({ start: content.start, end: text.start }, { start: text.end, end: content.end });
    if (kept.length < blocks.length) for (const span of this.spansOf(blocks, unwanted)) cuts.push(span);
    for (const block of kept) {
      if (this.typeOf(block) === 'tool_result') this.#cutContent(this.get(block, 'content'), unwanted, cuts);
    }
  }
}
