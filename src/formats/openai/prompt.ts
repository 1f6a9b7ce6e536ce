import { HOUR } from '../../base/clock.ts';
import { type Json, type Member, type Members, type Span, Unreadable } from '../../base/json/scan.ts';
import { type Edit, insert, replace, setMember, wrap } from '../../base/json/splice.ts';
import { type Fields, fieldsOf, isFields, textOf } from '../../base/json/values.ts';
import type { Retention } from '../../domain/model.ts';
import { type Plan, planName } from '../../domain/plan.ts';
import type { Choice, Prompt } from '../../domain/prompt.ts';
import type { ToolList } from '../../domain/tool.ts';
import { refuseOtherCase } from '../ambiguity.ts';
import { MARKER } from '../cache-control.ts';
import type { CapabilitiesOf, Rewrite } from '../format.ts';
import { contentText, markerNoise, readSettings } from '../history.ts';
import { instructionEdits } from '../instructions.ts';
import { type ToolReader, toolArray } from '../tool-lists.ts';
import { BREAKPOINT, claudeMarkers, type Markers, openAiMarkers } from './markers.ts';

const CACHE_KEY = 'prompt_cache_key';
/** Gateways take Anthropic's marker on these formats too. */
const MARKERS = [BREAKPOINT, MARKER];
const TOOL_SETTINGS = { parallel_tool_calls: 'true' };
const WATCHED = [...MARKERS, 'text', 'content', 'output', 'tools'];
const RETENTIONS = new Map<unknown, Retention>([
  ['in_memory', 'brief'],
  ['24h', 'extended'],
]);

/** Where Responses and Chat Completions spell the same thing differently. */
export interface Variant {
  history: string;
  /** The type of a content part that holds text. */
  textPart: string;
  /** Gateways document Claude's markers on Chat Completions only. */
  takesClaudeMarkers: boolean;
  tools: ToolReader;
  settings: readonly (readonly string[])[];
  /** The entries of the app's own mask. */
  maskEntries(choice: Fields): Fields[];
  /** The name of the tool that a choice or a mask entry points to. */
  nameOf(entry: Fields): string;
  mask(mode: string, entries: string): string;
  /** `text` is a JSON string. */
  message(role: string, text: string): string;
}

/** The part of a request that both OpenAI formats share. */
export class OpenAiPrompt {
  readonly bytes: Buffer;
  readonly model: string;
  readonly tools: ToolList;
  readonly choice: Choice;
  readonly instructions: Span[] = [];
  readonly history: Span[];
  readonly historyMember: string;
  readonly historyOffset: number;
  readonly noise: Span[];
  readonly settings: Record<string, string>;
  readonly toolSettings = TOOL_SETTINGS;
  readonly coverage: Prompt['coverage'];
  readonly cachingOff: string | undefined;
  readonly markable: Prompt['markable'];
  readonly terms: Prompt['terms'];
  readonly takesLongTtl: boolean;
  readonly hasLongPrefix: boolean;
  readonly cacheKeySetting: string | undefined;
  /** The member that lists the tools. */
  protected readonly toolsMember: Member | undefined;
  /** The tools stand in an item at the head of the history, as Codex sends them. */
  protected readonly toolsInItem: boolean;
  protected readonly json: Json;
  protected readonly root: Members;
  readonly #variant: Variant;
  readonly #markers: Markers;

  constructor(bytes: Buffer, variant: Variant, capabilitiesOf: CapabilitiesOf | undefined) {
    const json = variant.tools.open(bytes);
    const root = json.root(WATCHED);
    const items = root.get(variant.history);
    if (root.size === 0 || (json.isSet(items) && !items.elements && !json.isString(items))) {
      throw new Unreadable('bad-history');
    }
    this.bytes = bytes;
    this.json = json;
    this.root = root;
    this.#variant = variant;
    refuseOtherCase(root);
    this.model = json.string(root.get('model')) ?? '';
    // After a history that the provider holds, such an item is a change of the app's, and not its list.
    const isHeld = json.isSet(root.get('previous_response_id')) || json.isSet(root.get('conversation'));
    const isListed = json.isSet(root.get('tools')) && root.get('tools')?.elements?.length !== 0;
    const leading = isHeld || isListed ? undefined : json.members(items?.elements?.[0]);
    this.toolsInItem = json.string(leading?.get('type')) === 'additional_tools';
    this.toolsMember = (this.toolsInItem ? leading : root)?.get('tools');
    this.tools = variant.tools.read(json, this.toolsMember);
    this.choice = this.#readChoice(json.parse(root.get('tool_choice')));
    this.settings = readSettings(json, root, variant.settings);
    if (this.settings.parallel_tool_calls === TOOL_SETTINGS.parallel_tool_calls)
      delete this.settings.parallel_tool_calls;
    this.noise = markerNoise(json, MARKERS);
    this.history = this.#readHistory(items);
    this.historyMember = variant.history;
    this.historyOffset = this.instructions.length + Number(this.toolsInItem);

    const options = fieldsOf(json.parse(root.get('prompt_cache_options')));
    const explicitOnly = options.mode === 'explicit';
    const places = {
      json,
      root,
      instructions: [...this.instructions],
      items: items?.elements?.slice(this.historyOffset) ?? [],
    };
    const markers = (this.#markers = capabilitiesOf?.(this.model).claudeMarkers
      ? claudeMarkers(places, variant.takesClaudeMarkers)
      : openAiMarkers(places, variant.textPart, explicitOnly));
    this.coverage = markers.coverage;
    this.markable = markers.markable;
    this.takesLongTtl = markers.takesLongTtl === true;
    this.hasLongPrefix = markers.hasLongPrefix === true;
    this.cacheKeySetting = CACHE_KEY in this.settings ? CACHE_KEY : undefined;
    this.terms = {
      longTtlMs: options.ttl === '12h' ? 12 * HOUR : markers.longTtlMs,
      retention: RETENTIONS.get(json.string(root.get('prompt_cache_retention'))),
      tier: json.string(root.get('service_tier')),
    };
    // `cache_prompt` is llama.cpp's.
    this.cachingOff = explicitOnly
      ? 'prompt_cache_options.mode'
      : json.isFalse(root.get('cache_prompt'))
        ? 'cache_prompt'
        : undefined;
  }

  outruns(items: number): boolean {
    return this.#markers.outruns?.(items) === true;
  }

  /** The word by which an error would name each repair. */
  protected get words(): Rewrite['words'] {
    // llama.cpp answers 500 where a model's chat template refuses a later system message.
    return {
      instructions: 'Jinja Exception',
      mask: 'allowed_tools',
      breakpoint: this.#markers.word,
      'long-ttl': 'ttl',
      'cache-key': CACHE_KEY,
      usage: 'stream_options',
    };
  }

  instructionMessages(): { path: string; text: string }[] {
    const first = this.historyOffset - this.instructions.length;
    return this.instructions.map((span, index) => {
      const value = this.json.parse(span);
      return {
        path: span === this.root.get('instructions') ? 'instructions' : `${this.historyMember}[${first + index}]`,
        text: contentText(isFields(value) ? value.content : value, '\n'),
      };
    });
  }

  instructionStrings(): Span[] {
    const { json } = this;
    const texts = this.instructions.flatMap((span) => {
      const content = json.isString(span) ? span : json.members(span).get('content');
      return (content as Member | undefined)?.elements?.map((part) => json.members(part).get('text')) ?? content;
    });
    return texts.every((text) => json.isString(text)) ? (texts as Span[]) : [];
  }

  /** The later messages have the lowest role among the instructions, so that no text gains by moving. */
  protected rewriteInstructions(plan: Plan): Edit[] {
    if (!plan.instructions) return [];
    const { json } = this;
    const items = this.root.get(this.historyMember)!;
    const isSystem = this.instructions.every((span) => json.string(json.members(span).get('role')) === 'system');
    const edits = instructionEdits(
      plan,
      (index) => (items.elements?.[this.historyOffset + index] ?? items).end,
      (text) => this.#variant.message(isSystem ? 'system' : 'developer', text),
    );
    if (plan.instructions.messages.length === 0 || items.elements) return edits;
    // A bare string stands for one message of the user's.
    return [...wrap(items, '[{"type":"message","role":"user","content":', '}'), ...edits, insert(items.end, ']')];
  }

  /** The edits for the plan's list, mask, markers and cache key. A request that calls no tool needs no mask, and takes none. */
  protected rewriteHead(plan: Plan, callsTools = true): Edit[] {
    const { root, tools, choice } = this;
    const edits = this.#markers.edits(plan);
    if (plan.cacheKey !== undefined) edits.push(setMember(root, CACHE_KEY, JSON.stringify(plan.cacheKey)));
    if (plan.list.id !== tools.id) {
      const list = toolArray(plan.list, tools, this.json, this.toolsMember?.elements ?? []);
      edits.push(this.toolsMember ? replace(this.toolsMember, list) : setMember(root, 'tools', list));
    }
    if (planName(plan) === 'masked' && callsTools && (choice.kind === 'auto' || choice.kind === 'required')) {
      const entries = tools.tools.map((tool) => tool.maskEntry).join(',');
      edits.push(setMember(root, 'tool_choice', entries ? this.#variant.mask(choice.kind, entries) : '"none"'));
    }
    for (const [name, value] of Object.entries(plan.restored)) edits.push(setMember(root, name, value));
    return edits;
  }

  #readChoice(choice: unknown): Choice {
    if (choice === undefined || choice === 'auto') return { kind: 'auto' };
    if (choice === 'required') return { kind: 'required' };
    if (choice === 'none') return { kind: 'named', names: [] };
    if (!isFields(choice) || !textOf(choice.type)) return { kind: 'unknown' };
    const entries = choice.type === 'allowed_tools' ? this.#variant.maskEntries(choice) : [choice];
    if (entries.length === 0) return { kind: 'unknown' };
    return { kind: 'named', names: entries.map((entry) => this.#variant.nameOf(entry)) };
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
