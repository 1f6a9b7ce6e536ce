// Runs the planner again under each shadow policy, to learn what that policy would have sent.
import type { Shape } from '../cache/model.ts';
import { isSteady, type PlanInput } from '../domain/lookup.ts';
import { type Layout, ownPlan, type Plan, type Reason } from '../domain/plan.ts';
import { holds, type ToolList } from '../domain/tool.ts';
import type { LendingPolicy } from '../domain/turn.ts';
import { candidates } from './candidates.ts';
import { overLimit } from './lending.ts';
import { shapeOf } from './pricing.ts';
import { summedLayout } from './repairs/in-band.ts';
import { planFor } from './tools.ts';

/** The candidates that each policy takes, whatever their price. */
const TAKES: Record<LendingPolicy, ReadonlySet<Reason>> = {
  kept: new Set(['previous-turn', 'grown']),
  pin: new Set(['previous-turn', 'pin', 'pin-file']),
};
const NOTHING_SUSPENDED = new Set<never>();

type HeadPolicy = 'instructions' | 'cacheKey';

export interface Shadows {
  /** What each lending policy would have sent, if not the app's list. */
  readonly layouts: { readonly [Policy in LendingPolicy]: Omit<Layout, 'changes'> | undefined };
  /** The last two are there where that repair could act. */
  readonly shapes: Readonly<
    Record<'sent' | 'direct' | 'own' | LendingPolicy, Shape> & Partial<Record<HeadPolicy, Shape>>
  >;
}

function shadowPlan(real: PlanInput, policy: LendingPolicy, own: Plan, sent: Plan): Plan {
  const { previous, permissions, agent, model } = real;
  const before = previous?.shadows[policy];
  if (isSteady(real)) return before ? { ...own, list: before.list, tokens: before.tokens } : own;
  if (!previous && (policy === 'kept' || real.midway || !(agent.pin ?? agent.pinFile))) return own;
  // A policy that has the real list, and may lend all of it, masks it as the real plan did.
  const isMaskedAgain = sent.reason === 'previous-turn' && sent.repairs[0] === 'mask';
  if (isMaskedAgain && before?.list === sent.list && before.tokens === sent.tokens && previous?.owned === sent.list)
    return { ...own, list: sent.list, tokens: sent.tokens };

  const head = before ?? (previous?.declared && { list: previous.declared, tokens: previous.declared.tokens });
  const layout = previous && head && summedLayout(real, previous, head);
  const input: PlanInput = {
    ...real,
    permissions: {
      ...permissions,
      mode: permissions.mode === 'always' ? 'always' : 'auto',
      sharing: policy === 'pin',
      suspended: NOTHING_SUSPENDED,
    },
    previous: previous && { ...previous, layout },
    agent: policy === 'pin' ? agent : { ...agent, pinFile: undefined },
  };
  let fallback = own;
  for (const candidate of candidates(input, layout)) {
    const plan = TAKES[policy].has(candidate.reason) && !candidate.doubtful && planFor(input, candidate);
    if (typeof plan !== 'object' || overLimit(input, plan)) continue;
    // On a model with masks, the pin policy prefers the whole pin to an in-band addition to the last list.
    if (policy === 'kept' || !candidate.inBand || !model.capabilities.masks) return plan;
    fallback = plan;
  }
  return fallback;
}

/** The shape with one head repair switched on or off. It may also read real entries, from before the two differed. */
function switched(input: PlanInput, plan: Plan, policy: HeadPolicy): Shape {
  const [own, real] = [shapeOf(input, plan, policy), shapeOf(input, plan, 'sent')];
  const { historyTokens, historyIdleMs } = own.historyTokens > real.historyTokens ? own : real;
  return { ...own, staticIdleMs: Math.min(own.staticIdleMs, real.staticIdleMs), historyTokens, historyIdleMs };
}

/** The app's list, sized as its tools went out. Another spelling changes an estimate, and not the provider's count. */
function sizedAsSent(declared: ToolList, sent: ToolList): ToolList {
  if (sent.id === declared.id) return declared;
  let tokens = 0;
  for (const tool of declared.tools) tokens += (holds(sent, tool) ? sent.byName.get(tool.name)! : tool).tokens;
  return { ...declared, tokens };
}

/** Call it before the plan is sent. Afterwards, a concurrent request's write would wrongly count as readable. */
export function runShadows(input: PlanInput, plan: Plan): Shadows {
  const { stable, sharedKey } = input;
  const { instructions, cacheKey } = plan;
  const own = ownPlan(sizedAsSent(input.prompt.tools, plan.list), 'own-list');
  const [kept, pin] = [shadowPlan(input, 'kept', own, plan), shadowPlan(input, 'pin', own, plan)];
  const withHead = (each: Plan): Plan => (instructions || cacheKey ? { ...each, instructions, cacheKey } : each);
  const shapes: { -readonly [Policy in keyof Shadows['shapes']]: Shadows['shapes'][Policy] } = {
    sent: shapeOf(input, plan, 'sent'),
    direct: shapeOf(input, own, 'direct'),
    own: shapeOf(input, withHead(own), 'own'),
    kept: shapeOf(input, withHead(kept), 'kept'),
    pin: shapeOf(input, withHead(pin), 'pin'),
  };
  if (stable) {
    const other = instructions ? { instructions: undefined, cacheKey: undefined } : { instructions: stable };
    shapes.instructions = switched(input, { ...plan, ...other }, 'instructions');
  }
  if (sharedKey) shapes.cacheKey = switched(input, { ...plan, cacheKey: cacheKey ? undefined : sharedKey }, 'cacheKey');
  return { layouts: { kept: kept === own ? undefined : kept, pin: pin === own ? undefined : pin }, shapes };
}
