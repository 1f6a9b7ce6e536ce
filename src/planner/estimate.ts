// What an answered request would have cost under each shadow policy, and what its agent learns from that.
import { addEntries, type CachePolicy, type Shape } from '../cache/model.ts';
import type { CostUpdate } from '../domain/agent.ts';
import { onlyObserves, type PlanInput } from '../domain/lookup.ts';
import { mechanismOf, type Plan } from '../domain/plan.ts';
import type { Coverage } from '../domain/prompt.ts';
import type { Bill } from '../domain/report.ts';
import type { CacheEntry, SentPrompt } from '../domain/turn.ts';
import type { Usage } from '../domain/usage.ts';
import { TOLERATED_LOSS } from './budget.ts';
import { type Calibration, calibrate } from './calibrate.ts';
import { forbidden } from './lending.ts';
import { FULL_COVERAGE, priceShape } from './pricing.ts';
import { appCoverage, autoCoverage } from './repairs/breakpoints.ts';
import { gainByHead, gainUnder, savedBy, warmingGains, wouldBeSavedBy } from './savings.ts';
import type { Shadows } from './shadows.ts';

/** A request that read less than this share of its forecast has missed. */
const MISSED_SHARE = 0.5;

/** In token units. */
export interface Estimate {
  readonly bill: Bill;
  readonly update: CostUpdate;
  /** What each lifetime and number of pings would have saved. */
  readonly warmingGains: readonly number[] | undefined;
  readonly entries: CacheEntry[];
}

type ListCosts = Record<'own' | 'kept' | 'pin', number>;

/** What a breakpoint after the static prefix, and one after the history, were worth to this request. */
function breakpointGains(
  input: PlanInput,
  plan: Plan,
  { shapes }: Shadows,
  coverage: Coverage,
  { paid, error }: Calibration,
  usage: Usage,
): [number, number] {
  const cost = (shape: Shape, staticPrefix: boolean, history: boolean): number =>
    priceShape(input, { ...shape, tokens: shape.tokens + error }, { tools: staticPrefix, staticPrefix, history });
  const { sent } = shapes;
  // The shadow policies go on where toolpin may not lend, and a breakpoint must not count on their reads then.
  const kept = forbidden(input, 'in-band') ? sent : shapes.kept;
  // A gateway may add breakpoints by itself, and then the request has cost less than the model of the cache says.
  const isUnmarked =
    !input.prompt.coverage.tools && !input.prompt.coverage.history && !plan.repairs.includes('breakpoint');
  const isMarkedOnTheWay = isUnmarked && (usage.cached ?? 0) + usage.written > 0;
  const without = (price: number): number => (isMarkedOnTheWay ? Math.min(price, paid) : price);
  return [
    without(cost(sent, false, coverage.history)) - cost(sent, true, coverage.history),
    without(cost(sent, true, false)) - Math.min(cost(sent, true, true), cost(kept, true, true)),
  ];
}

/** The cost in `auto` mode, and in `auto` mode with a tenant named. `warmed` is what the repairs that are on add to that. */
function autoCosts(
  { agent, permissions }: PlanInput,
  costs: ListCosts,
  paid: number,
  warmed: number,
): Pick<Bill, 'auto' | 'withTenant'> {
  const { kept, pin } = agent.stats.gains;
  const alone = kept > 0 ? costs.kept : costs.own;
  const sharing = pin > Math.max(0, kept) ? costs.pin : undefined;
  const isAuto = permissions.mode === 'auto' && !permissions.holdout;
  const auto = isAuto ? paid : ((permissions.sharing ? sharing : undefined) ?? alone) - warmed;
  return { auto, withTenant: permissions.sharing || sharing === undefined ? auto : sharing - warmed };
}

function entriesAfter(
  { previous, size, now }: PlanInput,
  { shapes }: Shadows,
  { error, historyTrust }: Calibration,
): CacheEntry[] {
  const turn = previous ? previous.turn.number + 1 : 0;
  const fresh = Object.values(shapes).map(({ key, tokens, staticTokens }): CacheEntry => [
    key,
    Math.round(tokens + error - staticTokens),
    now,
    turn,
  ]);
  // The history before an edit is readable only if an entry ended there. The share that was really read shows that.
  const reach = size.unedited === Infinity ? Infinity : Math.round(size.unedited * historyTrust);
  return addEntries(fresh, previous?.turn.cache ?? [], reach);
}

/**
 * Tells whether masks or in-band changes break the cache. A miss with one adds what a working cache would have saved
 * the app. A hit with one, or a miss without one, shows that they are not the cause.
 */
function unexplainedLoss(
  plan: Plan,
  direct: Shape,
  app: Coverage,
  { cost, paid, foreseen, reliability, plain }: Calibration,
  hasCachedCount: boolean,
): CostUpdate['unexplained'] {
  const rewritten = mechanismOf(plan) !== undefined;
  const missed = reliability < MISSED_SHARE;
  if (hasCachedCount && foreseen.read > 0 && rewritten !== missed) return 'clear';
  return rewritten && missed ? cost(direct, app, plain) - cost(direct, app, plain, true) : -TOLERATED_LOSS * paid;
}

/** Whether nothing was read of a forecast. A static prefix that may only lack a breakpoint says nothing of the cache. */
function missedAll(
  { model, prompt, agent }: PlanInput,
  plan: Plan,
  sent: Shape,
  { foreseen, reliability }: Calibration,
): boolean | undefined {
  if (foreseen.read === 0) return undefined;
  if (reliability > 0) return false;
  const isMarked = prompt.coverage.staticPrefix || plan.breakpoints.staticPrefix || agent.stats.facts.readsUnmarked;
  return isMarked || !model.capabilities.breakpoints || sent.historyTokens > 0 ? true : undefined;
}

export function estimateCosts(
  input: PlanInput,
  plan: Plan,
  shadows: Shadows,
  sent: SentPrompt,
  usage: Usage,
): Estimate {
  const { permissions, model } = input;
  const { shapes } = shadows;
  const calibration = calibrate(input, plan, shapes.sent, usage);
  const { cost, paid, plain, real } = calibration;
  const app = appCoverage(input);
  const auto = autoCoverage(input, app);
  const costUnder = (policy: keyof ListCosts & CachePolicy): number => cost(shapes[policy], auto, real);
  const costs = { own: costUnder('own'), kept: costUnder('kept'), pin: costUnder('pin') };
  const direct = cost(shapes.direct, app, plain);

  const known = usage.cached !== undefined;
  const gains = known ? warmingGains(input, shapes.sent, auto, sent, calibration) : undefined;
  const saved = savedBy(input, plan, shadows, calibration, direct);
  const warmed = onlyObserves(permissions)
    ? gainUnder(input, gains, { longTtl: permissions.longTtl, pings: permissions.keepWarm })
    : 0;
  const { auto: autoCost, withTenant } = autoCosts(input, costs, paid, warmed);

  // While the provider reads nothing, as in an outage, no list is better than another, so nothing is learned.
  const gainOver = (policy: keyof ListCosts): number => (calibration.readsNothing ? 0 : costs.own - costs[policy]);
  const [staticBreakpoint, historyBreakpoint] =
    app === FULL_COVERAGE || !known ? [0, 0] : breakpointGains(input, plan, shadows, auto, calibration, usage);
  const instructions = plan.instructions
    ? (saved.stabilize_instructions ?? 0)
    : shapes.instructions && gainByHead(input, shapes.sent, shapes.instructions, auto, calibration);
  return {
    bill: {
      paid,
      direct,
      auto: autoCost,
      withTenant,
      saved,
      wouldSave: wouldBeSavedBy(input, shadows, auto, calibration, gains),
    },
    update: {
      gains: {
        kept: gainOver('kept'),
        pin: gainOver('pin'),
        staticBreakpoint,
        historyBreakpoint,
        instructions: instructions ?? 0,
      },
      // Pings have their own cap, so what they save does not count against other losses.
      loss: known ? paid + (saved.keep_warm ?? 0) - direct * (1 + TOLERATED_LOSS) : 0,
      unexplained: unexplainedLoss(plan, shapes.direct, app, calibration, known),
      missed: known ? missedAll(input, plan, shapes.sent, calibration) : undefined,
      write: usage.input * model.rates.write,
    },
    warmingGains: gains,
    entries: entriesAfter(input, shadows, calibration),
  };
}
