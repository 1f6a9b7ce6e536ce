import { contestedNames, pinEntries } from '../domain/catalogue.ts';
import type { PlanInput } from '../domain/lookup.ts';
import type { Layout, Reason } from '../domain/plan.ts';
import { covers, grow, holds, keepsPropertyOrder, lentBy, type Tool, type ToolList, toolList } from '../domain/tool.ts';
import { isBoundToLayout, wouldBeRefused } from './binding.ts';
import { doubtfulTokens, mayLend, overCap } from './lending.ts';
import { savingByKeeping } from './owned.ts';
import { previousTtlMs } from './pricing.ts';
import { meansPropertyOrder } from './repairs/order.ts';

/** Each tool that is left out about doubles the number of lists, and with more than this they seldom recur. A guess. */
const MAX_TRIMMED = 8;

/** Tools to send in place of the app's. */
export interface Candidate {
  readonly layout: Layout;
  /** In-band changes must make it the app's list. Any other candidate already covers the app's list. */
  readonly inBand?: boolean;
  readonly reason: Reason;
  /** What sending such lists has been worth to this agent, to set against the price of this one request. */
  readonly worth: number;
  /** It is not expected to pay for itself by the next turn, so the shadow policies skip it. */
  readonly doubtful?: boolean;
}

function headOnly(list: ToolList): Layout {
  return { list, changes: [], tokens: list.tokens };
}

/**
 * A list that lends too much, less as few of its largest lent tools as the cap requires. Requests that lack the same
 * large tools get the same list, so a few cached lists serve them all. `undefined` if the list fits, or too many must go.
 */
function trimmedToCap(input: PlanInput, list: ToolList): ToolList | undefined {
  const lent = lentBy(list, input.prompt.tools);
  let tokens = list.tokens + doubtfulTokens(lent);
  if (overCap(input, list.tools.length, tokens) !== 'over-cap') return undefined;
  const dropped = new Set<Tool>();
  for (const tool of lent.sort((a, b) => b.tokens - a.tokens).slice(0, MAX_TRIMMED)) {
    dropped.add(tool);
    tokens -= tool.tokens + doubtfulTokens([tool]);
    if (!overCap(input, list.tools.length - dropped.size, tokens)) {
      return toolList(list.tools.filter((each) => !dropped.has(each)));
    }
  }
  return undefined;
}

/** Which lists can stand in for the app's as they are, and how to grow one until it can. */
function listRules(input: PlanInput): {
  serves: (list: ToolList) => boolean;
  grown: (base: readonly Tool[]) => ToolList;
} {
  const { prompt, previous, agent, now } = input;
  const declared = prompt.tools;
  const contested = contestedNames(agent.catalogue, now);
  const strict = meansPropertyOrder(input);
  let pinned: Set<number> | undefined;
  // A warm list may hold tools that the app has since retired or edited. Those must not be lent.
  const isCurrent = (tool: Tool): boolean =>
    holds(previous?.layout?.list, tool) ||
    holds(previous?.owned, tool) ||
    holds(agent.pinFile, tool) ||
    (pinned ??= new Set(pinEntries(agent.catalogue, declared, now).map(({ hash }) => hash))).has(tool.hash);
  const lendable = (tool: Tool): boolean => mayLend(input, tool) && !contested.has(tool.name) && isCurrent(tool);
  const serves = (list: ToolList): boolean =>
    covers(list, declared) && lentBy(list, declared).every(lendable) && (!strict || keepsPropertyOrder(list, declared));
  const grown = (base: readonly Tool[]): ToolList => {
    const list = grow(strict ? base.map((tool) => declared.byName.get(tool.name) ?? tool) : base, declared, lendable);
    const isSame = (other: ToolList): boolean => other.setHash === list.setHash && keepsPropertyOrder(other, list);
    return agent.recent.find((other) => isSame(other) && serves(other)) ?? list;
  };
  return { serves, grown };
}

/** The alternatives to the app's list, lazily, in the order in which `always` mode and the shadow policies prefer them. */
export function* candidates(input: PlanInput, layout: Layout | undefined): Generator<Candidate> {
  const { prompt, previous, agent, permissions, model, now } = input;
  const { pinFile, recent } = agent;
  const pin = permissions.sharing ? agent.pin : undefined;
  if (!previous && !pinFile && !pin) return;
  const { serves, grown } = listRules(input);
  const { masks, prefill, inBand } = model.capabilities;
  const { gains, budget } = agent.stats;
  const pinWorth = permissions.sharing || pinFile ? gains.pin : -Infinity;
  // The operator chose the pin file, so it is sent at any price until it has lost more than one write.
  const fileWorth = gains.pin < -budget.write ? gains.pin : Infinity;
  const usesFile = pinFile !== undefined && prompt.tools.tools.some((tool) => holds(pinFile, tool));
  const before = previous?.turn.sent;
  const isWarm =
    before !== undefined &&
    now - before.at < previousTtlMs(input) &&
    (before.instructions === input.instructions || input.head?.instructions !== undefined);

  if (layout) {
    const keepsReasoning = isBoundToLayout(input) || wouldBeRefused(input);
    const worth = keepsReasoning ? Infinity : Math.max(gains.kept, usesFile ? fileWorth : pinWorth);
    const maskable = (masks || prefill) && layout.changes.length === 0 && serves(layout.list);
    // A list with in-band changes cannot be masked again. Where each returning tool is then defined anew, a conversation
    // whose tools keep changing would pay for that on every turn, so its masked list grows instead.
    const isMasked =
      layout.changes.length === 0 && layout.list.tools.length > (previous?.declared?.tools.length ?? Infinity);
    const keepsMask = isMasked && prompt.forgetsRemovedTools && previous!.turn.tools.churn > 1 && !keepsReasoning;
    if (maskable || (inBand !== 'none' && !keepsMask))
      yield { layout, inBand: !maskable, reason: 'previous-turn', worth };
    // The conversation's own warm list has the most of it cached, so no other list can be cheaper.
    if (maskable && isWarm && worth >= 0 && !overCap(input, layout.list.tools.length, layout.tokens)) return;
  }
  // With no mask, another list would cost a miss and still need an in-band change.
  if (previous && !masks && inBand === 'full') return;

  if (usesFile) {
    const others = pin?.filter(({ name }) => !pinFile.byName.has(name)) ?? [];
    yield { layout: headOnly(grown([...pinFile.tools, ...others])), reason: 'pin-file', worth: fileWorth };
  } else if (pin) {
    // A start that has another warm list to read gains from the pin only on later turns.
    const overKeeping = gains.pinLater - Math.max(0, gains.kept);
    const worth = !previous && recent.some(serves) ? Math.min(pinWorth, overKeeping) : pinWorth;
    const whole = grown(pin);
    yield { layout: headOnly(whole), reason: 'pin', worth };
    const trimmed = trimmedToCap(input, whole);
    if (trimmed) yield { layout: headOnly(grown(trimmed.tools)), reason: 'pin', worth };
  }
  if (previous) {
    const list = grown(previous.owned.tools);
    const saving = savingByKeeping(input, list);
    // After two changes of tools on a warm cache, the conversation's own forecast counts beside its agent's gains.
    const evident = previous.turn.tools.churn > 1 && isWarm ? saving : undefined;
    const worth = saving === undefined ? Math.min(0, gains.kept) : Math.max(gains.kept, evident ?? -Infinity);
    yield { layout: headOnly(list), reason: 'grown', worth, doubtful: saving === undefined };
  }
  const worth = Math.min(0, permissions.sharing ? pinWorth : gains.kept);
  for (const list of recent) if (serves(list)) yield { layout: headOnly(list), reason: 'warm-list', worth };
}
