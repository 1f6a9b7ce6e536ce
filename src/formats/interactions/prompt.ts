import { type Json, type Member, type Members, type Span, Unreadable } from '../../base/json/scan.ts';
import { type Edit, insert, setMember } from '../../base/json/splice.ts';
import { fieldsOf, textOf } from '../../base/json/values.ts';
import { type Mechanism, NO_SETTINGS, type Plan, type Unsupported } from '../../domain/plan.ts';
import type { Choice, PastReply, Prompt } from '../../domain/prompt.ts';
import type { Tool, ToolList } from '../../domain/tool.ts';
import { refuseOtherCase } from '../ambiguity.ts';
import { declaredTools } from '../echo.ts';
import type { Rewrite, WirePrompt } from '../format.ts';
import { hidesTools } from '../gemini/choice.ts';
import { memberOf } from '../gemini/members.ts';
import { lentNames } from '../guarded-reply.ts';
import { findPastReplies, readSettings } from '../history.ts';
import { mayAct, toolArray } from '../tool-lists.ts';
import { maskEdits, readChoice } from './choice.ts';
import { InteractionsReply } from './reply.ts';
import { changesTools, isModelsStep, listsSteps, openingOf, saidIn, typeOf } from './steps.ts';
import { changeSteps, TOOLS } from './tools.ts';

const WORDS = { mask: 'allowed_tools', 'in-band': 'system_input' };
const TOOL_CHANGES = ['added_tools', 'removed_tools', 'addedTools', 'removedTools'];

export class InteractionsPrompt implements WirePrompt {
  readonly bytes: Buffer;
  readonly model: string;
  readonly tools: ToolList;
  readonly choice: Choice;
  readonly instructions: Span[];
  /** A request that goes on from a stored interaction inherits neither its instructions nor its tools. */
  readonly restated: Span | undefined;
  readonly history: Span[];
  readonly parent: string | undefined;
  readonly settings: Record<string, string>;
  readonly terms: Prompt['terms'];
  readonly cachingOff: string | undefined;
  readonly hasEffects: boolean;
  readonly isStored: boolean;
  readonly keepsOwnTools: Unsupported | undefined;
  readonly historyMember = 'input';
  readonly historyOffset = 0;
  readonly noise = [];
  readonly toolSettings = NO_SETTINGS;
  /** The implicit cache takes no markers. */
  readonly coverage = { tools: true, staticPrefix: true, history: true };
  readonly markable = { staticPrefix: false, history: false, room: 0 };
  readonly forgetsRemovedTools = true;
  readonly #json: Json;
  readonly #root: Members;
  /** None if `input` is one message. */
  readonly #steps: Span[];

  constructor(bytes: Buffer) {
    const json = TOOLS.open(bytes);
    const root = json.root(TOOL_CHANGES);
    this.bytes = bytes;
    this.#json = json;
    this.#root = root;
    refuseOtherCase(root);
    this.model = (json.string(root.get('model') ?? root.get('agent')) ?? '').replace(/^models\//, '');
    this.parent = json.string(this.#member('previousInteractionId')) || undefined;
    const input = this.#member('input');
    if (!input && this.parent === undefined) throw new Unreadable('bad-history');
    this.#steps = listsSteps(json, input) ? input!.elements! : [];
    this.history = this.#steps.length > 0 ? [...this.#steps] : input ? [input] : [];
    if (input) this.history[0] = openingOf(json, this.history[0]!);
    this.restated = this.#member('systemInstruction');
    this.instructions = this.restated ? [this.restated] : [];
    this.tools = TOOLS.read(json, root.get('tools'));
    this.choice = readChoice(json, root);
    this.isStored = !json.isFalse(root.get('store'));
    this.settings = readSettings(json, root, [[this.#member('cachedContent')?.key ?? 'cached_content']]);
    if (hidesTools(this)) this.settings['generation_config.tool_choice'] = 'false';
    const caching = json.parse(this.#member('cacheControl'));
    this.cachingOff = /^off$/i.test(textOf(fieldsOf(caching).mode ?? caching) ?? '') ? 'cache_control' : undefined;
    this.terms = { format: 'interactions', tier: json.string(this.#member('serviceTier')) };
    // An agent and an environment bring tools that the request does not list.
    const isManaged = (this.#member('agent') ?? this.#member('environment')) !== undefined;
    this.hasEffects = isManaged || this.#member('webhookConfig') !== undefined || mayAct(this.tools);
    this.keepsOwnTools = isManaged ? 'unmaskable-tool' : this.definesTools() ? 'own-tool-changes' : undefined;
  }

  /** Before a closing user message, or after the results that close the history. */
  get changeAt(): number | undefined {
    const { length } = this.#steps;
    return [length - 1, length].find((at) => this.takesChangeAt(at));
  }

  takesChangeAt(at: number): boolean {
    const [before, after] = [typeOf(this.#json, this.#steps[at - 1]), typeOf(this.#json, this.#steps[at])];
    if (after === 'user_input') return before !== 'function_call';
    return before === 'function_result' && after !== 'function_result';
  }

  canInline(tool: Tool): boolean {
    return tool.text !== undefined;
  }

  definesTools(): boolean {
    const json = this.#json;
    return json.sightings.length > 0 && this.#steps.some((step) => changesTools(json, step));
  }

  pastReplies(limit: number, end = this.history.length): PastReply[] {
    const json = this.#json;
    return findPastReplies(json, this.#steps, limit, end, (step) => {
      const type = json.string(step.get('type')) ?? '';
      if (!isModelsStep(type)) return undefined;
      const [id, signature, content] = ['id', 'signature', 'content'].map((key) => json.parse(step.get(key)));
      return saidIn({ type, id, signature, content });
    });
  }

  instructionMessages(): { path: string; text: string }[] {
    return this.instructions.map((span) => ({ path: 'system_instruction', text: this.#json.string(span) ?? '' }));
  }

  unsupported(mechanism: Mechanism): Unsupported | undefined {
    const { tools } = this.tools;
    if (this.#member('cachedContent')) return 'cached-content';
    // The reply may go where toolpin cannot withhold a call.
    if (this.#json.isTrue(this.#root.get('background')) || this.#member('webhookConfig')) return 'background';
    // With no call allowed the list leaves the prompt, and definitions in the history would not.
    if (mechanism === 'in-band' && hidesTools(this)) return 'no-tools';
    // A stored change would stay in force in any request that goes on from this one, with or without toolpin.
    if (mechanism === 'in-band') return this.isStored ? 'history-held' : undefined;
    // Google does not say what an empty mask allows, or how a mask names a hosted tool.
    if (tools.length === 0) return 'no-tools';
    return tools.some(({ text }) => text === undefined) ? 'unmaskable-tool' : undefined;
  }

  rewrite(plan: Plan): Rewrite {
    const [json, root, { tools, choice }] = [this.#json, this.#root, this];
    const [repair] = plan.repairs;
    const own = root.get('tools')?.elements;
    const edits = repair === 'in-band' ? this.#changeEdits(plan) : [];
    if (plan.list.id !== tools.id) edits.push(setMember(root, 'tools', toolArray(plan.list, tools, json, own ?? [])));
    const masked = repair === 'mask' && (choice.kind === 'auto' || choice.kind === 'required') ? choice : undefined;
    if (masked) edits.push(...maskEdits(json, root, masked.kind, tools.tools.map((tool) => tool.maskEntry).join(',')));
    const echo = repair && {
      tools: declaredTools(tools, plan.list, json, own),
      mode: masked?.wireName,
      hidesChanges: repair === 'in-band',
    };
    return { edits, words: WORDS, reply: new InteractionsReply({ lent: lentNames(plan), echo }) };
  }

  #changeEdits(plan: Plan): Edit[] {
    return changeSteps(plan).map((step, index) => {
      const before = this.#steps[plan.changes[index]!.at - 1];
      return before ? insert(before.end, `,${step}`) : insert(this.#steps[0]!.start, `${step},`);
    });
  }

  /** A member that is set, in either spelling. */
  #member(name: string): Member | undefined {
    const member = memberOf(this.#root, name);
    return this.#json.isSet(member) ? member : undefined;
  }
}
