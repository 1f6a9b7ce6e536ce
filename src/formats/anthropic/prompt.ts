import type { IncomingHttpHeaders } from 'node:http';
import type { Span, Value } from '../../base/json/scan.ts';
import { type Edit, insert, replace, setMember } from '../../base/json/splice.ts';
import { fieldsOf, listOf, textOf } from '../../base/json/values.ts';
import type { Endpoint } from '../../domain/endpoint.ts';
import type { Capabilities } from '../../domain/model.ts';
import { type Mechanism, NO_SETTINGS, type Plan, type Unsupported } from '../../domain/plan.ts';
import type { Choice, PastReply, Prompt } from '../../domain/prompt.ts';
import { holds, type Tool, type ToolList } from '../../domain/tool.ts';
import { refuseOtherCase } from '../ambiguity.ts';
import { marked, MARKER } from '../cache-control.ts';
import type { Rewrite, WirePrompt } from '../format.ts';
import { lentNames } from '../guarded-reply.ts';
import { contentText, findPastReplies, readSettings } from '../history.ts';
import { instructionEdits } from '../instructions.ts';
import { mayAct, toolArray, toolTexts } from '../tool-lists.ts';
import { Betas } from './betas.ts';
import { Body } from './body.ts';
import { findSummary, type Summary } from './compaction.ts';
import { Markers } from './markers.ts';
import { takesPing } from './ping.ts';
import { MessagesReply } from './reply.ts';
import { saidIn } from './said.ts';
import { passesStrictLimits } from './strict.ts';
import { BINDING_BETA, Thinking } from './thinking.ts';
import { canInline, changeBlocks, deferredTools, INLINE_BETA, needsBeta, REFERENCE_BETA, TOOLS } from './tools.ts';

const SETTINGS = [['tool_choice'], ['thinking'], ['output_config', 'effort'], ['output_config', 'format'], ['speed']];
/** A marker looks back 20 blocks for an entry, and a reply and the next message take some of those. */
const LONG_CHANGE_BLOCKS = 12;
const WORDS = {
  instructions: "role 'system'",
  'in-band': ['tool_addition', 'tool_removal'],
  'long-ttl': 'ttl',
  breakpoint: MARKER,
  'drop-reasoning': 'block_binding',
};

function readChoice(value: unknown): Choice {
  const { type = 'auto', name } = fieldsOf(value);
  if (type === 'auto') return { kind: 'auto' };
  if (type === 'any') return { kind: 'required' };
  if (type === 'none') return { kind: 'named', names: [] };
  return type === 'tool' && typeof name === 'string' ? { kind: 'named', names: [name] } : { kind: 'unknown' };
}

export class MessagesPrompt implements WirePrompt {
  readonly bytes: Buffer;
  readonly model: string;
  readonly tools: ToolList;
  readonly choice: Choice;
  readonly instructions: Span[];
  readonly history: Span[];
  readonly historyMember = 'messages';
  readonly historyOffset = 0;
  readonly noise: Span[];
  readonly settings: Record<string, string>;
  readonly sideSettings: Prompt['sideSettings'];
  readonly toolSettings = NO_SETTINGS;
  readonly coverage: Prompt['coverage'];
  readonly markable: Prompt['markable'];
  readonly terms: Prompt['terms'];
  readonly keepsOwnTools: Unsupported | undefined;
  readonly changeAt: number | undefined;
  readonly compaction: Summary | undefined;
  readonly reasons: boolean | undefined;
  readonly parent: string | undefined;
  readonly hasEffects: boolean;
  readonly canInline = canInline;
  readonly #body: Body;
  readonly #markers: Markers;
  readonly #thinking: Thinking;
  readonly #betas: Betas;

  constructor(bytes: Buffer, { betasInBody }: Endpoint, headers: IncomingHttpHeaders) {
    const body = (this.#body = new Body(bytes));
    const { json, root, messages, system } = body;
    refuseOtherCase(root);
    const thread = json.parse(root.get('thread'));
    const isChange = (block: Value): boolean => /^tool_(?:addition|removal)$/.test(body.typeOf(block) ?? '');
    const changesTools = messages.some((each) => body.roleOf(each) === 'system' && body.blocksOf(each).some(isChange));
    this.keepsOwnTools = thread ? 'thread' : changesTools ? 'own-tool-changes' : undefined;
    this.parent = textOf(fieldsOf(thread).previous_message_id);
    const betas = (this.#betas = betasInBody ? Betas.inBody(json, root) : Betas.inHeader(headers));

    const markers = (this.#markers = new Markers(body));
    const thinking = (this.#thinking = new Thinking(body));
    const choice = json.parse(root.get('tool_choice'));
    this.bytes = bytes;
    this.model = json.string(root.get('model')) ?? '';
    this.tools = TOOLS.read(json, root.get('tools'), body.toolCuts);
    this.choice = readChoice(choice);
    this.instructions = system ? [system] : [];
    this.history = messages;
    this.noise = body.noise();
    this.settings = readSettings(json, root, SETTINGS);
    if (this.choice.kind === 'auto' && !fieldsOf(choice).disable_parallel_tool_use) delete this.settings.tool_choice;
    this.sideSettings = betas.asSetting;
    this.coverage = markers.coverage;
    this.markable = markers.markable;
    this.terms = { tier: json.string(root.get('speed')), longTtlMs: markers.set.longTtlMs };
    this.changeAt = this.takesChangeAt(messages.length) ? messages.length : undefined;
    this.compaction = findSummary(body, bytes, betas.has(INLINE_BETA) || betas.has(REFERENCE_BETA));
    this.reasons = thinking.isOn;
    this.hasEffects = mayAct(this.tools) || json.isSet(root.get('mcp_servers'));
  }

  get takesLongTtl(): boolean {
    return this.#markers.takesLongTtl;
  }

  get hasLongPrefix(): boolean {
    return this.#markers.hasLongPrefix;
  }

  outruns(items: number): boolean {
    return this.#markers.outruns(items);
  }

  get takesPing(): boolean {
    return takesPing(this.#body, this, this.#thinking.type);
  }

  pastReplies(limit: number, end = this.history.length): PastReply[] {
    const { json } = this.#body;
    return findPastReplies(json, this.history, limit, end, (message) => {
      if (json.string(message.get('role')) !== 'assistant') return undefined;
      const content = json.parse(message.get('content'));
      return Array.isArray(content) ? saidIn(listOf(content)) : { text: textOf(content) };
    });
  }

  instructionMessages(): { path: string; text: string }[] {
    const body = this.#body;
    const content = body.json.parse(body.system);
    const first = body.system?.elements?.[0];
    const text = contentText(first && body.isAttribution(first) ? listOf(content).slice(1) : content, '\n');
    return body.system ? [{ path: 'system', text }] : [];
  }

  /** A summary that the provider makes on its way to the answer would take the place of a later message too. */
  instructionStrings(): Span[] {
    const body = this.#body;
    const { json, root, system } = body;
    const { edits } = fieldsOf(json.parse(root.get('context_management')));
    if (!system || root.has('thread') || listOf(edits).some(({ type }) => !String(type).startsWith('clear_')))
      return [];
    const blocks = system.elements?.filter((block) => !body.isAttribution(block));
    const texts = blocks?.map((block) => body.get(block, 'text')) ?? [system];
    return texts.every((text) => json.isString(text)) ? (texts as Span[]) : [];
  }

  get noteAt(): number | undefined {
    return this.changeAt;
  }

  takesNoteAt(at: number): boolean {
    return this.takesChangeAt(at);
  }

  unsupported(mechanism: Mechanism): Unsupported | undefined {
    if (mechanism === 'mask') return 'no-mask-support';
    // The summary would list toolpin's changes, and the app's own request would then be refused without toolpin.
    return this.#body.json.isSet(this.#body.root.get('compaction')) ? 'compacting' : undefined;
  }

  refuses(defined: readonly Tool[]): Unsupported | undefined {
    const { json, root } = this.#body;
    if (defined.some((tool) => !holds(this.tools, tool) && needsBeta(tool))) return 'unmaskable-tool';
    const format = fieldsOf(json.parse(root.get('output_config'))).format ?? json.parse(root.get('output_format'));
    return passesStrictLimits(defined, fieldsOf(format).schema) ? 'tool-limit' : undefined;
  }

  /** A change follows a user message, or system messages that follow one and are there to stay. No user message follows it. */
  takesChangeAt(at: number): boolean {
    const body = this.#body;
    const { messages, json } = body;
    const isLasting = (message: Value | undefined): boolean =>
      body.roleOf(message) === 'system' && !json.isSet(json.members(message).get('clear_at'));
    let [before, after] = [at - 1, at];
    while (isLasting(messages[before])) before--;
    while (isLasting(messages[after])) after++;
    const isFollowed = after >= messages.length || body.roleOf(messages[after]) === 'assistant';
    return at <= messages.length && body.roleOf(messages[before]) === 'user' && isFollowed;
  }

  holdsReasoning(from?: number): boolean {
    return this.#thinking.isHeld(from);
  }

  mayDropReasoning(error: string): boolean {
    return this.#thinking.mayDrop(error);
  }

  isCompacted(): boolean {
    return this.compaction !== undefined;
  }

  definesTools(): boolean {
    return this.keepsOwnTools === 'thread';
  }

  rewrite(plan: Plan, { changesByReference }: Capabilities): Rewrite {
    const markers = this.#markers;
    const { breakpoints, repairs, dropsReasoningBefore } = plan;
    const inBand = repairs.includes('in-band');
    const deferred = inBand && changesByReference ? deferredTools(plan.changes) : [];
    const rewritesTools =
      plan.list.id !== this.tools.id || deferred.length > 0 || (breakpoints.staticPrefix && !this.#body.system);

    // The blocks of a change come between two turns' markers, and may put the earlier one out of reach.
    const last = inBand ? plan.changes.at(-1) : undefined;
    const hasRoom =
      this.markable.room >
      Number(breakpoints.staticPrefix) + Number(breakpoints.history) + Number(breakpoints.bridge !== undefined);
    const bridges =
      last?.at === this.history.length &&
      (last.at > 1 || changeBlocks(last, changesByReference).length > LONG_CHANGE_BLOCKS) &&
      (this.coverage.history || breakpoints.history) &&
      hasRoom;
    // The request's own marker lands on a message that follows the history, which the next turn may not have.
    const trails = hasRoom && plan.instructions?.messages.at(-1)?.at === this.history.length;
    const dropped = dropsReasoningBefore === undefined ? undefined : this.#thinking.drop(dropsReasoningBefore);
    const betas = this.#betas.with([
      ...(inBand ? [changesByReference ? REFERENCE_BETA : INLINE_BETA] : []),
      ...(dropped?.needsBeta ? [BINDING_BETA] : []),
    ]);
    const edits = [
      ...markers.edits(plan, breakpoints.history || ((bridges || trails) && markers.automatic), rewritesTools),
      ...(inBand ? this.#changeEdits(plan, changesByReference, bridges && !markers.automatic) : []),
      ...instructionEdits(
        plan,
        (index) => this.history[index]!.end,
        (text) => `{"role":"system","content":[{"type":"text","text":${text}}]}`,
      ),
      rewritesTools ? this.#listEdit(plan.list, markers.forTools(plan), deferred) : undefined,
      // Changes that a summary carries mean nothing against another list, and are refused without the beta.
      this.compaction?.changesMember && !plan.carries ? replace(this.compaction.changesMember, '') : undefined,
      ...(dropped?.edits ?? []),
      betas.edit,
    ].filter((edit) => edit !== undefined);

    return {
      edits,
      headers: betas.headers,
      words: WORDS,
      reply: new MessagesReply(lentNames(plan), this.keepsOwnTools === 'thread', dropped?.cut),
    };
  }

  #changeEdits(plan: Plan, byReference: boolean, markLast: boolean): Edit[] {
    const { changes } = plan;
    return changes.map((change, index) => {
      const blocks = changeBlocks(change, byReference);
      if (markLast && index === changes.length - 1) blocks.push(marked(blocks.pop()!, this.#markers.forHistory(plan)));
      return insert(this.history[change.at - 1]!.end, `,{"role":"system","content":[${blocks.join(',')}]}`);
    });
  }

  /** The app's markers go on the last tools that can carry one, in the order that they had. */
  #listEdit(list: ToolList, markers: readonly string[], deferred: readonly string[]): Edit {
    const body = this.#body;
    const { toolCuts } = body;
    const spans = body.root.get('tools')?.elements ?? [];
    if (markers.length + deferred.length === 0)
      return setMember(body.root, 'tools', toolArray(list, this.tools, body.json, spans, toolCuts));
    const texts = toolTexts(list, this.tools, body.json, spans, toolCuts);
    const isLoaded = (tool: Tool): boolean => {
      if (tool.maskEntry !== undefined) return true;
      const span = spans[this.tools.tools.findIndex(({ name }) => name === tool.name)];
      return span !== undefined && !body.json.isTrue(body.json.members(span).get('defer_loading'));
    };
    const places = list.tools.flatMap((tool, index) => (markers.length > 0 && isLoaded(tool) ? [index] : []));
    for (const [order, index] of places.slice(-markers.length).entries()) {
      texts[index] = marked(texts[index]!, markers[order]!);
    }
    return setMember(body.root, 'tools', `[${[...texts, ...deferred].join(',')}]`);
  }
}
