import { type Json, Unreadable, type Members, type Span } from '../../json/scan.ts';
import { setMember } from '../../json/splice.ts';
import { fieldsOf } from '../../json/values.ts';
import type { Choice, Plan, Way } from '../../pins/plan.ts';
import type { ToolList } from '../../pins/tools.ts';
import type { PastReply, Prompt, Rewrite } from '../api.ts';
import { contentText, findPastReplies, readSettings } from '../history.ts';
import { refuseOtherCase } from '../spelling.ts';
import { maskEdits, readChoice } from './choice.ts';
import { asCommonMark, partsOf, saidIn } from './content.ts';
import { memberOf, objectsOf } from './members.ts';
import { GeminiReply } from './reply.ts';
import { readTools, TOOLS, writeTools } from './tools.ts';

export class GeminiPrompt implements Prompt {
  readonly bytes: Buffer;
  readonly model: string;
  readonly tools: ToolList;
  readonly choice: Choice;
  readonly instructions: Span[];
  readonly history: Span[];
  readonly settings: Record<string, string>;
  readonly terms: Prompt['terms'];
  readonly hasEffects: boolean;
  readonly restated = undefined;
  readonly historyOffset = 0;
  readonly noise = [];
  readonly toolSettings = [];
  /** The implicit cache takes no markers. */
  readonly coverage = { tools: true, opening: true, history: true };
  readonly markable = { opening: false, history: false, room: 0 };
  readonly changeAt = undefined;
  readonly compaction = undefined;
  readonly parent = undefined;
  readonly #json: Json;
  readonly #root: Members;
  readonly #streams: boolean;

  constructor(bytes: Buffer, model: string, streams: boolean) {
    const json = TOOLS.open(bytes);
    const root = json.root();
    this.bytes = bytes;
    this.model = model;
    this.#json = json;
    this.#root = root;
    this.#streams = streams;
    refuseOtherCase(root);
    this.history = objectsOf(json, root.get('contents'), 'bad-history');
    if (this.history.length === 0) throw new Unreadable('bad-history');
    const system = memberOf(root, 'systemInstruction');
    this.instructions = json.isSet(system) ? [system] : [];
    this.tools = readTools(json, root.get('tools'));
    this.choice = readChoice(json, root);
    this.hasEffects = this.tools.tools.some((tool) => tool.text === undefined);
    this.settings = readSettings(json, root, [[memberOf(root, 'cachedContent')?.key ?? 'cachedContent']]);
    this.terms = { tier: json.string(memberOf(root, 'serviceTier')) };
    // Under NONE the model is shown no declarations, so the prompt starts differently.
    if (this.choice.kind === 'named' && this.choice.names.length === 0 && this.tools.tools.length > 0) {
      this.settings['functionCallingConfig.mode'] = 'false';
    }
  }

  /** The SDK's chat helper keeps each chunk of a stream as an item of its own, so a reply is a run of items. */
  pastReplies(limit: number): PastReply[] {
    const json = this.#json;
    return findPastReplies(json, this.history, limit, (item) =>
      json.string(item.get('role'))?.toLowerCase() === 'model'
        ? saidIn(partsOf(json.parse(item.get('parts'))))
        : undefined,
    ).map(({ index, mark }) => ({ index, mark: asCommonMark(mark) }));
  }

  instructionText(): string {
    return contentText(partsOf(fieldsOf(this.#json.parse(this.instructions[0])).parts), '\n');
  }

  obstacle(way: Way): string | undefined {
    if (way === 'in-band') return 'no-mask-support';
    if (this.#json.isSet(memberOf(this.#root, 'cachedContent'))) return 'cached-content';
    // An empty list allows every function, and NONE hides the declarations that lending would keep in the prompt.
    return this.tools.tools.length === 0 ? 'no-tools' : undefined;
  }

  canInline(): boolean {
    return false;
  }

  isCompacted(): boolean {
    return false;
  }

  rewrite(plan: Plan): Rewrite {
    const [json, root] = [this.#json, this.#root];
    const reply = new GeminiReply(new Set(plan.lent.map(({ name }) => name)), this.#streams);
    if (plan.name === 'untouched') return { edits: [], kinds: [], reply };
    const edits = [setMember(root, 'tools', writeTools(plan.list, json, root.get('tools')))];
    if (plan.name !== 'masked') return { edits, kinds: [{ kind: 'order' }], reply };

    const { kind } = this.choice;
    if (kind === 'auto' || kind === 'required') {
      edits.push(...maskEdits(json, root, kind, this.tools.tools.map((tool) => tool.maskEntry).join(',')));
    }
    return { edits, kinds: [{ kind: 'mask', word: 'allowed_function_names' }], reply };
  }
}
