import { hash } from 'node:crypto';
import stableJson from 'fast-json-stable-stringify';
import { type Json, member, oneOf } from '../shapes.ts';
import { newId } from '../text.ts';
import type { Settings } from '../types.ts';
import { BETA, type Block, type MessagesRequest, refuse, requireBeta } from './request.ts';

const SIGNATURE = /^sim\.(\w+)\.(\w*)\.(\w+)$/;
const digest = (value: unknown): string => hash('sha256', stableJson(value)).slice(0, 32);

/** What happens to thinking whose prefix has changed. */
export type OnMismatch = 'error' | 'drop_block' | 'allow' | 'unchecked';

export function readMismatch({ body, betas, rules }: MessagesRequest, { looseBinding }: Settings): OnMismatch {
  const control = member(body.thinking, 'block_binding');
  if (control != null) {
    requireBeta(betas, 'thinking.block_binding', BETA.binding);
    oneOf(member(body.thinking, 'type'), 'thinking.type', ['adaptive', 'enabled']);
  }
  const asked = member(control, 'prefix_mismatch_behavior');
  const param = 'thinking.block_binding.prefix_mismatch_behavior';
  const chosen = asked == null ? undefined : oneOf<OnMismatch>(asked, param, ['error', 'drop_block']);
  if (rules.binding === 'none') return 'unchecked';
  return chosen ?? (rules.binding === 'by-account' && looseBinding ? 'allow' : 'error');
}

/** A running digest of what thinking is bound to. A signature holds it, so nothing is stored. */
export class Binding {
  readonly transformations: Json[] = [];
  readonly #opening: string;
  readonly #onMismatch: OnMismatch;
  #history = '';
  #lastThinking = '';

  constructor({ system, tools }: MessagesRequest, onMismatch: OnMismatch) {
    const bound = tools
      .filter(({ fields }) => fields.defer_loading !== true)
      .map(({ fields }) => digest(boundPart(fields)));
    this.#opening = digest([system.map(({ fields }) => fields.text), bound.sort()]);
    this.#onMismatch = onMismatch;
  }

  /** What a compaction block carries, so that the turns kept after it keep their thinking. */
  get state(): string {
    return `sim.${this.#history}`;
  }

  resume({ fields: { signature, content } }: Block): void {
    this.#history = /^sim\.(\w+)$/.exec(typeof signature === 'string' ? signature : '')?.[1] ?? digest([content]);
  }

  /** `referenced` are the definitions that the block refers to, which binds a deferred tool from here on. */
  add({ role, type, fields }: Block, referenced: Json[]): void {
    // Clients send replies back with or without their optional members.
    const { text, id, name, input, tool_use_id, content, tool, source } = fields;
    const said = { text, id, name, input, tool_use_id, content, tool, source };
    this.#history = digest([this.#history, role, type, said, referenced.map(boundPart)]);
  }

  sign(): string {
    return `sim.${newId('').slice(0, 12)}.${this.#lastThinking}.${this.#current()}`;
  }

  /** Whether the model sees this thinking block. Throws where the request is refused for it. */
  admits({ fields, path, type }: Block): boolean {
    if (this.#onMismatch === 'unchecked') return true;
    const [, id, previous, bound] = SIGNATURE.exec(String(fields.signature ?? fields.data)) ?? [];
    const invalid = `${path}: Invalid \`signature\` in \`${type}\` block`;
    if (id === undefined) throw refuse(invalid);
    // Thinking may be cut from the front, so the first block that is kept needs no predecessor.
    const matches = bound === this.#current() && (this.#lastThinking === '' || previous === this.#lastThinking);
    if (!matches) {
      if (this.#onMismatch === 'error') {
        throw refuse(
          `${invalid}. The block is bound to a different conversation. Remove the block, or set \`thinking.block_binding.prefix_mismatch_behavior\` to "drop_block".`,
        );
      }
      const drops = this.#onMismatch === 'drop_block';
      const outcome = drops ? 'thinking_dropped' : 'thinking_mismatch_allowed';
      this.transformations.push({ type: outcome, path, reason: 'prefix_binding_mismatch' });
      if (drops) return false;
    }
    this.#lastThinking = id;
    return true;
  }

  #current(): string {
    return digest([this.#opening, this.#history]);
  }
}

function boundPart({ name, type, description, input_schema }: Json): Json {
  return { name: name ?? type, description, input_schema };
}
