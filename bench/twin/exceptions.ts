// Everything that the checks find and that does not fail a run. A run prints how often it met each.
import { type Finding, hasState, isKept, isRewritten, lineOf, remembers, served } from './checks/check.ts';
import { addedTokens, capOf, excessOf, writeOf } from './checks/costs.ts';
import { hasNotes } from './checks/instructions.ts';
import { FROM_ANOTHER_CONVERSATION } from './checks/leaks.ts';
import { shortfall } from './checks/reasoning.ts';
import { isToolLabel, labelsIn } from './material.ts';
import { type Step, succeeded } from './play.ts';
import type { Scenario } from './scenario.ts';
import { wireOf } from './wires.ts';

/** toolpin knows a definition's bytes and not its tokens, so it may stop this early. */
const MOST_TOKENS_PER_BYTE = 0.5;
/** About what saying a change in the history takes. */
const CHANGE_BYTES = 200;

export interface Exception {
  name: string;
  /** A `limit` is one of the design. A `fault` waits for later work, which deletes its entry. */
  kind: 'limit' | 'fault';
  covers: (finding: Finding, steps: Step[], scenario: Scenario) => boolean;
}

const wasRefused = ({ direct }: Step): boolean => direct.some(({ trouble }) => trouble === 'bound thinking');

/** Going direct, this conversation was refused for its thinking, and went on only by dropping it. */
function isRefusedDirectToo({ what, step }: Finding, steps: Step[], scenario: Scenario): boolean {
  return what === 'bound thinking' && lineOf(step, steps, scenario).some(wasRefused);
}

/** Whether toolpin lost track of a conversation at any of these steps. */
const wasLost = (line: Step[], scenario: Scenario): boolean =>
  line.some((each, at) => !remembers(each, line[at - 1] ?? each, scenario));

const definitionsOf = ({ direct }: Step, { wire }: Scenario): string[] => [
  ...wireOf(wire).format.offer(JSON.parse(direct[0]!.body)).seen.values(),
];

const addsInBand = ({ proxied }: Step): boolean =>
  served(proxied).some(({ raw }) => /"additional_tools"|"configuration_update","tools"/.test(raw.toString()));

const supersedes = ({ proxied }: Step): boolean =>
  served(proxied).some(({ raw }) => raw.includes('Latest text, to be read in that place only'));

const goesOnById = ({ direct }: Step): boolean =>
  served(direct).some(({ raw }) => raw.includes('"previous_response_id"'));

/** Whether toolpin put something in the history at a step where it had not just seen the conversation go on by id. */
const cameBeforeChain = (adds: (step: Step) => boolean, line: Step[], scenario: Scenario): boolean =>
  line.some((step, at) => {
    const before = line[at - 1];
    const knew = before && goesOnById(before) && before.model === step.model && remembers(step, before, scenario);
    return adds(step) && !goesOnById(step) && !knew;
  });

const wasSentAgain = ({ proxied }: Step): boolean => proxied.some(({ received }) => received.length > 1);

const dropsThinking = ({ proxied }: Step): boolean => served(proxied).some(({ raw }) => raw.includes('"drop_block"'));

const isStillLent = (step: Step): boolean => addedTokens({ ...step, proxied: step.proxied.slice(-1) }) > 0;

/** Whether toolpin stopped lending at `step`, where going on may have passed the cap, or after losing a whole write. */
function hadToStop(step: Step, before: Step, steps: Step[], scenario: Scenario): boolean {
  if (isStillLent(step)) return false;
  const size = Math.max(...served(before.proxied).map(({ usage }) => usage!.input));
  const isNearlyFull = size > 0.9 * (scenario.setup.contextWindow ?? Infinity);
  // With no tool lent, the reasoning that a layout keeps can still fill the window.
  if (addedTokens(before) <= 0) return isNearlyFull && isRewritten(before) && wasSentAgain(step);
  if (isNearlyFull) return true;
  const now = definitionsOf(step, scenario);
  const dropped = definitionsOf(before, scenario)
    .filter((definition) => !now.includes(definition))
    .join('').length;
  if (addedTokens(before) + (dropped + CHANGE_BYTES) * MOST_TOKENS_PER_BYTE > capOf(scenario)) return true;
  const accounts = [lineOf(step, steps, scenario), steps.filter(({ key, at }) => key === step.key && at < step.at)];
  // The step's own first try may be what spent the budget.
  const tried = Math.max(
    0,
    excessOf({ ...step, direct: step.direct.slice(0, -1), proxied: step.proxied.slice(0, -1) }),
  );
  return accounts.some((past) => past.reduce((sum, each) => sum + excessOf(each), tried) > writeOf(before));
}

export const EXCEPTIONS: Exception[] = [
  {
    name: 'thinking that direct refused earlier is refused once toolpin is out of the path',
    kind: 'limit',
    covers: (finding, steps, scenario) =>
      isRefusedDirectToo(finding, steps, scenario) && finding.step.conditions.path === 'around toolpin',
  },
  {
    name: "a summary that Claude made under toolpin's changes is refused once toolpin is out of the path",
    kind: 'limit',
    covers: ({ what, step }, steps, scenario) =>
      what.includes('.tool_changes: Extra inputs') &&
      step.conditions.path === 'around toolpin' &&
      lineOf(step, steps, scenario).some((each) => each.turn.compact === 'only' && isRewritten(each)),
  },
  {
    name: 'thinking that direct refused earlier is refused where the app asks for the error',
    kind: 'limit',
    covers: (finding, steps, scenario) =>
      isRefusedDirectToo(finding, steps, scenario) && scenario.habits.wantsBindingError === true,
  },
  {
    name: 'thinking that direct refused earlier is refused in observe mode, with no record of the conversation',
    kind: 'limit',
    covers: (finding, steps, scenario) =>
      isRefusedDirectToo(finding, steps, scenario) &&
      [...lineOf(finding.step, steps, scenario), finding.step].some(
        ({ conditions }) => conditions.mode === 'observe',
      ) &&
      (wasLost([...lineOf(finding.step, steps, scenario), finding.step], scenario) ||
        lineOf(finding.step, steps, scenario).some(({ proxied }) => !succeeded(proxied))),
  },
  {
    name: 'reasoning is dropped where toolpin stops lending, at its cap, the window or its loss budget',
    kind: 'limit',
    covers: ({ check, step }, steps, scenario) => {
      if (check !== 'reasoning' || isStillLent(step)) return false;
      const line = [...lineOf(step, steps, scenario), step].filter(({ proxied }) => served(proxied).length > 0);
      return line.some((each, at) => at > 0 && hadToStop(each, line[at - 1]!, steps, scenario));
    },
  },
  {
    name: 'reasoning made on a lent list is not regained when the app returns to its tools of that turn',
    kind: 'limit',
    covers: ({ check, step }, steps, scenario) => {
      // An app that makes its own changes in the history binds its reasoning to the list alone.
      const tools = (each: Step): string =>
        scenario.habits.ownChanges && !scenario.habits.leading?.includes('tools')
          ? JSON.stringify(JSON.parse(each.direct[0]!.body).tools)
          : definitionsOf(each, scenario).join();
      const line = lineOf(step, steps, scenario).filter(({ proxied }) => served(proxied).length > 0);
      const left = line.findLastIndex((each) => tools(each) !== tools(step));
      const wasLent = (each: Step): boolean => tools(each) === tools(step) && isRewritten(each);
      return check === 'reasoning' && line.slice(0, Math.max(0, left)).some(wasLent);
    },
  },
  {
    name: 'a prompt that passes a window which toolpin does not know costs an unstored chain its parent',
    kind: 'limit',
    covers: ({ what, step }, _steps, { setup, habits }) =>
      what === 'lost chain' &&
      habits.link === 'unstored' &&
      setup.contextWindow !== undefined &&
      isRewritten(step) &&
      served(step.proxied).at(-1)?.usage !== undefined,
  },
  {
    name: 'a prompt that passes a window which toolpin does not know fails once, if its stream has begun',
    kind: 'limit',
    covers: ({ what, step }, _steps, { setup, wire }) =>
      what === 'too long' &&
      wire === 'responses' &&
      setup.contextWindow !== undefined &&
      step.turn.stream === true &&
      isRewritten(step),
  },
  {
    name: 'reasoning that is lost direct is kept, which fills the window sooner',
    kind: 'limit',
    covers: ({ what, step }, steps, scenario) =>
      what === 'too long' &&
      [...lineOf(step, steps, scenario), step].some((each) => wasRefused(each) || shortfall(each) < 0),
  },
  {
    name: 'thinking that direct refused earlier is dropped where another user had the same scripted replies',
    kind: 'limit',
    covers: ({ check, step }, steps, scenario) =>
      check === 'reasoning' && lineOf(step, steps, scenario).some((each) => each.scripted && wasRefused(each)),
  },
  {
    name: 'thinking that direct refused on one model takes later thinking with it on another, which can read more of it',
    kind: 'limit',
    covers: ({ check, step }, steps, scenario) => {
      const line = lineOf(step, steps, scenario);
      const at = line.findLastIndex(wasRefused);
      const wasOnThisModel = line.slice(0, Math.max(0, at)).some(({ model }) => model === step.model);
      return check === 'reasoning' && wasOnThisModel && line[at]!.model !== step.model && dropsThinking(line[at]!);
    },
  },
  {
    name: 'a tool or a note that toolpin added over HTTP stays if the conversation only then starts to go on by id',
    kind: 'limit',
    covers: ({ check, what, step }, steps, scenario) => {
      const { wire, habits } = scenario;
      if (wire === 'websocket' || !goesOnById(step)) return false;
      const line = lineOf(step, steps, scenario);
      if (check === 'instructions') return cameBeforeChain(supersedes, line, scenario);
      return (
        (check === 'prompt' || /^(?:the model can call a tool that|too long|Tool '…' cannot be named)/.test(what)) &&
        !habits.ownChanges &&
        !habits.leading?.includes('tools') &&
        cameBeforeChain(addsInBand, line, scenario)
      );
    },
  },
  {
    name: 'a provider that refuses a rewrite costs an unstored chain its parent',
    kind: 'limit',
    covers: ({ what, step }, _steps, { habits }) =>
      what === 'lost chain' && habits.link === 'unstored' && isRewritten(step) && step.conditions.rewrites === 'refuse',
  },
  {
    name: 'notes of stable instructions stay in a history that the provider holds, which then fills its window sooner',
    kind: 'limit',
    covers: ({ what, step }, steps, scenario) =>
      what === 'too long' && scenario.habits.link !== undefined && lineOf(step, steps, scenario).some(hasNotes),
  },
  {
    name: 'reasoning under notes of stable instructions is dropped when the app turns on a compaction that would drop them',
    kind: 'limit',
    covers: ({ check, step }, steps, scenario) =>
      check === 'reasoning' &&
      step.turn.compact === 'and answer' &&
      !hasNotes(step) &&
      lineOf(step, steps, scenario).some(hasNotes),
  },
  {
    name: 'a user whose scripted opening toolpin has no record of is taken for another who said the same',
    kind: 'limit',
    covers: ({ what, step }, steps, scenario) =>
      what === FROM_ANOTHER_CONVERSATION &&
      lineOf(step, steps, scenario).some((each) => each.scripted && !(hasState(each) && isKept(step, each, scenario))),
  },
  {
    name: "on Vertex AI, a copy of a history under another caller's token is taken for a rotation, and is lent that history's tools",
    kind: 'fault',
    covers: ({ check, detail, step }, steps, scenario) => {
      const [label = ''] = labelsIn(detail);
      const copied = lineOf(step, steps, scenario).filter(({ key }) => key !== step.key);
      return (
        check === 'leak' &&
        wireOf(scenario.wire).format.wire.provider === 'vertex' &&
        isToolLabel(label) &&
        copied.some(({ proxied }) => proxied.some(({ body }) => body.includes(label))) &&
        copied.some(({ proxied }) => proxied.some(({ answer }) => answer?.calls.length || answer?.reasoning.length))
      );
    },
  },
];
