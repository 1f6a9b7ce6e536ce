import type { IncomingHttpHeaders } from 'node:http';
import type { Logger } from 'pino';
import type { Api, Prompt, Reply, Rewrite, RewriteKind } from '../apis/api.ts';
import type { Tied } from '../grants/tie.ts';
import { addUsage } from '../apis/usage.ts';
import { Unreadable } from '../json/scan.ts';
import { splice } from '../json/splice.ts';
import { isPlannedOpeningWarm } from '../ledger/outcome.ts';
import type { Report, Usage } from '../ledger/report.ts';
import { requestedModel, resolveModel, type Model } from '../models/model.ts';
import { inputCost } from '../models/prices.ts';
import { filedList } from '../pin-files/pin-file.ts';
import { isCommitted } from '../pins/in-band.ts';
import { ownPlan, type Plan, type Way } from '../pins/plan.ts';
import { plan } from '../pins/planner.ts';
import { NO_TOOLS } from '../pins/tools.ts';
import { account, type Findings } from './account.ts';
import { assess, type Assessment } from './assess.ts';
import type { Caller } from './caller.ts';
import { BACKGROUND_DEADLINE_MS, within } from './deadline.ts';
import { keys } from './keys.ts';
import { recall, type Recalled } from './recall.ts';
import { record, recordHandles, recordPending, stopLending } from './record.ts';
import type { State } from './state.ts';

/** Together these keep a request from waiting more than 50 ms for the store. */
export const RECALL_DEADLINE_MS = 30;
export const RECORD_DEADLINE_MS = 15;
const STORE_WAIT_MS = 50;

const EVERY_KIND: ReadonlySet<RewriteKind> = new Set(['mask', 'in-band', 'order', 'breakpoint', 'usage']);

export interface Engine {
  state: State;
  log: Logger;
}

/** The part of a report that does not depend on how the request travelled. */
export type Summary = Findings &
  Pick<
    Report,
    'model' | 'agent' | 'mode' | 'holdout' | 'plan' | 'reason' | 'usage' | 'lentTools' | 'blockedCalls' | 'fallback'
  >;

/** The model as it serves a request whose markers ask for the longer lifetime. */
function withLifetime(model: Model, ttlMs: number | undefined): Model {
  if (ttlMs === undefined) return model;
  const { name, capabilities, tariff } = model;
  return {
    name,
    capabilities: { ...capabilities, ttlMs },
    tariff: tariff && ((tokens) => ({ ...tariff(tokens), write: tariff(tokens).writeLong })),
  };
}

function billedFor(reply: Reply | undefined): Usage | undefined {
  return reply?.passes?.billed ?? reply?.usage;
}

/** What is safe to log of an error: its message might quote a prompt or a URL. */
export function describeFault(error: unknown): { fault: string; where: string | undefined } {
  const { code, name, stack } = error as NodeJS.ErrnoException;
  return { fault: code ?? name, where: /^ {4}at (.+:\d+:\d+\)?)$/m.exec(stack ?? '')?.[1] };
}

/**
 * One model request, from its bytes to its accounts, with no I/O but the store's. HTTP, WebSocket and replay all drive
 * this: `prepare`, send `pieces`, feed `reply`, `answered`, `summarise`. No method rejects: traffic fails open.
 */
export class Exchange {
  plan: Plan = ownPlan(NO_TOOLS, 'unreadable');
  /** The body to send, if it is not the app's own. */
  pieces: Buffer[] | undefined;
  /** Headers to set on it. */
  headers: Rewrite['headers'];
  kinds: Rewrite['kinds'] = [];
  reply: Reply;
  readonly #engine: Engine;
  readonly #caller: Caller;
  readonly #api: Api;
  #model: Model | undefined;
  #recalled: Recalled | undefined;
  #assessment: Assessment | undefined;
  #recorded: Promise<unknown> | undefined;
  #fallback: string | undefined;
  /** What was refused, to be suspended once the app's own request proves to be fine. */
  #refused: RewriteKind | undefined;
  #mayHaveCaused: Rewrite['mayHaveCaused'];
  #withheld: Reply | undefined;
  /** The request whose settings this response inherits, if it had none of its own. */
  #origin: Exchange | undefined;
  #way: Way = 'mask';
  #openingWarm = false;
  #pending = false;
  #storeIsSlow = false;
  #tied: Tied | undefined;

  constructor(engine: Engine, caller: Caller, api: Api) {
    this.#engine = engine;
    this.#caller = caller;
    this.#api = api;
    this.reply = api.plainReply();
  }

  /** Whether the app's own request may be sent after this one was answered. */
  get mayRepeat(): boolean {
    return this.plan.lent.length > 0 && this.plan.name !== 'untouched' && this.#recalled?.prompt.hasEffects === false;
  }

  /** Read, recall, plan and rewrite. */
  async prepare(body: Buffer, path: string, headers: IncomingHttpHeaders = {}): Promise<void> {
    const { state } = this.#engine;
    const caller = this.#caller;
    let failure = 'internal-error';
    let prompt: Prompt | undefined;
    let startedAt = performance.now();
    try {
      const api = this.#api.rehearses ?? this.#api;
      prompt = api.read(body, path, headers);
      const now = state.now();
      const requested = requestedModel(caller.upstream, path, prompt.model);
      const model = (this.#model = withLifetime(resolveModel(caller.upstream, requested, now), prompt.longTtlMs));
      const filed = filedList(caller.pinFiles ?? [], api, prompt.tools);
      failure = 'store-down';
      startedAt = performance.now();
      const recalled = await within(
        RECALL_DEADLINE_MS,
        recall(state, { caller, api: api.name, prompt, model, now, filed }),
      );
      failure = 'internal-error';
      this.#use(recalled, plan(recalled.situation), recalled.suspended);
      if (this.plan.name === 'in-band') this.#way = 'in-band';
      if (this.#api.rehearses) return;
      if (this.plan.changes.length > (recalled.situation.previous?.changes.length ?? 0)) await this.#announce(recalled);
    } catch (error) {
      this.skip(error instanceof Unreadable ? error.reason : failure);
      if (!(error instanceof Unreadable) && failure !== 'store-down') this.#fault(error);
      if (prompt && failure === 'store-down') this.#dropCarried(prompt);
    }
    if (caller.run) await this.#tie(caller.run, prompt, startedAt);
  }

  /** In place of `prepare`, for a request that is not to be read. */
  async passUnread(reason: string): Promise<void> {
    this.skip(reason);
    if (this.#caller.run) await this.#tie(this.#caller.run, undefined, performance.now());
  }

  /** Sends the app's request as it is, without looking at it. */
  skip(reason: string): void {
    this.plan = ownPlan(NO_TOOLS, reason);
    this.pieces = this.headers = this.#recalled = undefined;
    this.kinds = [];
    this.reply = this.#api.plainReply();
    this.#fallback = reason;
  }

  /** Whether an error reply may be due to the rewrite. If so, the app's own request is now the one to send. */
  refusedRewrite(status: number, text: string): boolean {
    const named = this.kinds.find(({ word }) => word !== undefined && text.includes(word));
    const blamed = named ?? (status === 400 || status === 422 ? this.kinds[0] : undefined);
    if (!blamed || this.#mayHaveCaused?.(text) === false) return false;
    this.#refused = blamed.kind;
    this.#fallBack('refused');
    return true;
  }

  /** After a call to a lent tool was withheld: makes the app's own request the one to send. */
  repeatAsOwn(): void {
    this.#withheld = this.reply;
    this.#fallBack('mask-ignored');
  }

  /** A response that the provider begins by itself, with this one's tools and mask. Its prompt is not known. */
  successor(): Exchange {
    const next = new Exchange(this.#engine, this.#caller, this.#api);
    next.#origin = this.#origin ?? this;
    next.#model = this.#model;
    next.plan = { ...this.plan, reason: 'steered' };
    const recalled = next.#origin.#recalled;
    if (recalled)
      next.reply = recalled.prompt.rewrite(this.plan, recalled.model.capabilities, recalled.suspended).reply;
    return next;
  }

  /** The provider accepted the request and `reply` has seen all it will. Await this before the app gets the end of it. */
  answered(): Promise<unknown> {
    return (this.#recorded ??= this.#origin ? this.#recordSuccessor(this.#origin) : this.#record());
  }

  async summarise(accepted: boolean): Promise<Summary> {
    const { plan, reply } = this;
    const recalled = this.#recalled;
    const billed = addUsage(billedFor(this.#withheld), billedFor(reply));
    const tariff = this.#model?.tariff;
    const paid = billed && tariff && inputCost(billed, tariff(billed.input));
    let findings: Findings = {
      outcome: 'unknown',
      warm: false,
      rollout: false,
      expectedTokens: 0,
      miss: undefined,
      bill: paid === undefined ? undefined : { paid, direct: paid, auto: paid, withTenant: paid },
    };
    try {
      if (recalled && !this.#api.rehearses) this.#tidy(recalled, accepted);
      if (recalled && this.#assessment && reply.usage && billed) {
        findings = await account(this.#engine.state, recalled, plan, this.#assessment, reply.usage, billed);
        await this.#weigh(recalled, findings);
      }
    } catch (error) {
      this.#fault(error);
    }
    if (!accepted || reply.failed || reply.blockedCalls > 0) {
      findings = { ...findings, outcome: 'error', warm: false, rollout: false, expectedTokens: 0, miss: undefined };
    }
    return {
      model: this.#model?.name ?? '',
      agent: recalled?.entry.key.slice(1, 9),
      mode: recalled?.situation.mode ?? this.#caller.policy.mode,
      holdout: recalled?.situation.holdout ?? false,
      plan: plan.name,
      reason: plan.reason,
      usage: billed,
      lentTools: plan.lent.length,
      blockedCalls: (this.#withheld?.blockedCalls ?? 0) + reply.blockedCalls,
      fallback: this.#fallback,
      ...findings,
    };
  }

  #use(recalled: Recalled, chosen: Plan, suspended: ReadonlySet<RewriteKind>): void {
    const { prompt, model } = recalled;
    const { edits, headers, kinds, reply, mayHaveCaused } = prompt.rewrite(chosen, model.capabilities, suspended);
    this.#mayHaveCaused = mayHaveCaused;
    this.pieces = edits.length > 0 || headers ? splice(prompt.bytes, edits) : undefined;
    this.headers = headers;
    this.kinds = kinds;
    this.#openingWarm = isPlannedOpeningWarm(recalled.situation, chosen);
    this.reply = reply;
    this.plan = chosen;
    this.#recalled = recalled;
  }

  #fallBack(reason: string): void {
    const recalled = this.#recalled!;
    this.#fallback = reason;
    this.#use(recalled, ownPlan(recalled.prompt.tools, reason), EVERY_KIND);
  }

  /** Tells the run what is offered before the request goes out, since a stream shows its calls before it ends. */
  async #tie(run: string, prompt: Prompt | undefined, startedAt: number): Promise<void> {
    if (this.#api.rehearses) return;
    const recalled = this.#recalled;
    const memory = recalled && { previous: recalled.situation.previous, instructions: recalled.instructions };
    const tie = this.#engine.state.grants?.tie;
    try {
      this.#tied = tie?.observe(run, prompt, memory);
    } catch (error) {
      this.#fault(error);
      this.#tied = tie?.observe(run, undefined, undefined);
    }
    const left = (): number => Math.max(0, startedAt + STORE_WAIT_MS - performance.now());
    if (this.#tied) await within(left(), this.#tied.written).catch(() => undefined);
    if (left() < RECORD_DEADLINE_MS) this.#storeIsSlow = true;
  }

  /** The changes that toolpin left in a compaction would make the app's own request an error. */
  #dropCarried(prompt: Prompt): void {
    if (!prompt.compaction?.carried || prompt.compaction.doubt || !this.#model) return;
    const { edits } = prompt.rewrite(ownPlan(prompt.tools, this.plan.reason), this.#model.capabilities, EVERY_KIND);
    this.pieces = splice(prompt.bytes, edits);
  }

  /** A change that could not be put back on the next turn is not begun. */
  async #announce(recalled: Recalled): Promise<void> {
    const { plan } = this;
    const pending = recordPending(
      this.#engine.state,
      recalled,
      plan,
      assess(recalled, { plan, openingWarm: false }, undefined),
    );
    this.#pending = true;
    try {
      await within(RECORD_DEADLINE_MS, pending);
    } catch {
      this.#storeIsSlow = true;
      if (!isCommitted(recalled.situation)) this.#fallBack('store-down');
    }
  }

  async #record(): Promise<void> {
    const recalled = this.#recalled;
    if (!recalled || this.#api.rehearses) return;
    const { state } = this.#engine;
    const { plan, reply } = this;
    const { scope } = this.#caller;
    const { situation, model } = recalled;
    const ignored = this.#withheld !== undefined || reply.blockedCalls > 0;
    const writes: Promise<unknown>[] = [];
    try {
      if (ignored)
        writes.push(stopLending(state, recalled), state.suspensions.strike(scope, model.name, this.#way, 'ignored'));
      if (this.#refused) writes.push(state.suspensions.suspend(scope, model.name, this.#refused));
      if (reply.usage && model.capabilities.omitsZeroCached) reply.usage.cached ??= 0;
      // A reply with nothing in it, such as a page of HTML, does not show that the provider took the tools.
      if (reply.usage || reply.marks().length > 0 || (reply.handles.length > 0 && !reply.failed)) {
        const gaveUp = plan.reason === 'not-paying' && situation.previous?.turn.lent;
        const stopped = ignored ? 'mask-ignored' : gaveUp ? plan.reason : undefined;
        const assessment = assess(
          recalled,
          { plan, openingWarm: this.#openingWarm, stopped, passes: reply.passes },
          reply.usage,
        );
        if (this.#withheld?.usage) assessment.lesson.debt += inputCost(this.#withheld.usage, situation.rates);
        assessment.turn.conversation = this.#tied?.conversation;
        this.#assessment = assessment;
        writes.push(record(state, recalled, plan, reply, assessment));
      }
    } catch (error) {
      this.#fault(error);
    }
    // A store that fails costs the next turn its cache, and this one nothing.
    const written = Promise.all(writes).catch(() => undefined);
    if (!this.#storeIsSlow) await within(RECORD_DEADLINE_MS, written).catch(() => undefined);
  }

  /** The conversation goes on from a successor as it would from the turn that was steered. */
  async #recordSuccessor(origin: Exchange): Promise<void> {
    const [recalled, turn] = [origin.#recalled, origin.#assessment?.turn];
    if (!recalled || !turn) return;
    const { store } = this.#engine.state;
    const { handles, blockedCalls } = this.reply;
    const writes =
      blockedCalls === 0
        ? recordHandles(store, recalled, origin.plan, turn, handles)
        : recordHandles(store, recalled, origin.plan, { ...turn, stopped: 'mask-ignored' }, [
            ...origin.reply.handles,
            ...handles,
          ]);
    await within(RECORD_DEADLINE_MS, Promise.all(writes)).catch(() => undefined);
  }

  /** Removes what stood only for the time of this request. */
  #tidy({ link, situation }: Recalled, accepted: boolean): void {
    const forget = (key: string): void =>
      void this.#engine.state.store.delete(this.#caller.scope, key).catch(() => undefined);
    const refused = !accepted && this.#recorded === undefined;
    // Of a reply that was cut, the app may keep less than was relayed, and then only this record finds the change.
    const whole = accepted && !this.reply.failed && this.reply.marks().length > 0;
    if (this.#pending && (refused || this.#fallback !== undefined || whole)) forget(keys.pending(link));
    // Thinking that is bound to toolpin's changes makes the app's own request fail, so the next try is planned again.
    if (situation.isRetry && refused) forget(keys.retry(link));
  }

  /** A rewrite that keeps missing with no cause on the app's side is not worth its lent tokens. */
  async #weigh({ model }: Recalled, { outcome, miss }: Findings): Promise<void> {
    const { suspensions } = this.#engine.state;
    const kind = this.kinds[0]?.kind;
    if (kind !== this.#way || this.reply.blockedCalls > 0) return;
    if (outcome === 'hit') suspensions.worked(this.#caller.scope, model.name, kind);
    else if (outcome === 'collapse' && miss?.cause === 'provider') {
      const strike = suspensions.strike(this.#caller.scope, model.name, kind, 'missing');
      await within(BACKGROUND_DEADLINE_MS, strike).catch(() => undefined);
    }
  }

  #fault(error: unknown): void {
    this.#engine.log.error(describeFault(error), 'toolpin hit a bug of its own; the request was not affected');
  }
}
