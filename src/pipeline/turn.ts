// Puts together the record that a conversation's next request will find.
import { randomBytes } from 'node:crypto';
import { isMiss } from '../diagnosis/outcome.ts';
import { trendAfter } from '../diagnosis/rollout.ts';
import { isSteady, type PlanInput } from '../domain/lookup.ts';
import { mechanismOf, type Layout, type Plan, type RepairKind } from '../domain/plan.ts';
import type { Prompt } from '../domain/prompt.ts';
import { holds } from '../domain/tool.ts';
import type { StoredLayout, StoredView, Turn, TurnLimits, TurnTools } from '../domain/turn.ts';
import { departs, isBoundToLayout, ownPrefixesAfter, staysBound } from '../planner/binding.ts';
import { historyBytes } from '../state/outlines.ts';
import { sealUnderId } from '../state/sealed.ts';
import type { Assessment } from './assess.ts';
import type { Lookup } from './lookup.ts';

/** What went wrong with the attempts before the one that was answered. */
export interface FailedAttempts {
  /** How many replies called a lent tool. */
  readonly withheld: number;
  readonly refused: RepairKind | undefined;
  /** What the withheld replies cost, in token units. */
  readonly cost: number;
}

/** The parts of a turn that other records hold too. */
interface TurnParts {
  readonly layout: StoredLayout;
  readonly owned: string;
  readonly items: Turn['history']['items'];
  readonly instructions: Turn['instructions'];
  readonly reply: Turn['reply'];
  readonly runConversation: string | undefined;
}

let spareIds = Buffer.alloc(0);

function newConversationId(): string {
  if (spareIds.length === 0) spareIds = randomBytes(4096);
  const id = spareIds.toString('hex', 0, 8);
  spareIds = spareIds.subarray(8);
  return id;
}

/**
 * The layout that the conversation's reasoning is bound to. It is remembered through turns on a model that binds none.
 */
function boundAfter(input: PlanInput, plan: Plan, layout: StoredLayout): TurnTools['bound'] {
  if (input.model.capabilities.binding !== 'none') return departs(input, plan) || staysBound(input, plan) || undefined;
  const { bound, layout: before } = input.previous?.turn.tools ?? {};
  if (bound !== true) return bound;
  const goesOn = layout.list === before?.list && (layout.changes !== undefined || before.changes === undefined);
  return goesOn || before;
}

function toolsAfter({ input, matches }: Lookup, prompt: Prompt, plan: Plan, { layout, owned }: TurnParts): TurnTools {
  const before = input.previous?.turn.tools;
  const isHeld = prompt.parent !== undefined && (!before || before.held);
  if (isHeld && before && prompt.tools.tools.length === 0) return before;
  return {
    layout,
    declaredSet: prompt.tools.setHash,
    churn: before ? before.churn + Number(!isSteady(input)) : 0,
    owned,
    provenAt: matches?.lending?.replyAt,
    bound: boundAfter(input, plan, layout),
    ownPrefixes: ownPrefixesAfter(input),
    relisted: before?.relisted ?? ((before && before.layout.list !== layout.list) || undefined),
    carried: (plan.carries && mechanismOf(plan) === 'in-band') || undefined,
    held: isHeld || prompt.definesTools?.() || undefined,
  };
}

function limitsAfter(
  input: PlanInput,
  plan: Plan,
  { estimate }: Assessment,
  failures: FailedAttempts,
  parts: TurnParts,
): TurnLimits {
  const { permissions, previous } = input;
  const before = previous?.turn.limits;
  const departed =
    before?.departed ??
    (mechanismOf(plan) !== undefined || (input.model.capabilities.binding !== 'none' && departs(input, plan)));
  const isIgnored = failures.withheld + permissions.withheld > 0 && !(isBoundToLayout(input) && departs(input, plan));
  const gaveUp = plan.reason === 'not-paying' && departed ? plan.reason : undefined;
  const invested =
    before?.loss !== undefined ||
    mechanismOf(plan) !== undefined ||
    plan.repairs.includes('breakpoint') ||
    plan.instructions !== undefined ||
    plan.longTtl;
  const { bound, shadow } = parts.instructions?.standing ?? {};
  return {
    mode: permissions.mode,
    holdout: permissions.holdout || undefined,
    departed: departed || undefined,
    boundHead: before?.boundHead ?? (shadow ? undefined : bound),
    stopped: isIgnored ? 'mask-ignored' : (before?.stopped ?? gaveUp),
    refused: failures.refused ? [...(before?.refused ?? []), failures.refused] : before?.refused,
    dropsReasoningBefore: plan.dropsReasoningBefore ?? before?.dropsReasoningBefore,
    loss: invested ? Math.round((before?.loss ?? 0) + estimate.update.loss + failures.cost) : undefined,
  };
}

function storedShadow(layout: Omit<Layout, 'changes'> | undefined): StoredLayout | undefined {
  return layout && { list: layout.list.id, tokens: Math.round(layout.tokens) };
}

export function turnOf(
  lookup: Lookup,
  prompt: Prompt,
  plan: Plan,
  assessment: Assessment,
  failures: FailedAttempts,
  parts: TurnParts,
): Turn {
  const { input, repeats } = lookup;
  const { sent, lenient, shadows, estimate } = assessment;
  const before = input.previous?.turn;
  return {
    conversation:
      lookup.conversation ?? (before ?? (input.midway ? repeats : undefined))?.conversation ?? newConversationId(),
    number: before ? before.number + 1 : 0,
    agent: lookup.agent.key,
    runConversation: parts.runConversation,
    sent,
    history: {
      length: prompt.history.length,
      items: parts.items,
      restated: lookup.restated,
      bytes: historyBytes(prompt),
      media: prompt.parent === undefined ? assessment.media : undefined,
    },
    reply: parts.reply,
    tools: toolsAfter(lookup, prompt, plan, parts),
    instructions: parts.instructions,
    limits: limitsAfter(input, plan, assessment, failures, parts),
    trend: trendAfter(before, input.agent.stats.start, sent, isMiss(lenient)),
    cache: estimate.entries,
    shadows: { kept: storedShadow(shadows.layouts.kept), pin: storedShadow(shadows.layouts.pin) },
  };
}

/** How to show the app the response that the provider stores for this plan, if not as it is. */
export function viewOf(
  prompt: Prompt,
  plan: Plan,
  scope: string,
  id: string,
  request?: StoredView['request'],
): StoredView | undefined {
  const { tools, choice, restated, isStored } = prompt;
  const { repairs, list, lent, instructions } = plan;
  const isOwnList = list.id === tools.id && lent.length === 0;
  const isReworded = isStored && instructions?.texts.some(({ span }) => span === restated);
  if (isOwnList && !isReworded) return undefined;
  return {
    instructions: isReworded ? sealUnderId(id, scope, instructions!.patches) : undefined,
    offered: isOwnList
      ? undefined
      : tools.tools.map((tool) =>
          holds(list, tool) ? list.tools.indexOf(list.byName.get(tool.name)!) : (tool.text ?? -1),
        ),
    lent: lent.map(({ name }) => name),
    request: lent.length > 0 ? request : undefined,
    maskedMode:
      repairs[0] === 'mask' && (choice.kind === 'auto' || choice.kind === 'required')
        ? (choice.wireName ?? choice.kind)
        : undefined,
  };
}
