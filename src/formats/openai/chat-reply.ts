import type { ErrorReply } from '../../base/errors.ts';
import { decodeBytes, type Json } from '../../base/json/scan.ts';
import type { Edit } from '../../base/json/splice.ts';
import { countOf, type Fields, fieldsOf, listOf, textOf } from '../../base/json/values.ts';
import type { ReplyFingerprint } from '../../domain/prompt.ts';
import type { StreamEvent } from '../format.ts';
import { GuardedReply } from '../guarded-reply.ts';
import { contentText, eitherOf, fingerprintOf } from '../history.ts';
import { MAX_PLAIN_LENGTH, StreamedText } from '../streamed-text.ts';
import { errorBody } from './errors.ts';
import { readUsage } from './usage.ts';

/** A chunk without any of these is a piece of the first choice's text, and need not be parsed. */
const NOTEWORTHY =
  /"(?:tool_calls"|error"|provider_metadata"|usage"\s*:\s*\{|finish_reason"\s*:\s*"|index"\s*:\s*[1-9])/;
const CONTENT = /"content"\s*:\s*"([^"\\]*(?:\\.[^"\\]*)*)"/;

interface Alternative {
  callId: string | undefined;
  text: string;
  stopped: boolean;
  /** Each call's name so far, by index: some servers send it in pieces. */
  names: Map<number, string>;
}

/** Vercel's gateway names the host in the message. */
function vercelHost(metadata: unknown): unknown {
  return fieldsOf(fieldsOf(fieldsOf(metadata).gateway).routing).finalProvider;
}

export class ChatReply extends GuardedReply {
  readonly #hidesUsage: boolean;
  readonly #alternatives = new Map<number, Alternative>();
  readonly #streamed = new StreamedText();

  /** `hidesUsage`: toolpin asked for the usage chunk, and the app does not expect it. */
  constructor(lent: ReadonlySet<string>, hidesUsage: boolean) {
    super(lent);
    this.#hidesUsage = hidesUsage;
  }

  fingerprint(): ReplyFingerprint {
    this.#decode();
    return eitherOf(Array.from(this.#alternatives.values(), (each) => fingerprintOf([each])));
  }

  end(error: ErrorReply, cleanly = false): StreamEvent[] {
    const done = { data: '[DONE]' };
    this.#decode();
    const alternatives = [...this.#alternatives.values()];
    const whole = alternatives.length > 0 && alternatives.every(({ stopped }) => stopped);
    // Some servers never send `[DONE]`, and clients do without it.
    // The provider's own error was withheld too if it came after a blocked call.
    if (this.blockedCalls === 0 && (this.failed || whole)) return cleanly ? [] : [done];
    this.failed = true;
    return [{ data: errorBody(error) }, done];
  }

  protected readBody(json: Json): Edit[] {
    this.#read(json.bytes.toString(), 'message');
    return [];
  }

  protected readEvent(data: string): string | undefined {
    if (data.startsWith('[DONE]')) this.finished = true;
    else if (data.length < MAX_PLAIN_LENGTH && !NOTEWORTHY.test(data))
      this.#streamed.add(CONTENT.exec(data)?.[1] ?? '');
    else {
      const chunk = this.#read(decodeBytes(data), 'delta');
      if (this.#hidesUsage && chunk.usage && !chunk.error && listOf(chunk.choices).length === 0) return undefined;
    }
    return data;
  }

  #read(text: string, key: 'message' | 'delta'): Fields {
    const reply = fieldsOf(JSON.parse(text));
    this.#decode();
    // In a stream, Groq and Moonshot each have a place of their own for it.
    this.usage =
      readUsage(reply.usage ?? fieldsOf(reply.x_groq).usage ?? listOf(reply.choices)[0]?.usage) ?? this.usage;
    this.noteServer(reply.provider, reply.model);
    this.noteTier(reply.service_tier);
    if (reply.error) this.failed = true;
    for (const [position, choice] of listOf(reply.choices).entries()) {
      const choiceIndex = countOf(choice.index) ?? position;
      const alternative = this.#alternative(choiceIndex);
      const message = fieldsOf(choice[key] ?? choice.message);
      if (message.provider_metadata) this.noteServer(vercelHost(message.provider_metadata), undefined);
      if (choice.finish_reason) alternative.stopped = true;
      alternative.text += contentText(message.content);
      for (const [callPosition, call] of listOf(message.tool_calls).entries()) {
        const index = countOf(call.index) ?? callPosition;
        const piece = textOf(fieldsOf(call.function ?? call.custom).name);
        alternative.callId ||= textOf(call.id);
        if (!piece) continue;
        const name = (alternative.names.get(index) ?? '') + piece;
        alternative.names.set(index, name);
        // Clients differ on whether a later piece extends the name or replaces it.
        this.checkCall(name, `${choiceIndex}.${index}`);
        this.checkCall(piece, `${choiceIndex}.${index}`);
      }
    }
    return reply;
  }

  #alternative(index: number): Alternative {
    let alternative = this.#alternatives.get(index);
    if (!alternative)
      this.#alternatives.set(index, (alternative = { callId: undefined, text: '', stopped: false, names: new Map() }));
    return alternative;
  }

  #decode(): void {
    const text = this.#streamed.take();
    if (text) this.#alternative(0).text += text;
  }
}
