import { inputCost } from '../models/prices.ts';
import type { Plan } from '../pins/plan.ts';
import type { Situation } from '../pins/situation.ts';
import type { ToolList } from '../pins/tools.ts';
import { imagine } from './imagine.ts';
import type { Usage } from './report.ts';
import type { Imagined } from './turn.ts';
import { cachedTokens, LANES, prefixKey, type Depth, type Lane } from './warmth.ts';

/** What one request cost, and would have cost in each imagined lane. Made from hashes and sizes alone. */
export interface Estimate {
  costs: Record<Lane, number>;
  depths: Depth[];
  kept: Imagined | undefined;
  pin: Imagined | undefined;
  /** The request declared a tool that the agent never had. */
  pinGrew: boolean;
}

/** Fewer uncached tokens than this say nothing of the rate at which the provider bills a miss. */
const TELLING_TOKENS = 256;

export function estimate(
  situation: Situation,
  plan: Plan,
  owned: ToolList,
  usage: Usage,
  tokensPerByte: number,
): Estimate {
  const { declared, warmth, rates, instructionBytes } = situation;
  const { kept, pin, pinGrew } = imagine(situation, owned);
  const own = { weight: declared.set, bytes: declared.size };
  const asSet = (list: Imagined | undefined): typeof own => (list ? { weight: list.set, bytes: list.bytes } : own);
  const lists: Record<Lane, typeof own> = {
    sent: { weight: plan.list.weight, bytes: plan.list.size },
    direct: { weight: declared.weight, bytes: declared.size },
    own,
    kept: asSet(kept),
    pin: asSet(pin),
  };

  const lanes = LANES.map((lane) => {
    const { weight, bytes } = lists[lane];
    const key = prefixKey(lane, situation.context(lane === 'direct' || lane === 'own' ? {} : plan.restored), weight);
    const tokens = Math.max(0, Math.round(usage.input + (bytes - plan.list.size) * tokensPerByte));
    const cached = Math.min(tokens, cachedTokens(warmth, key, (bytes + instructionBytes) * tokensPerByte));
    return { lane, key, tokens, cached };
  });

  // Where the provider read less or more than the ledger foresaw, it would have done so in every warm lane.
  const sent = lanes[0]!;
  const read = usage.cached ?? sent.cached;
  const reliability = sent.cached > 0 ? Math.min(1, read / sent.cached) : 1;
  const surplus = sent.cached > 0 ? Math.max(0, read - sent.cached) : 0;
  const paid = inputCost(usage, rates);
  const unread = usage.input - read;
  const telling = usage.cached !== undefined && unread >= TELLING_TOKENS && usage.input >= warmth.floorTokens;
  const missRate = telling ? (paid - read * rates.read) / unread : rates.write;

  const costs = {} as Record<Lane, number>;
  for (const { lane, tokens, cached } of lanes) {
    // Without a count of cached tokens, nothing shows that one list does better than another.
    if (usage.cached === undefined) costs[lane] = paid + (tokens - sent.tokens) * rates.input;
    else if (tokens === sent.tokens && Math.abs(cached - sent.cached) < 1) costs[lane] = paid;
    else if (tokens < warmth.floorTokens) costs[lane] = tokens * rates.input;
    else {
      const wouldRead = cached > 0 ? Math.min(tokens, cached * reliability + surplus) : 0;
      costs[lane] = tokens * missRate - wouldRead * (missRate - rates.read);
    }
  }
  const depths = lanes.map(({ key, tokens }): Depth => [key, tokens, warmth.now, warmth.turn]);
  return { costs, depths, kept, pin, pinGrew };
}
