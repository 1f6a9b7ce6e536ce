import { addWeights } from '../hash.ts';
import { inputCost } from '../models/prices.ts';
import { pinEntries } from '../pins/catalogue.ts';
import { sizeObstacle } from '../pins/lending.ts';
import type { Plan } from '../pins/plan.ts';
import type { Situation } from '../pins/situation.ts';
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

function fits(situation: Situation, list: Imagined): Imagined | undefined {
  const lends = list.members.length > situation.declared.tools.length;
  return lends && sizeObstacle(situation, { size: list.bytes }, list.members.length) === undefined ? list : undefined;
}

function holdsDeclared({ members }: Imagined, { declared }: Situation): boolean {
  const weights = new Set(members);
  return declared.tools.every(({ weight }) => weights.has(weight));
}

/** The lists that the two lending lanes would send; `undefined` where that is the app's own. */
function imagine(situation: Situation): Pick<Estimate, 'kept' | 'pin' | 'pinGrew'> {
  const { declared, previous, agent, policy, warmth } = situation;
  const turn = previous?.turn;
  if (turn?.declared === declared.set) return { kept: turn.kept, pin: turn.pin, pinGrew: false };
  if (!situation.capabilities.masks || (!turn && declared.tools.length === 0)) {
    return { kept: undefined, pin: undefined, pinGrew: false };
  }

  const entries = pinEntries(agent.catalogue, declared, warmth.now);
  const spare = entries.filter(({ name }) => !declared.byName.has(name) && !policy.neverLend(name));
  const withSpare = (some: typeof spare): Imagined => ({
    members: [...declared.tools, ...some].map(({ weight }) => weight),
    bytes: some.reduce((sum, { size }) => sum + size, declared.size),
  });
  // Where a lane sent the app's own list last turn, the list that was really sent holds those tools, if not more.
  const before = new Set(turn?.kept?.members ?? previous?.sent.tools.map(({ weight }) => weight));
  const pinBefore =
    turn?.pin ??
    (previous?.sent.set === turn?.declared ? { members: [...before], bytes: turn?.sentBytes ?? 0 } : undefined);
  return {
    kept: fits(situation, withSpare(spare.filter(({ weight }) => before.has(weight)))),
    pin: fits(situation, turn && pinBefore && holdsDeclared(pinBefore, situation) ? pinBefore : withSpare(spare)),
    pinGrew: entries.filter(({ name }) => declared.byName.has(name)).length < declared.tools.length,
  };
}

export function estimate(situation: Situation, plan: Plan, usage: Usage, tokensPerByte: number): Estimate {
  const { declared, warmth, rates, instructionBytes } = situation;
  const { kept, pin, pinGrew } = imagine(situation);
  const own = { weight: declared.set, bytes: declared.size };
  const asSet = (list: Imagined | undefined): typeof own =>
    list ? { weight: list.members.reduce(addWeights, 0), bytes: list.bytes } : own;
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
