import type { IncomingHttpHeaders } from 'node:http';
import { Unreadable, type Span } from '../../json/scan.ts';
import { insert, replace, setMember, type Edit } from '../../json/splice.ts';
import { fieldsOf, listOf, textOf } from '../../json/values.ts';
import type { Capabilities } from '../../models/capabilities.ts';
import type { Choice, Plan, Way } from '../../pins/plan.ts';
import type { Tool, ToolList } from '../../pins/tools.ts';
import type { PastReply, Prompt, Rewrite, RewriteKind } from '../api.ts';
import { contentText, findPastReplies, readSettings } from '../history.ts';
import { refuseOtherCase } from '../spelling.ts';
import { toolTexts } from '../tool-lists.ts';
import { Body, MARKER } from './body.ts';
import { findSummary, OWN_CHANGES, type Summary } from './compaction.ts';
import { marked, Markers } from './markers.ts';
import { MessagesReply } from './reply.ts';
import { saidIn } from './said.ts';
import { canInline, changeBlocks, INLINE_BETA, TOOLS } from './tools.ts';

const BETA_HEADER = 'anthropic-beta';
const SETTINGS = [['tool_choice'], ['thinking'], ['output_config', 'effort'], ['output_config', 'format'], ['speed']];
/** A marker looks back 20 blocks for an entry, and a reply and the next message take some of those. */
const LONG_CHANGE_BLOCKS = 12;
/** An error with none of these words, such as a prompt that is too long, is not about the rewrite. */
const ABOUT_REWRITE = /tool|system|signature|cache_control|beta|messages\.\d/i;

function readChoice(value: unknown): Choice {
  const { type = 'auto', name } = fieldsOf(value);
  if (type === 'auto') return { kind: 'auto' };
  if (type === 'any') return { kind: 'required' };
  if (type === 'none') return { kind: 'named', names: [] };
  return type === 'tool' && typeof name === 'string' ? { kind: 'named', names: [name] } : { kind: 'unknown' };
}

export class MessagesPrompt implements Prompt {
  readonly bytes: Buffer;
  readonly model: string;
  readonly tools: ToolList;
  readonly choice: Choice;
  readonly instructions: Span[];
  readonly restated = undefined;
  readonly history: Span[];
  readonly historyOffset = 0;
  readonly noise: Span[];
  readonly settings: Record<string, string>;
  readonly toolSettings = [];
  readonly coverage: Prompt['coverage'];
  readonly markable: Prompt['markable'];
  readonly longTtlMs: number | undefined;
  readonly terms: Prompt['terms'];
  readonly changeAt: number | undefined;
  readonly compaction: Summary | undefined;
  readonly parent = undefined;
  readonly hasEffects: boolean;
  readonly canInline = canInline;
  readonly #body: Body;
  readonly #markers: Markers;
  /** The app's betas and toolpin's. */
  readonly #betas: string;

  constructor(bytes: Buffer, headers: IncomingHttpHeaders) {
    const body = (this.#body = new Body(bytes));
    const { json, root, messages, system } = body;
    refuseOtherCase(root);
    if (json.isSet(root.get('thread'))) throw new Unreadable('thread');
    const isChange = (block: Span): boolean => /^tool_(?:addition|removal)$/.test(body.typeOf(block) ?? '');
    if (messages.some((message) => body.roleOf(message) === 'system' && body.blocksOf(message).some(isChange))) {
      throw new Unreadable(OWN_CHANGES);
    }
    const betas = String(headers[BETA_HEADER] ?? '').trim();
    const appSendsBeta = betas.split(/\s*,\s*/).includes(INLINE_BETA);
    this.#betas = appSendsBeta ? betas : betas ? `${betas},${INLINE_BETA}` : INLINE_BETA;

    const markers = (this.#markers = new Markers(body));
    const choice = json.parse(root.get('tool_choice'));
    const tools = root.get('tools');
    this.bytes = bytes;
    this.model = json.string(root.get('model')) ?? '';
    this.tools = TOOLS.read(json, tools, markers.toolCuts);
    this.choice = readChoice(choice);
    this.instructions = system ? [system] : [];
    this.history = messages;
    this.noise = body.noise();
    this.settings = readSettings(json, root, SETTINGS);
    if (this.choice.kind === 'auto' && !fieldsOf(choice).disable_parallel_tool_use) delete this.settings.tool_choice;
    this.coverage = markers.coverage;
    this.markable = markers.markable;
    this.longTtlMs = markers.longTtlMs;
    this.terms = { tier: json.string(root.get('speed')) };
    this.changeAt = this.#takesChange() ? messages.length : undefined;
    this.compaction = findSummary(body, bytes, appSendsBeta);
    this.hasEffects = this.tools.tools.some(({ text }) => text === undefined) || json.isSet(root.get('mcp_servers'));
  }

  pastReplies(limit: number): PastReply[] {
    const { json } = this.#body;
    return findPastReplies(json, this.history, limit, (message) => {
      if (json.string(message.get('role')) !== 'assistant') return undefined;
      const content = json.parse(message.get('content'));
      return Array.isArray(content) ? saidIn(listOf(content)) : { text: textOf(content) };
    });
  }

  instructionText(): string {
    return contentText(this.#body.json.parse(this.#body.system), '\n');
  }

  obstacle(way: Way): string | undefined {
    return way === 'in-band' ? undefined : 'no-mask-support';
  }

  holdsThinking(): boolean {
    const body = this.#body;
    return body.messages.some((message) => body.blocksOf(message).some((block) => body.isThinking(block)));
  }

  isCompacted(): boolean {
    return this.compaction !== undefined;
  }

  rewrite(plan: Plan, { boundPrefix }: Capabilities, suspended: ReadonlySet<RewriteKind>): Rewrite {
    const markers = this.#markers;
    const { system } = this.#body;
    const marksTools = plan.marks.opening && !system;
    const relists = plan.list.id !== this.tools.id;
    const inBand = plan.changes.length > 0 || plan.carries === true;

    // The blocks of a change come between two turns' markers, and may put the earlier one out of reach.
    const last = plan.changes.at(-1);
    const bridges =
      last?.at === this.history.length &&
      (last.at > 1 || changeBlocks(last).length > LONG_CHANGE_BLOCKS) &&
      (this.coverage.history || plan.marks.history) &&
      this.markable.room > Number(plan.marks.opening) + Number(plan.marks.history) &&
      !suspended.has('breakpoint');
    const marks = [
      plan.marks.opening ? markers.markSystem() : undefined,
      plan.marks.history || (bridges && markers.automatic) ? markers.markHistory() : undefined,
    ].filter((edit) => edit !== undefined);

    const edits = [...marks, ...this.#changeEdits(plan, bridges && !markers.automatic)];
    if (relists || marksTools) edits.push(this.#listEdit(plan.list, marksTools));
    // Changes that a summary carries mean nothing against another list, and are refused without the beta.
    if (this.compaction?.changesMember && !plan.carries) edits.push(replace(this.compaction.changesMember, ''));

    const kinds: Rewrite['kinds'] = [];
    if (inBand) kinds.push({ kind: 'in-band', word: 'tool_addition' });
    else if (relists) kinds.push({ kind: 'order' });
    if (marks.length > 0 || marksTools || bridges) kinds.push({ kind: 'breakpoint', word: MARKER });
    return {
      edits,
      kinds,
      ...(inBand && { headers: { [BETA_HEADER]: this.#betas } }),
      // The app's own request would be refused for its thinking, and that error would hide the true one.
      ...(inBand && boundPrefix && { mayHaveCaused: (error) => ABOUT_REWRITE.test(error) || !this.holdsThinking() }),
      reply: new MessagesReply(new Set(plan.lent.map(({ name }) => name))),
    };
  }

  /** A change follows a user message, or system messages that follow one and are there to stay. */
  #takesChange(): boolean {
    const body = this.#body;
    const last = body.messages.findLast(
      (message) => body.roleOf(message) !== 'system' || body.json.isSet(body.json.members(message).get('clear_at')),
    );
    return body.roleOf(last) === 'user';
  }

  #changeEdits({ changes }: Plan, markLast: boolean): Edit[] {
    return changes.map((change, index) => {
      const blocks = changeBlocks(change);
      if (markLast && index === changes.length - 1) blocks.push(marked(blocks.pop()!, this.#markers.forHistory));
      return insert(this.history[change.at - 1]!.end, `,{"role":"system","content":[${blocks.join(',')}]}`);
    });
  }

  /** The app's markers go on the last tools that can carry one, in the order that they had. */
  #listEdit(list: ToolList, addMarker: boolean): Edit {
    const body = this.#body;
    const { onTools, toolCuts, forOpening } = this.#markers;
    const spans = body.root.get('tools')?.elements ?? [];
    const texts = toolTexts(list, this.tools, body.json, spans, toolCuts);
    const isLoaded = (tool: Tool): boolean => {
      if (tool.maskEntry !== undefined) return true;
      const span = spans[this.tools.tools.findIndex(({ name }) => name === tool.name)];
      return span !== undefined && !body.json.isTrue(body.json.members(span).get('defer_loading'));
    };
    const markers = addMarker ? [forOpening] : onTools;
    const places = list.tools.flatMap((tool, index) => (markers.length > 0 && isLoaded(tool) ? [index] : []));
    for (const [order, index] of places.slice(-markers.length).entries()) {
      texts[index] = marked(texts[index]!, markers[order]!);
    }
    return setMember(body.root, 'tools', `[${texts.join(',')}]`);
  }
}
