import { inputCost, type Rates } from '../models/prices.ts';
import { appCoverage, chooseMarks, FULL_COVERAGE, withMarks, type Coverage } from '../pins/breakpoints.ts';
import type { Plan } from '../pins/plan.ts';
import type { Situation } from '../pins/situation.ts';
import type { ToolList } from '../pins/tools.ts';
import type { Depth } from './depths.ts';
import { imagine, type ImaginedLists } from './imagine.ts';
import type { Usage } from './report.ts';
import type { Imagined } from './turn.ts';
import { depthOf, isOpeningWarm, LANES, prefixKey, type Lane } from './warmth.ts';

/** What one request cost, and would have cost in each imagined lane. Made from hashes and sizes alone. */
export interface Estimate extends ImaginedLists {
  costs: Record<Lane, number>;
  depths: Depth[];
  /** What a cache marker at the end of the opening, and one at the end of the history, were worth to it. */
  gainOpeningMark: number;
  gainHistoryMark: number;
}

/** A request as one lane would send it, in tokens. */
interface Shape {
  key: number;
  tokens: number;
  tools: number;
  opening: number;
  /** How much of the conversation that lane has sent before. */
  depth: number;
  openingWarm: boolean;
}

/** How much of a prompt is read, and up to where it is cached afterwards. */
interface Split {
  read: number;
  cacheable: number;
}

/** Fewer written tokens than this say nothing of the rate at which the provider bills a write. */
const TELLING_TOKENS = 256;

function splitOf(shape: Shape, coverage: Coverage, floorTokens: number): Split {
  const overFloor = (tokens: number): number => (tokens >= floorTokens ? Math.min(tokens, shape.tokens) : 0);
  const head = overFloor(coverage.opening ? shape.opening : coverage.tools ? shape.tools : 0);
  const deep = coverage.history ? overFloor(shape.depth) : 0;
  return {
    read: deep || (shape.openingWarm || shape.depth > 0 ? head : 0),
    cacheable: coverage.history ? overFloor(shape.tokens) : head,
  };
}

function costOf(tokens: number, { read, cacheable }: Split, rates: Rates, writeRate: number): number {
  const written = Math.max(0, cacheable - read);
  return read * rates.read + written * writeRate + (tokens - read - written) * rates.input;
}

function markGains(sent: Shape, kept: Shape, coverage: Coverage, { rates, warmth }: Situation): [number, number] {
  const cost = (shape: Shape, opening: boolean, history: boolean): number =>
    costOf(shape.tokens, splitOf(shape, { tools: opening, opening, history }, warmth.floorTokens), rates, rates.write);
  return [
    cost(sent, false, coverage.history) - cost(sent, true, coverage.history),
    cost(sent, true, false) - Math.min(cost(sent, true, true), cost(kept, true, true)),
  ];
}

export function estimate(
  situation: Situation,
  plan: Plan,
  owned: ToolList,
  usage: Usage,
  tokensPerByte: number,
): Estimate {
  const { declared, previous, warmth, rates, instructionBytes } = situation;
  const imagined = imagine(situation, owned);
  const own = { set: declared.set, bytes: declared.size };
  const lists: Record<Lane, Imagined> = {
    sent: { set: plan.list.weight, bytes: plan.size, head: plan.list.size },
    direct: { set: declared.weight, bytes: declared.size },
    own,
    kept: imagined.kept ?? own,
    pin: imagined.pin ?? own,
  };
  const shapes = LANES.map((lane): Shape => {
    const { set, bytes, head = bytes } = lists[lane];
    const key = prefixKey(lane, situation.context(lane === 'direct' || lane === 'own' ? {} : plan.restored), set);
    return {
      key,
      tokens: Math.max(0, Math.round(usage.input + (bytes - plan.size) * tokensPerByte)),
      tools: head * tokensPerByte,
      opening: (head + instructionBytes) * tokensPerByte,
      depth: depthOf(warmth, key),
      openingWarm: isOpeningWarm(warmth, key),
    };
  });

  const app = appCoverage(situation);
  const auto = app === FULL_COVERAGE ? app : withMarks(app, chooseMarks(situation));
  const sent = shapes[0]!;
  const sentDepth = previous?.turn.dependable === false && situation.capabilities.breakpoints ? 0 : sent.depth;
  const foreseen = splitOf({ ...sent, depth: sentDepth }, withMarks(app, plan.marks), warmth.floorTokens);

  // Where the provider read less or more than the ledger foresaw, it would have done so in every warm lane.
  const read = usage.cached ?? foreseen.read;
  const reliability = foreseen.read > 0 ? Math.min(1, read / foreseen.read) : 1;
  const surplus = foreseen.read > 0 ? Math.max(0, read - foreseen.read) : 0;
  const paid = inputCost(usage, rates);
  const written = foreseen.cacheable - read;
  const paidForWrites = paid - costOf(usage.input, { read, cacheable: foreseen.cacheable }, rates, 0);
  const writeRate = written >= TELLING_TOKENS ? Math.max(rates.input, paidForWrites / written) : rates.write;

  const costs = { sent: paid } as Record<Lane, number>;
  for (let index = 1; index < LANES.length; index++) {
    const lane = LANES[index]!;
    const { tokens } = shapes[index]!;
    const split = splitOf(shapes[index]!, lane === 'direct' ? app : auto, warmth.floorTokens);
    const same = tokens === sent.tokens && split.read === foreseen.read && split.cacheable === foreseen.cacheable;
    if (split.read > 0) split.read = Math.min(tokens, split.read * reliability + surplus);
    // Without a count of cached tokens, nothing shows that one list does better than another.
    costs[lane] =
      same || usage.cached === undefined
        ? paid + (tokens - sent.tokens) * rates.input
        : costOf(tokens, split, rates, writeRate);
  }
  const [gainOpeningMark, gainHistoryMark] =
    auto === FULL_COVERAGE || usage.cached === undefined
      ? [0, 0]
      : markGains(sent, shapes[LANES.indexOf('kept')]!, auto, situation);
  const depths = shapes.map(({ key, tokens }): Depth => [key, tokens, warmth.now, warmth.turn]);
  return { costs, depths, gainOpeningMark, gainHistoryMark, ...imagined };
}
