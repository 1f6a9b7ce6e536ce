import { type Members, type Span, Unreadable } from '../../base/json/scan.ts';
import { insert } from '../../base/json/splice.ts';
import { type Fields, fieldsOf, listOf, textOf } from '../../base/json/values.ts';
import type { Endpoint } from '../../domain/endpoint.ts';
import { type Patch, patched } from '../../domain/instructions.ts';
import type { Capabilities } from '../../domain/model.ts';
import { type Change, type Mechanism, type Plan, planName, type Unsupported } from '../../domain/plan.ts';
import type { PastReply } from '../../domain/prompt.ts';
import type { Tool } from '../../domain/tool.ts';
import type { StoredView } from '../../domain/turn.ts';
import { declaredTools, storedTools } from '../echo.ts';
import type { CapabilitiesOf, Format, Reply, Rewrite, WirePrompt } from '../format.ts';
import { lentNames, NOTHING_LENT } from '../guarded-reply.ts';
import { contentText, findPastReplies, type Said } from '../history.ts';
import { membersFor } from '../neutral.ts';
import { type Description, mayAct, ToolReader } from '../tool-lists.ts';
import { errorBody } from './errors.ts';
import { addsHostedTools, pingOf, takesPing } from './ping.ts';
import { OpenAiPrompt, type Variant } from './prompt.ts';
import { renderTool } from './render.ts';
import { type Echo, ResponsesReply } from './responses-reply.ts';
import { responsesSocket } from './socket.ts';

/** Hosted tools that a mask can list by their type alone. */
const MASKABLE_TYPE =
  /^(web_search|file_search|code_interpreter|image_generation|computer|shell|local_shell|apply_patch)/;
const CREDENTIALS = ['authorization', 'headers'];
const MODEL_ITEM = /^(reasoning|item_reference|mcp_list_tools|mcp_approval_request|program)$|_call$/;
const TOOL_ITEM = /^(?:additional_tools|tool_search_output|configuration_update)$/;

function nameOf(entry: Fields): string {
  const { type } = entry;
  const name = textOf(entry.name);
  if ((type === 'function' || type === 'custom') && name !== undefined) return name;
  const label = textOf(entry.server_label) ?? name;
  return label === undefined ? `[${textOf(type)}]` : `[${textOf(type)} ${label}]`;
}

function describe(definition: Fields): Description {
  const type = textOf(definition.type);
  if (type === undefined) throw new Unreadable('bad-tools');
  const name = nameOf(definition);
  const runByApp = name === definition.name;
  let maskEntry: unknown;
  if (definition.defer_loading === true) maskEntry = undefined;
  else if (runByApp) maskEntry = { type, name };
  else if (type === 'mcp') maskEntry = { type, server_label: definition.server_label };
  else if (MASKABLE_TYPE.test(type)) maskEntry = { type };
  return { name, runByApp, maskEntry, ignored: runByApp ? [] : CREDENTIALS };
}

const VARIANT: Variant = {
  history: 'input',
  textPart: 'input_text',
  takesClaudeMarkers: false,
  tools: new ToolReader('responses', describe),
  settings: [
    ['prompt_cache_key'],
    ['parallel_tool_calls'],
    ['reasoning', 'effort'],
    ['text', 'format'],
    ['text', 'verbosity'],
    ['service_tier'],
  ],
  maskEntries: (choice) => listOf(choice.tools),
  nameOf,
  message: (role, text) => `{"type":"message","role":"${role}","content":${text}}`,
  mask: (mode, entries) => `{"type":"allowed_tools","mode":"${mode}","tools":[${entries}]}`,
};

function additionItem({ added }: Change): string {
  return `{"type":"additional_tools","role":"developer","tools":[${added.map(({ text }) => text).join(',')}]}`;
}

function updateItem({ added, returned, removed }: Change): string {
  const add = [
    ...added.map(({ text }) => `{"definition":${text}}`),
    ...returned.map(({ maskEntry }) => `{"reference":${maskEntry}}`),
  ];
  const lists = Object.entries({ add, remove: removed.map(({ maskEntry }) => maskEntry) }).filter(
    ([, list]) => list.length > 0,
  );
  return `{"type":"configuration_update","tools":{${lists.map(([key, list]) => `"${key}":[${list.join(',')}]`).join(',')}}}`;
}

class ResponsesPrompt extends OpenAiPrompt implements WirePrompt {
  readonly restated: Span | undefined;
  readonly parent: string | undefined;
  readonly hasEffects: boolean;
  readonly conversation: string | undefined;
  readonly #compacts: boolean;
  #lastCompaction: number | undefined;

  constructor(bytes: Buffer, { action }: Endpoint, capabilitiesOf: CapabilitiesOf | undefined) {
    super(bytes, VARIANT, capabilitiesOf);
    const { json, root } = this;
    const instructions = root.get('instructions');
    if (json.isSet(instructions)) this.instructions.unshift((this.restated = instructions));
    const conversation = json.parse(root.get('conversation'));
    this.conversation = textOf(conversation) ?? textOf(fieldsOf(conversation).id);
    this.parent = json.string(root.get('previous_response_id')) ?? this.conversation;
    this.hasEffects = this.conversation !== undefined || mayAct(this.tools);
    this.#compacts = action === 'compact';
  }

  unsupported(mechanism: Mechanism): Unsupported | undefined {
    const { json, root } = this;
    // A withheld call would stay among a stored conversation's items, and its next turn would have to answer it.
    if (this.conversation !== undefined) return 'history-held';
    // A stored prompt template may bring tools of its own.
    if (json.isSet(root.get('prompt')) || (mechanism === 'mask' && this.toolsInItem)) return 'unmaskable-tool';
    // A provider that shortens the history may drop a change along with it.
    if (mechanism === 'in-band' && (this.#shortens() || this.#compacts)) return 'history-held';
    // Once the app goes on by id, a change can never be taken out again.
    if (mechanism === 'in-band' && this.isOnSocket) return 'history-held';
    if (this.#hasToolItems()) return 'unmaskable-tool';
    // Nobody may be listening when the model answers, so a call could be withheld only once it is fetched.
    return json.isTrue(root.get('background')) ? 'background' : undefined;
  }

  /** A later message would reach the app: among a stored conversation's items, or those that `/compact` gives back. */
  override instructionStrings(): Span[] {
    return this.conversation !== undefined || this.#compacts || this.#shortens() ? [] : super.instructionStrings();
  }

  get noteAt(): number | undefined {
    const { length } = this.history;
    const at = this.#kindOf(length - 1) === 'compaction_trigger' ? length - 1 : length;
    return this.takesNoteAt(at) ? at : undefined;
  }

  takesNoteAt(at: number): boolean {
    return this.takesChangeAt(at);
  }

  get compacts(): boolean {
    return this.#kindOf(this.history.length - 1) === 'compaction_trigger';
  }

  get isOnSocket(): boolean {
    return this.json.string(this.root.get('type')) === 'response.create';
  }

  get isStored(): boolean {
    return !this.json.isFalse(this.root.get('store'));
  }

  get takesPing(): boolean {
    const { json, history } = this;
    if (this.#compacts || !takesPing(json, this.root, this.tools)) return false;
    // The provider acts on these before the model would speak. A history that it holds may have defined the server.
    if (this.#kindOf(history.length - 1) === 'compaction_trigger') return false;
    if (this.parent !== undefined && this.#findItem(/^mcp_approval_response$/, 'mcp_approval') >= 0) return false;
    return !this.#toolItems().some((tools) => addsHostedTools(json.parse(tools)));
  }

  definesTools(): boolean {
    return this.toolsInItem || this.#hasToolItems();
  }

  canInline(tool: Tool): boolean {
    return tool.text !== undefined;
  }

  /** Before a closing user message, so that the change is cached with it. Nothing may follow a `compaction_trigger`. */
  get changeAt(): number | undefined {
    const { length } = this.history;
    const last = this.#kindOf(length - 1);
    const at = last === 'user' || last === 'compaction_trigger' ? length - 1 : length;
    return this.takesChangeAt(at) ? at : undefined;
  }

  /** Not among the items of one reply or its results, beside an update of the app's, or before a compaction. */
  takesChangeAt(at: number): boolean {
    if (at < 1 || at > this.history.length || at <= this.#compactedAt()) return false;
    const [before, after] = [this.#kindOf(at - 1), this.#kindOf(at)];
    if (before === 'compaction_trigger' || before === 'configuration_update' || after === 'configuration_update')
      return false;
    const endsTurn = before === 'user' || before.endsWith('_output');
    return (
      after === 'user' ||
      after === 'compaction_trigger' ||
      at === this.history.length ||
      (endsTurn && !after.endsWith('_output'))
    );
  }

  /** A reference may stand for reasoning. */
  holdsReasoning(): boolean {
    return this.#findItem(/^(?:reasoning|item_reference)$/, '"reasoning"') >= 0 || this.#refers();
  }

  pastReplies(limit: number, end = this.history.length): PastReply[] {
    return findPastReplies(this.json, this.history, limit, end, (item) => this.#said(item));
  }

  isCompacted(): boolean {
    return this.#compactedAt() >= 0;
  }

  rewrite(plan: Plan, { inBand }: Capabilities): Rewrite {
    const reply = new ResponsesReply({
      lent: lentNames(plan),
      echo: this.#echo(plan),
      stored: this.isStored,
      mayRefer: this.history.length < 2 || this.#refers(),
      conversation: this.conversation,
    });
    const edits = [...this.rewriteInstructions(plan), ...this.rewriteHead(plan, !this.#compacts)];
    if (plan.repairs[0] !== 'in-band') return { edits, words: this.words, reply };
    const items = this.root.get('input')?.elements ?? [];
    const [word, render] =
      inBand === 'full' ? ['configuration_update', updateItem] : ['additional_tools', additionItem];
    const changes = plan.changes.map((change) =>
      insert(items[this.historyOffset + change.at - 1]!.end, `,${render(change)}`),
    );
    return { edits: [...changes, ...edits], words: { ...this.words, 'in-band': word }, reply };
  }

  #shortens(): boolean {
    const { json, root } = this;
    return json.isSet(root.get('context_management')) || json.string(root.get('truncation')) === 'auto';
  }

  /** An item's role, or else its type. */
  #kindOf(index: number): string {
    const { json } = this;
    const item = json.members(this.root.get('input')?.elements?.[this.historyOffset + index]);
    return json.string(item.get('role') ?? item.get('type')) ?? (item.has('id') ? 'item_reference' : '');
  }

  /** The last item of a kind. The history is walked only if its bytes hold `word`. */
  #findItem(kind: RegExp, word: string): number {
    const { history, bytes } = this;
    const isThere = history.length > 0 && bytes.subarray(history[0]!.start, history.at(-1)!.end).includes(word);
    return isThere ? history.findLastIndex((_, index) => kind.test(this.#kindOf(index))) : -1;
  }

  #compactedAt(): number {
    return (this.#lastCompaction ??= this.#findItem(/^compaction$/, '"compaction"'));
  }

  /** Whether the last reply stands in the history as a reference. An app that sends one does so for all. */
  #refers(): boolean {
    for (let index = this.history.length - 1; index >= 0; index--) {
      const kind = this.#kindOf(index);
      if (kind === 'assistant' || MODEL_ITEM.test(kind)) return kind === 'item_reference';
    }
    return false;
  }

  /** Whether the history puts tools before the model that the list does not have, and that no mask can name. */
  #hasToolItems(): boolean {
    return this.#toolItems().length > 0;
  }

  /** The `tools` of each item that does. */
  #toolItems(): Span[] {
    const { json } = this;
    const input = this.root.get('input');
    const from = (this.toolsInItem ? input?.elements?.[0]?.end : input?.start) ?? 0;
    return json.sightings.filter(
      ({ key, start, holder }) =>
        key === 'tools' &&
        start > from &&
        start < (input?.end ?? 0) &&
        TOOL_ITEM.test(json.string(json.members({ start: holder, end: start }).get('type')) ?? ''),
    );
  }

  #said(item: Members): Said | undefined {
    const { json } = this;
    const role = json.string(item.get('role'));
    const id = json.string(item.get('id'));
    if (role === 'assistant') return { text: contentText(json.parse(item.get('content'))), id };
    if (role !== undefined) return undefined;
    const type = json.string(item.get('type')) ?? (id === undefined ? '' : 'item_reference');
    if (type === 'item_reference') return { reference: id };
    if (json.string(item.get('execution')) === 'server') return { id };
    return MODEL_ITEM.test(type) ? { callId: json.string(item.get('call_id')), id } : undefined;
  }

  #echo(plan: Plan): Echo | undefined {
    const { repairs, list, restored, cacheKey } = plan;
    const { json, root, tools, choice } = this;
    const members: Record<string, string> = {};
    if (cacheKey !== undefined) members[this.cacheKeySetting!] = json.raw(root.get(this.cacheKeySetting!)!);
    const { restated } = this;
    if (restated && plan.instructions?.texts.some(({ span }) => span === restated))
      members.instructions = json.raw(restated);
    if (planName(plan) === 'untouched' || this.toolsInItem)
      return Object.keys(members).length === 0 ? undefined : { tools: (echoed) => echoed, members };
    if (repairs[0] === 'mask' && choice.kind !== 'named') members.tool_choice = `"${choice.kind}"`;
    for (const name of Object.keys(restored)) members[name] = this.settings[name] ?? 'true';
    return { tools: declaredTools(tools, list, json, root.get('tools')?.elements), members };
  }
}

/** With no record, a response is held to the `tool_choice` that it shows. An in-band removal does not show there. */
function storedReply(view: StoredView | undefined, patches?: readonly Patch[]): Reply {
  const lent = new Set(view?.lent);
  if (!view) return new ResponsesReply({ lent, stored: true, onMaskedOut: (name) => lent.add(name) });
  const { maskedMode } = view;
  const echo: Echo = {
    tools: storedTools(view),
    instructions: patches && ((echoed) => patched(echoed, patches)),
    members: maskedMode ? { tool_choice: `"${maskedMode}"` } : {},
  };
  return new ResponsesReply({ lent, echo, stored: true });
}

export const responses: Format = {
  read: (bytes, endpoint, _headers, capabilitiesOf) => new ResponsesPrompt(bytes, endpoint, capabilitiesOf),
  plainReply: () => new ResponsesReply({ lent: NOTHING_LENT, stored: true }),
  storedReply,
  pingOf,
  render: (tool) => renderTool(VARIANT.tools, tool, membersFor(tool, 'responses')),
  errorBody,
  socket: responsesSocket,
};
