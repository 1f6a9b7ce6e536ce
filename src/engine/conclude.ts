import type { Reply, RewriteKind } from '../apis/api.ts';
import { inputCost } from '../models/prices.ts';
import type { Plan, Way } from '../pins/plan.ts';
import type { Findings } from './account.ts';
import { assess, type Assessment } from './assess.ts';
import { BACKGROUND_DEADLINE_MS, within } from './deadline.ts';
import { keys } from './keys.ts';
import type { Recalled } from './recall.ts';
import { record, stopLending } from './record.ts';
import type { State } from './state.ts';

/** What happened to a request on its way out, and came back. */
export interface Journey {
  /** What went out last, and its reply. */
  plan: Plan;
  reply: Reply;
  /** Whether the ledger held that opening as warm at the time. */
  openingWarm: boolean;
  /** How the first attempt said the app's list. */
  way: Way;
  /** What was refused, to be suspended now that the app's own request has proved to be fine. */
  refused: RewriteKind | undefined;
  /** The reply to a first attempt, which called a lent tool. */
  withheld: Reply | undefined;
  /** The conversation's id in the run that it was sent under. */
  conversation: string | undefined;
}

/** Judges a request that the provider accepted, and starts all the writes that follow from it. */
export function conclude(
  state: State,
  recalled: Recalled,
  journey: Journey,
): { assessment: Assessment | undefined; written: Promise<unknown> } {
  const { plan, reply, openingWarm, withheld, refused } = journey;
  const { situation, model, caller } = recalled;
  const ignored = withheld !== undefined || reply.blockedCalls > 0;
  if (reply.usage && model.capabilities.omitsZeroCached) reply.usage.cached ??= 0;

  let assessment: Assessment | undefined;
  // A reply with nothing in it, such as a page of HTML, does not show that the provider took the tools.
  if (reply.usage || reply.marks().length > 0 || (reply.handles.length > 0 && !reply.failed)) {
    const gaveUp = plan.reason === 'not-paying' && situation.previous?.turn.lent;
    const stopped = ignored ? 'mask-ignored' : gaveUp ? plan.reason : undefined;
    assessment = assess(recalled, { plan, openingWarm, stopped, passes: reply.passes }, reply.usage);
    if (withheld?.usage) assessment.lesson.debt += inputCost(withheld.usage, situation.rates);
    assessment.turn.conversation = journey.conversation;
  }
  const written = Promise.all([
    assessment && record(state, recalled, plan, reply, assessment),
    ignored && stopLending(state, recalled),
    ignored && state.suspensions.strike(caller.scope, model.name, journey.way, 'ignored'),
    refused && state.suspensions.suspend(caller.scope, model.name, refused),
  ]);
  return { assessment, written };
}

/** A rewrite that keeps missing with no cause on the app's side is not worth its lent tokens. */
export async function weigh(
  { suspensions }: State,
  { caller, model }: Recalled,
  way: Way,
  { outcome, miss }: Findings,
): Promise<void> {
  if (outcome === 'hit') suspensions.worked(caller.scope, model.name, way);
  else if (outcome === 'collapse' && miss?.cause === 'provider') {
    await within(BACKGROUND_DEADLINE_MS, suspensions.strike(caller.scope, model.name, way, 'missing')).catch(
      () => undefined,
    );
  }
}

/** Removes a record that stood only for the time of one request. Nothing waits for this. */
export function forget({ store }: State, { caller, link }: Recalled, kind: 'pending' | 'retry'): void {
  store.delete(caller.scope, keys[kind](link)).catch(() => undefined);
}
