import { Unreadable, type Members, type Sighting, type Span } from '../../json/scan.ts';
import { insert } from '../../json/splice.ts';
import { fieldsOf, listOf, textOf, type Fields } from '../../json/values.ts';
import type { Capabilities } from '../../models/capabilities.ts';
import type { Change, Plan, Way } from '../../pins/plan.ts';
import type { Tool } from '../../pins/tools.ts';
import type { Api, PastReply, Prompt, Retrieval, Rewrite } from '../api.ts';
import { NOTHING_LENT } from '../guarded-reply.ts';
import { contentText, findPastReplies, type Said } from '../history.ts';
import { membersFor } from '../neutral.ts';
import { ToolReader, type Description } from '../tool-lists.ts';
import { OpenAiPrompt, type Spelling } from './prompt.ts';
import { renderTool } from './render.ts';
import { ResponsesReply, type Echo } from './responses-reply.ts';

/** Hosted tools that a mask can list by their type alone. */
const MASKABLE_TYPE =
  /^(web_search|file_search|code_interpreter|image_generation|computer|shell|local_shell|apply_patch)/;
const CREDENTIALS = ['authorization', 'headers'];
const MODEL_ITEM = /^(reasoning|item_reference|mcp_list_tools|mcp_approval_request)$|_call$/;
/** Items that put tools before the model which `tools` does not list, and so no mask can. */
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

const SPELLING: Spelling = {
  history: 'input',
  textPart: 'input_text',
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

class ResponsesPrompt extends OpenAiPrompt implements Prompt {
  readonly restated: Span | undefined;
  readonly parent: string | undefined;
  readonly hasEffects: boolean;
  readonly conversation: string | undefined;

  constructor(bytes: Buffer) {
    super(bytes, SPELLING);
    const { json, root } = this;
    const instructions = root.get('instructions');
    if (json.isSet(instructions)) this.instructions.unshift((this.restated = instructions));
    const conversation = json.parse(root.get('conversation'));
    this.conversation = textOf(conversation) ?? textOf(fieldsOf(conversation).id);
    this.parent = json.string(root.get('previous_response_id')) ?? this.conversation;
    this.hasEffects = this.conversation !== undefined || this.tools.tools.some((tool) => tool.text === undefined);
  }

  obstacle(way: Way): string | undefined {
    const { json, root } = this;
    // Nobody may be listening when the model answers, so no call could be withheld.
    if (json.isTrue(root.get('background'))) return 'background';
    // A stored prompt template may bring tools of its own.
    if (json.isSet(root.get('prompt')) || (way === 'mask' && this.toolsInItem)) return 'unmaskable-tool';
    // A provider that shortens the history may drop a change along with it.
    const shortens = json.isSet(root.get('context_management')) || json.string(root.get('truncation')) === 'auto';
    if (way === 'in-band' && shortens) return 'history-held';
    const input = root.get('input');
    const from = (this.toolsInItem ? input?.elements?.[0]?.end : input?.start) ?? 0;
    const isToolItem = ({ key, start, holder }: Sighting): boolean =>
      key === 'tools' &&
      start > from &&
      start < (input?.end ?? 0) &&
      TOOL_ITEM.test(json.string(json.members({ start: holder, end: start }).get('type')) ?? '');
    return json.sightings.some(isToolItem) ? 'unmaskable-tool' : undefined;
  }

  canInline(tool: Tool): boolean {
    return tool.text !== undefined;
  }

  /** Before a closing user message, so that the change is cached with it. */
  get changeAt(): number | undefined {
    const { json, history } = this;
    if (history.length < 2) return undefined;
    return history.length - Number(json.string(json.members(history.at(-1)).get('role')) === 'user');
  }

  pastReplies(limit: number): PastReply[] {
    return findPastReplies(this.json, this.history, limit, (item) => this.#said(item));
  }

  isCompacted(): boolean {
    return /"type"\s*:\s*"compaction"/.test(this.json.text);
  }

  rewrite(plan: Plan, { inBand }: Capabilities): Rewrite {
    const reply = new ResponsesReply({
      lent: new Set(plan.lent.map(({ name }) => name)),
      echo: plan.name === 'untouched' || this.toolsInItem ? undefined : this.#echo(plan),
      stored: !this.json.isFalse(this.root.get('store')),
      conversation: this.conversation,
    });
    const { edits, kinds } = this.rewriteHead(plan);
    if (plan.name !== 'in-band') return { edits, kinds, reply };
    const items = this.root.get('input')?.elements ?? [];
    const [word, render] =
      inBand === 'full' ? ['configuration_update', updateItem] : ['additional_tools', additionItem];
    const changes = plan.changes.map((change) =>
      insert(items[this.historyOffset + change.at - 1]!.end, `,${render(change)}`),
    );
    return { edits: [...edits, ...changes], kinds: [{ kind: 'in-band', word }, ...kinds], reply };
  }

  #said(item: Members): Said | undefined {
    const { json } = this;
    const role = json.string(item.get('role'));
    if (role === 'assistant') return { text: contentText(json.parse(item.get('content'))) };
    if (role !== undefined) return undefined;
    const type = json.string(item.get('type')) ?? (item.has('id') ? 'item_reference' : '');
    if (type === 'item_reference') return { reference: json.string(item.get('id')) };
    if (json.string(item.get('execution')) === 'server') return {};
    return MODEL_ITEM.test(type) ? { callId: json.string(item.get('call_id')) } : undefined;
  }

  #echo({ name: planName, list, restored }: Plan): Echo {
    const { json, root, tools, choice } = this;
    const own = root.get('tools');
    const members: Record<string, string> = {};
    if (planName === 'masked' && choice.kind !== 'named') members.tool_choice = `"${choice.kind}"`;
    if ('parallel_tool_calls' in restored) members.parallel_tool_calls = 'true';
    // The provider blanks the credentials of a hosted tool, so that one is shown as the provider shows it.
    const shown = (echoed: string[]): string[] =>
      tools.tools.map(
        (tool, index) =>
          tool.text ??
          echoed[list.tools.findIndex(({ name }) => name === tool.name)] ??
          json.raw(own!.elements![index]!),
      );
    return { tools: shown, members };
  }
}

export const responses: Api = {
  name: 'responses',
  read: (bytes) => new ResponsesPrompt(bytes),
  plainReply: () => new ResponsesReply({ lent: NOTHING_LENT, stored: true }),
  render: (tool) => renderTool(SPELLING.tools, tool, membersFor(tool, 'responses')),
};

export function storedResponse(handle: string): Retrieval {
  return {
    handle,
    reply: ({ offered, lent, maskedMode }) =>
      new ResponsesReply({
        lent,
        echo: {
          tools: (echoed) => offered.flatMap((tool) => (typeof tool === 'string' ? tool : (echoed[tool] ?? []))),
          members: maskedMode ? { tool_choice: `"${maskedMode}"` } : {},
        },
        stored: true,
      }),
    unrecordedReply() {
      const lent = new Set<string>();
      return new ResponsesReply({ lent, stored: true, onMaskedOut: (name) => lent.add(name) });
    },
  };
}
