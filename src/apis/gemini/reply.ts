import { decodeBytes, type Json } from '../../json/scan.ts';
import type { Edit } from '../../json/splice.ts';
import { countOf, fieldsOf, listOf, textOf, type Fields } from '../../json/values.ts';
import type { StreamEvent } from '../api.ts';
import { GuardedReply } from '../guarded-reply.ts';
import { markOf, type Said } from '../history.ts';
import { asCommonMark, callsIn, partsOf, saidIn } from './content.ts';
import { errorBody } from './errors.ts';
import { fieldOf } from './members.ts';

interface Candidate {
  said: Said[];
  stopped: boolean;
}

/** A whole reply and a chunk of a stream have the same shape. */
export class GeminiReply extends GuardedReply {
  readonly streamsJson: boolean;
  readonly #candidates = new Map<number, Candidate>();

  constructor(lent: ReadonlySet<string>, streamsJson: boolean) {
    super(lent);
    this.streamsJson = streamsJson;
  }

  marks(): string[] {
    return [...this.#candidates.values()].flatMap(({ said }) => markOf(said) ?? []).map(asCommonMark);
  }

  end({ code, message }: { code: string; message: string }): StreamEvent[] {
    this.failed = true;
    return [{ data: errorBody({ status: 502, code, message }) }];
  }

  protected readBody(json: Json): Edit[] {
    this.#read(json.text, true);
    return [];
  }

  protected readEvent(data: string): string {
    this.#read(data, false);
    return data;
  }

  #read(binary: string, whole: boolean): void {
    for (const chunk of listOf([JSON.parse(decodeBytes(binary))].flat())) {
      for (const [position, candidate] of listOf(chunk.candidates).entries()) this.#readCandidate(candidate, position);
      if (chunk.error) this.failed = true;
      // A stream has no closing event: it is over when every candidate has stopped, or the prompt was blocked.
      const candidates = [...this.#candidates.values()];
      const stopped = candidates.length > 0 && candidates.every((candidate) => candidate.stopped);
      const blocked = fieldOf(fieldsOf(fieldOf(chunk, 'promptFeedback')), 'blockReason') !== undefined;
      this.finished = whole || stopped || blocked || this.failed;
      this.#readUsage(fieldsOf(fieldOf(chunk, 'usageMetadata')));
    }
  }

  #readCandidate(fields: Fields, position: number): void {
    const index = countOf(fields.index) ?? position;
    const candidate = this.#candidates.get(index) ?? { said: [], stopped: false };
    this.#candidates.set(index, candidate);
    const parts = partsOf(fieldsOf(fields.content).parts);
    for (const call of callsIn(parts)) this.checkCall(textOf(call.name), call);
    candidate.said.push(saidIn(parts));
    if (fieldOf(fields, 'finishReason')) candidate.stopped = true;
  }

  /** Gemini leaves out a count of zero, but a stream's early chunks leave out the cached count whatever it is. */
  #readUsage(metadata: Fields): void {
    const count = (name: string): number | undefined => countOf(fieldOf(metadata, name));
    const input = count('promptTokenCount');
    if (input !== undefined) {
      this.usage = {
        input,
        cached: count('cachedContentTokenCount') ?? this.usage?.cached,
        written: 0,
        output: (count('candidatesTokenCount') ?? 0) + (count('thoughtsTokenCount') ?? 0),
      };
    }
    if (this.usage && this.finished && !this.failed) this.usage.cached ??= 0;
  }
}
