import type { Settings } from '../types.ts';
import { REASONING_TOKENS } from '../text.ts';
import type { Result } from './generate.ts';
import type { Api, Json } from '../shapes.ts';

/** The reply's `usage` member. */
export function reportUsage(api: Api, result: Result, report: Settings['reportUsage']): Json | undefined {
  if (report === 'none') return undefined;
  const { written12h, generation } = result;
  const { input, cached, written, output } = generation.usage;
  const details: Json = { cached_tokens: cached };
  if (written12h !== undefined) {
    details.cache_write_tokens = written;
    // The breakdown is optional, and @openai/agents 0.20 throws on it in a stream, so it is sent only when it matters.
    if (api === 'responses' && written12h > 0) {
      details.cache_write_tokens_details = { ttl_30m_tokens: written - written12h, ttl_12h_tokens: written12h };
    }
  }
  const [inputKey, outputKey] =
    api === 'chat' ? ['prompt_tokens', 'completion_tokens'] : ['input_tokens', 'output_tokens'];
  return {
    [inputKey]: input,
    [`${inputKey}_details`]: report === 'full' ? details : undefined,
    [outputKey]: output,
    [`${outputKey}_details`]: { reasoning_tokens: generation.answer.reasoning ? REASONING_TOKENS : 0 },
    total_tokens: input + output,
  };
}
