import { Unreadable } from '../../json/scan.ts';
import { insert, setMember, type Edit } from '../../json/splice.ts';
import { fieldsOf, listOf, textOf, type Fields } from '../../json/values.ts';
import type { Capabilities } from '../../models/capabilities.ts';
import type { Plan, Way } from '../../pins/plan.ts';
import type { Api, PastReply, Prompt, Rewrite, RewriteKind } from '../api.ts';
import { NOTHING_LENT } from '../guarded-reply.ts';
import { contentText, findPastReplies } from '../history.ts';
import { membersFor } from '../neutral.ts';
import { ToolReader, type Description } from '../tool-lists.ts';
import { ChatReply } from './chat-reply.ts';
import { callOpening, PrefilledReply } from './prefill.ts';
import { OpenAiPrompt, type Spelling } from './prompt.ts';
import { renderTool } from './render.ts';

function appToolName(entry: Fields): string | undefined {
  return entry.type === 'function' || entry.type === 'custom' ? textOf(fieldsOf(entry[entry.type]).name) : undefined;
}

function describe(definition: Fields): Description {
  const type = textOf(definition.type);
  const name = appToolName(definition);
  if (type === undefined) throw new Unreadable('bad-tools');
  if (name === undefined) return { name: `[${type}]`, runByApp: false, maskEntry: undefined };
  return { name, runByApp: true, maskEntry: { type, [type]: { name } } };
}

const SPELLING: Spelling = {
  history: 'messages',
  textPart: 'text',
  tools: new ToolReader('chat', describe),
  settings: [
    ['prompt_cache_key'],
    ['parallel_tool_calls'],
    ['reasoning_effort'],
    ['response_format'],
    ['verbosity'],
    ['service_tier'],
  ],
  maskEntries: (choice) => listOf(fieldsOf(choice.allowed_tools).tools),
  nameOf: (entry) => appToolName(entry) ?? '',
  mask: (mode, entries) => `{"type":"allowed_tools","allowed_tools":{"mode":"${mode}","tools":[${entries}]}}`,
};

class ChatPrompt extends OpenAiPrompt implements Prompt {
  readonly restated = undefined;
  readonly parent = undefined;
  readonly changeAt = undefined;
  readonly hasEffects = this.tools.tools.some((tool) => tool.text === undefined);

  constructor(bytes: Buffer) {
    super(bytes, SPELLING);
    if (this.json.isSet(this.root.get('functions'))) throw new Unreadable('legacy-functions');
  }

  pastReplies(limit: number): PastReply[] {
    const { json } = this;
    return findPastReplies(json, this.history, limit, (message) => {
      if (json.string(message.get('role')) !== 'assistant') return undefined;
      const callId = json.string(json.members(message.get('tool_calls')?.elements?.[0]).get('id'));
      return callId ? { callId } : { text: contentText(json.parse(message.get('content'))) };
    });
  }

  obstacle(way: Way): string | undefined {
    return way === 'in-band' ? 'no-mask-support' : undefined;
  }

  canInline(): boolean {
    return false;
  }

  isCompacted(): boolean {
    return false;
  }

  rewrite(plan: Plan, _capabilities: Capabilities, suspended: ReadonlySet<RewriteKind>): Rewrite {
    const { edits, kinds } = this.rewriteHead(plan);
    const usageEdit = suspended.has('usage') ? undefined : this.#askForUsage();
    if (usageEdit) {
      edits.push(usageEdit);
      kinds.push({ kind: 'usage', word: 'stream_options' });
    }
    const lent = new Set(plan.lent.map(({ name }) => name));
    if (plan.namePrefix !== undefined) {
      const opening = callOpening(plan.namePrefix);
      return {
        edits: [...edits, ...this.#prefill(opening)],
        kinds: [{ kind: 'mask', word: 'continue_final_message' }, ...kinds],
        reply: new PrefilledReply(lent, usageEdit !== undefined, opening),
      };
    }
    return { edits, kinds, reply: new ChatReply(lent, usageEdit !== undefined) };
  }

  get takesPrefill(): boolean {
    const { json, root } = this;
    const role = json.string(json.members(root.get('messages')?.elements?.at(-1)).get('role'));
    const ownWay = ['continue_final_message', 'add_generation_prompt', 'response_format'].some((key) => root.has(key));
    return (role === 'user' || role === 'tool') && !ownWay && (json.parse(root.get('n')) ?? 1) === 1;
  }

  #prefill(opening: string): Edit[] {
    const { root } = this;
    return [
      insert(
        root.get('messages')!.elements!.at(-1)!.end,
        `,${JSON.stringify({ role: 'assistant', content: opening })}`,
      ),
      // `required` would make the server begin a call of its own inside this one.
      setMember(root, 'tool_choice', '"auto"'),
      setMember(root, 'continue_final_message', 'true'),
      setMember(root, 'add_generation_prompt', 'false'),
    ];
  }

  /** A Chat stream reports its usage only when asked. */
  #askForUsage(): Edit | undefined {
    const { json, root } = this;
    if (!json.isTrue(root.get('stream'))) return undefined;
    const options = json.members(root.get('stream_options'));
    if (options.size === 0) return setMember(root, 'stream_options', '{"include_usage":true}');
    return json.isTrue(options.get('include_usage')) ? undefined : setMember(options, 'include_usage', 'true');
  }
}

export const chat: Api = {
  name: 'chat',
  read: (bytes) => new ChatPrompt(bytes),
  plainReply: () => new ChatReply(NOTHING_LENT, false),
  render: (tool) => renderTool(SPELLING.tools, tool, [[tool.type, new Map(membersFor(tool, 'chat'))]]),
};
