import { HOUR } from '../../clock.ts';
import { Unreadable, type Json, type Member, type Members, type Span } from '../../json/scan.ts';
import { insert, replace, setMember, type Edit } from '../../json/splice.ts';
import { fieldsOf, isFields, textOf, type Fields } from '../../json/values.ts';
import type { Retention } from '../../models/capabilities.ts';
import type { Choice, Plan } from '../../pins/plan.ts';
import type { ToolList } from '../../pins/tools.ts';
import type { Prompt, Rewrite } from '../api.ts';
import { contentText, markerNoise, readSettings } from '../history.ts';
import { refuseOtherCase } from '../spelling.ts';
import { toolTexts, type ToolReader } from '../tool-lists.ts';

const MARKER = 'prompt_cache_breakpoint';
const MARKER_MEMBER = `"${MARKER}":{"mode":"explicit"}`;
const MARKERS_WRITTEN = 3;
const WATCHED = [MARKER, 'text', 'content', 'output', 'tools'];
const RETENTIONS = new Map<unknown, Retention>([
  ['in_memory', 'brief'],
  ['24h', 'extended'],
]);

/** Where Responses and Chat Completions spell the same thing differently. */
export interface Spelling {
  history: string;
  /** The type of a content part that holds text. */
  textPart: string;
  tools: ToolReader;
  settings: readonly (readonly string[])[];
  /** The entries of the app's own mask. */
  maskEntries(choice: Fields): Fields[];
  /** The name of the tool that a choice or a mask entry points to. */
  nameOf(entry: Fields): string;
  mask(mode: string, entries: string): string;
}

/** The part of a request that both OpenAI formats share. */
export class OpenAiPrompt {
  readonly bytes: Buffer;
  readonly model: string;
  readonly tools: ToolList;
  readonly choice: Choice;
  readonly instructions: Span[] = [];
  readonly history: Span[];
  readonly historyOffset: number;
  readonly noise: Span[];
  readonly settings: Record<string, string>;
  readonly toolSettings = ['parallel_tool_calls'];
  readonly coverage: Prompt['coverage'];
  readonly markable: Prompt['markable'];
  readonly longTtlMs: number | undefined;
  readonly terms: Prompt['terms'];
  readonly compaction = undefined;
  /** The member that lists the tools. */
  protected readonly toolsMember: Member | undefined;
  /** The tools stand in an item at the head of the history, as Codex sends them. */
  protected readonly toolsInItem: boolean;
  protected readonly json: Json;
  protected readonly root: Members;
  readonly #spelling: Spelling;
  readonly #lastInstruction: Span | undefined;

  constructor(bytes: Buffer, spelling: Spelling) {
    const json = spelling.tools.open(bytes);
    const root = json.root(WATCHED);
    const items = root.get(spelling.history);
    if (root.size === 0 || (json.isSet(items) && !items.elements && !json.isString(items))) {
      throw new Unreadable('bad-history');
    }
    this.bytes = bytes;
    this.json = json;
    this.root = root;
    this.#spelling = spelling;
    refuseOtherCase(root);
    this.model = json.string(root.get('model')) ?? '';
    const leading =
      json.isSet(root.get('tools')) && root.get('tools')?.elements?.length !== 0
        ? undefined
        : json.members(items?.elements?.[0]);
    this.toolsInItem = json.string(leading?.get('type')) === 'additional_tools';
    this.toolsMember = (this.toolsInItem ? leading : root)?.get('tools');
    this.tools = spelling.tools.read(json, this.toolsMember);
    this.choice = this.#readChoice(json.parse(root.get('tool_choice')));
    this.settings = readSettings(json, root, spelling.settings);
    this.noise = markerNoise(json, MARKER);
    this.history = this.#readHistory(items);
    this.historyOffset = this.instructions.length + Number(this.toolsInItem);

    const options = fieldsOf(json.parse(root.get('prompt_cache_options')));
    this.longTtlMs = options.ttl === '12h' ? 12 * HOUR : undefined;
    this.terms = {
      retention: RETENTIONS.get(json.string(root.get('prompt_cache_retention'))),
      tier: json.string(root.get('service_tier')),
    };

    const markers = json.sightings.filter(({ key }) => key === MARKER);
    const explicitOnly = options.mode === 'explicit';
    const openingEnd = this.instructions.at(-1)?.end ?? 0;
    const lastStart = this.history.at(-1)?.start ?? 0;
    const opening = markers.some(({ start }) => start < openingEnd);
    this.coverage = {
      tools: opening,
      opening,
      history: !explicitOnly || markers.some(({ start }) => start > lastStart),
    };
    // An app that asks for explicit markers alone has chosen what to pay for.
    const room = explicitOnly ? 0 : MARKERS_WRITTEN - markers.length;
    this.markable = { opening: this.instructions.length > 0, history: false, room };
    this.#lastInstruction = this.instructions.at(-1);
  }

  instructionText(): string {
    return this.instructions
      .map((span) => this.json.parse(span))
      .map((value) => contentText(isFields(value) ? value.content : value, '\n'))
      .join('\n');
  }

  /** The edits for the plan's list, mask and marker. */
  protected rewriteHead(plan: Plan): Pick<Rewrite, 'edits' | 'kinds'> {
    const { edits, kinds } = this.#rewriteTools(plan);
    const marker = plan.marks.opening ? this.#markOpening() : undefined;
    return marker
      ? { edits: [...edits, marker], kinds: [...kinds, { kind: 'breakpoint', word: MARKER }] }
      : { edits, kinds };
  }

  /** A marker goes on a content part, so a string becomes one. */
  #markOpening(): Edit | undefined {
    const { json } = this;
    const content = json.members(this.#lastInstruction).get('content');
    if (content && json.isString(content)) {
      return replace(content, `[{"type":"${this.#spelling.textPart}","text":${json.raw(content)},${MARKER_MEMBER}}]`);
    }
    const part = content?.elements?.at(-1);
    return part && json.members(part).has('text') ? insert(part.end - 1, `,${MARKER_MEMBER}`) : undefined;
  }

  #rewriteTools(plan: Plan): Pick<Rewrite, 'edits' | 'kinds'> {
    if (plan.name === 'untouched') return { edits: [], kinds: [] };
    const { root, tools, choice } = this;
    const texts = toolTexts(plan.list, tools, this.json, this.toolsMember?.elements ?? []);
    const list = `[${texts.join(',')}]`;
    const edits: Edit[] = [this.toolsMember ? replace(this.toolsMember, list) : setMember(root, 'tools', list)];
    if (plan.name !== 'masked') return { edits, kinds: [{ kind: 'order' }] };

    if (choice.kind === 'auto' || choice.kind === 'required') {
      const entries = tools.tools.map((tool) => tool.maskEntry).join(',');
      edits.push(setMember(root, 'tool_choice', entries ? this.#spelling.mask(choice.kind, entries) : '"none"'));
    }
    for (const [name, value] of Object.entries(plan.restored)) edits.push(setMember(root, name, value));
    return { edits, kinds: [{ kind: 'mask', word: 'allowed_tools' }] };
  }

  #readChoice(choice: unknown): Choice {
    if (choice === undefined || choice === 'auto') return { kind: 'auto' };
    if (choice === 'required') return { kind: 'required' };
    if (choice === 'none') return { kind: 'named', names: [] };
    if (!isFields(choice) || !textOf(choice.type)) return { kind: 'unknown' };
    const entries = choice.type === 'allowed_tools' ? this.#spelling.maskEntries(choice) : [choice];
    if (entries.length === 0) return { kind: 'unknown' };
    return { kind: 'named', names: entries.map((entry) => this.#spelling.nameOf(entry)) };
  }

  #readHistory(items: Member | undefined): Span[] {
    if (!this.json.isSet(items)) return [];
    if (!items.elements) return [items];
    for (const [index, item] of items.elements.entries()) {
      if (index === 0 && this.toolsInItem) continue;
      const members = this.json.members(item);
      const role = this.json.string(members.get('role'));
      const content = members.get('content');
      if ((role === 'system' || role === 'developer') && content) {
        this.instructions.push(item);
        continue;
      }
      const history = items.elements.slice(index);
      // An `input` that was a bare string comes back in the next turn as a user message.
      if (role === 'user' && content) history[0] = content;
      return history;
    }
    return [];
  }
}
