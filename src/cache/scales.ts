// Learns how a provider's count relates to toolpin's estimates of tool definitions and of text, with a Kalman filter.
import type { Scales } from '../domain/agent.ts';

/** Standard deviations of a new agent's scales: what the two share, and what sets them apart. From recorded calls. */
const SHARED_SPREAD = 0.3;
const OWN_SPREAD = 0.15;
/** Standard deviations: a count's error per token, the same per token of history, and drift per request. Guesses. */
const COUNT_NOISE = 0.01;
const HISTORY_NOISE = 0.2;
const DRIFT = 0.005;
/**
 * The same per token of tools. Some providers bill a definition's words and not its JSON, so lists differ in their
 * scale. Without this, that difference would be put down to the text. A guess.
 */
const TOOLS_NOISE = 0.1;

const [SHARED, OWN] = [SHARED_SPREAD ** 2, OWN_SPREAD ** 2];

export function unsureScales({ tools, text }: Pick<Scales, 'tools' | 'text'> = { tools: 1, text: 1 }): Scales {
  return { tools, text, covariance: [SHARED + OWN, SHARED, SHARED + OWN] };
}

/** A prompt's estimated tokens at the present scales, and the provider's count. `text` includes `history`. */
export interface Count {
  readonly tools: number;
  readonly text: number;
  readonly history: number;
  readonly counted: number;
}

/**
 * One count moves both scales. Say 2,000 tokens of tools and 2,000 of text are counted as 4,400: both become about 1.1.
 * If 1,000 and 2,000 are then counted as 3,100, and such counts recur, the tools go to about 1.3 and the text to 0.9.
 */
export function learnScales(scales: Scales, { tools, text, history, counted }: Count): Scales {
  const [a, b] = [tools / scales.tools, text / scales.text];
  const [aa, ab, bb] = [scales.covariance[0] + DRIFT ** 2, scales.covariance[1], scales.covariance[2] + DRIFT ** 2];
  const [forTools, forText] = [aa * a + ab * b, ab * a + bb * b];
  const noise = (COUNT_NOISE * counted) ** 2 + (TOOLS_NOISE * tools) ** 2 + (HISTORY_NOISE * history) ** 2;
  const variance = a * forTools + b * forText + noise;
  const surprise = (counted - tools - text) / variance;
  const positive = (scale: number): number => Math.max(0.2, scale);
  return {
    tools: positive(scales.tools + forTools * surprise),
    text: positive(scales.text + forText * surprise),
    covariance: [aa - forTools ** 2 / variance, ab - (forTools * forText) / variance, bb - forText ** 2 / variance],
  };
}
