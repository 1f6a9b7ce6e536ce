import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Clock, HOUR, MINUTE, SECOND } from '../base/clock.ts';
import { printable } from '../base/text.ts';
import type { Report } from '../domain/report.ts';
import type { Store } from '../store/store.ts';
import { BACKGROUND_MS, within } from '../store/time-budget.ts';
import { TO_FIRE } from './detector.ts';
import { tenantOf } from './journal/entries.ts';
import { MAX_FIRING, type Purge, recentAlerts, recentPurges } from './journal/recent.ts';
import { changePath, isLater, listAlert, purgePaths } from './path-records.ts';
import {
  type Alert,
  judge,
  looksHealthy,
  newFault,
  pathKey,
  type PathName,
  type PathState,
  purgedAlert,
  withWindow,
} from './path-state.ts';
import {
  addToWindow,
  avoidableMiss,
  count,
  isCollapse,
  isWarm,
  lastWarm,
  type Sample,
  sampleOf,
  snapshot,
  type Window,
} from './window.ts';

const TICK_MS = 2 * SECOND;
const MAX_PATHS = 10_000;
/** Limits on writes in a tick: prompt ones for one path and for all, and those that can wait. */
const PROMPT_PER_PATH = 24;
const PROMPT_IN_ALL = 500;
const ROUTINE_IN_ALL = 200;
/** How old the figures of a listed alert may be, unless its cause has changed. */
const RELIST_MS = 15 * SECOND;
const HEALTH_REFRESH_MS = 12 * HOUR;
/** How far another replica's clock may be behind this one's. */
const CLOCK_SKEW_MS = MINUTE;

interface Path {
  key: string;
  window: Window;
  /** As last read from the store, or as this replica alone sees it while the store is down. */
  state: PathState;
  /** The store may not know of `state.alert`. */
  unsaved: boolean;
  sharedAt: number;
  listed: Alert | undefined;
  sharedMiss: boolean;
  sharedHealth: boolean;
  prompt: { tick: number; writes: number };
  queue: Promise<void>;
}

function isFiring({ state }: Path): boolean {
  return state.alert?.status === 'firing';
}

function isStale(listed: Alert | undefined, { status, cause, place, updatedAt = '' }: Alert): boolean {
  if (listed?.status !== status || listed.cause !== cause || listed.place !== place) return true;
  return Date.parse(updatedAt) - Date.parse(listed.updatedAt ?? listed.at) >= RELIST_MS;
}

/**
 * Watches the last requests of each agent, and of each tenant, on each model. A replica shares its window through the store when it has
 * news, and judges all replicas' windows in the same swap, so that only one of them sends each alert.
 */
export class Alerts {
  readonly #store: Store;
  readonly #now: Clock;
  readonly #send: (alert: Alert) => void;
  readonly #replica = randomBytes(6).toString('base64url');
  readonly #paths = new LRUCache<string, Path>({ max: MAX_PATHS });
  /** Kept apart, so that a flood of new names cannot push out an alert that has yet to resolve. */
  readonly #firing = new LRUCache<string, Path>({ max: MAX_PATHS });
  readonly #due = new Set<Path>();
  readonly #sharing = new Set<Promise<void>>();
  readonly #timer: NodeJS.Timeout;
  readonly #startedAt: number;
  /** The ids of the listed purges that this replica has carried out. */
  #purged = new Set<string>();
  #ticking: Promise<void> | undefined;
  #ticks = 0;
  #promptWrites = 0;

  constructor(store: Store, now: Clock, send: (alert: Alert) => void) {
    this.#store = store;
    this.#now = now;
    this.#send = send;
    this.#startedAt = now();
    this.#timer = setInterval(() => void this.tick(), TICK_MS).unref();
  }

  observe(report: Report): void {
    const sample = sampleOf(report);
    if (!sample) return;
    const { upstream, tenant, agent } = report;
    const model = printable(report.model);
    // A path that has never been warm has nothing to watch.
    const find = (name: PathName): Path | undefined =>
      isWarm(sample) ? this.#pathOf(name) : this.#known(pathKey(name));
    const [all, own] = [
      find({ upstream, tenant, model }),
      agent === undefined ? undefined : find({ upstream, tenant, model, agent }),
    ];
    // An agent with an alert of its own must not raise a second one for its tenant.
    if (all && (isFiring(all) || !own || !isFiring(own))) this.#add(all, sample, report);
    if (own) this.#add(own, sample, report);
  }

  /** Learns of other replicas' alerts, shares what could wait, and looks at firing paths that have gone quiet. */
  tick(): Promise<void> {
    return (this.#ticking ??= this.#tick().finally(() => (this.#ticking = undefined)));
  }

  /** Resolves once all that is being shared has been judged. */
  async settled(): Promise<void> {
    while (this.#sharing.size > 0) await Promise.all(this.#sharing);
  }

  /** Deletes a tenant's alerts and what they are judged on. Other replicas follow at their next tick. */
  async purge(tenant: string): Promise<void> {
    const purge = { id: randomBytes(6).toString('base64url'), tenant, at: this.#now() };
    await this.#ticking;
    for (const alert of await this.#forget(tenant)) this.#send(purgedAlert(alert, purge.at));
    await recentPurges.change(this.#store, purge.at, (purges) => [purge, ...purges]);
    this.#purged.add(purge.id);
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#ticking;
    await within(this.#followPurges()).catch(() => {});
    for (const path of new Set([...this.#firing.values(), ...this.#takeDue()])) {
      path.window.left = true;
      this.#share(path);
    }
    await within(this.settled(), 3 * BACKGROUND_MS).catch(() => {});
  }

  #add(path: Path, sample: Sample, report: Report): void {
    const { window, state } = path;
    const firing = isFiring(path);
    const miss = avoidableMiss(report);
    const before = window.samples.findLast(isWarm) ?? sample;
    addToWindow(window, sample, miss, firing ? Date.parse(state.alert!.since) : Infinity);
    // Waste is found at a miss, or once it has gone on for long enough after one.
    const mayBeWaste = miss !== undefined || window.samples.at(-1 - TO_FIRE.spread)?.cause !== undefined;
    const isNew = mayBeWaste && !firing && newFault({ ...state, windows: [window] }, sample.at) !== undefined;
    if (!isWarm(sample) && !isNew) return;
    state.wasHealthy ||= looksHealthy(window.samples);

    // One stray miss can wait. Two collapses in a row, or two hits during one, may be what another replica needs.
    const collapsing = firing && state.alert!.name === 'cache_collapse';
    const turning = isCollapse(sample) !== collapsing && isCollapse(before) === isCollapse(sample);
    const urgent = turning || isNew;
    if (urgent && this.#mayWriteNow(path)) return this.#share(path);
    const healthIsNews = !path.sharedHealth || sample.at - path.sharedAt > HEALTH_REFRESH_MS;
    const news = firing || isNew || miss || path.sharedMiss || (healthIsNews && state.wasHealthy);
    if (news && this.#due.size < (firing || urgent ? 2 : 1) * MAX_PATHS) this.#due.add(path);
  }

  async #tick(): Promise<void> {
    await this.settled();
    this.#ticks++;
    this.#promptWrites = 0;
    const now = this.#now();
    const [listed, purges] = await within(
      Promise.all([recentAlerts.read(this.#store, now), this.#followPurges()]),
    ).catch(() => [[], []]);
    for (const alert of listed) {
      const isPurged = purges.some(({ tenant, at }) => tenant === tenantOf(alert) && Date.parse(alert.since) <= at);
      if (alert.status !== 'firing' || isPurged) continue;
      const path = this.#pathOf(alert);
      if (!isFiring(path)) this.#due.add(path);
      if (isLater(alert, path.state.alert)) path.state.alert = alert;
    }
    for (const path of this.#firing.values()) if (path.unsaved || now - path.sharedAt >= MINUTE) this.#due.add(path);
    for (const path of this.#takeDue()) this.#share(path);
    await this.settled();
  }

  /** Carries out other replicas' purges, in the store too: this one may have written a path back since. */
  async #followPurges(): Promise<Purge[]> {
    const purges = await recentPurges.read(this.#store, this.#now());
    for (const { id, tenant, at } of purges) {
      if (this.#purged.has(id) || at < this.#startedAt - CLOCK_SKEW_MS) continue;
      await this.#forget(tenant);
      this.#purged.add(id);
    }
    this.#purged = new Set(purges.map(({ id }) => id));
    return purges;
  }

  /** Returns the tenant's alerts that were firing. */
  async #forget(tenant: string): Promise<Alert[]> {
    await this.settled();
    for (const path of [...this.#paths.values(), ...this.#firing.values(), ...this.#due]) {
      if (tenantOf(path.state) !== tenant) continue;
      this.#paths.delete(path.key);
      this.#firing.delete(path.key);
      this.#due.delete(path);
    }
    return purgePaths(this.#store, tenant, this.#now());
  }

  /** Paths in trouble go first. */
  #takeDue(): Path[] {
    const trouble = (path: Path): boolean => isFiring(path) || count(lastWarm(path.window.samples), 'collapse') > 2;
    const due = [...this.#due];
    return [
      ...due.filter((path) => trouble(path)).slice(0, MAX_FIRING),
      ...due.filter((path) => !trouble(path)).slice(0, ROUTINE_IN_ALL),
    ];
  }

  #mayWriteNow(path: Path): boolean {
    if (path.prompt.tick !== this.#ticks) path.prompt = { tick: this.#ticks, writes: 0 };
    return path.prompt.writes++ < PROMPT_PER_PATH && this.#promptWrites++ < PROMPT_IN_ALL;
  }

  #share(path: Path): void {
    const window = snapshot(path.window);
    this.#due.delete(path);
    path.sharedAt = this.#now();
    path.sharedMiss = window.samples.findLast(isWarm)?.cause !== undefined;
    path.sharedHealth = path.state.wasHealthy;
    const at = path.sharedAt;
    const shared = (path.queue = path.queue.then(() => this.#judge(path, window, at)).catch(() => {}));
    this.#sharing.add(shared);
    void shared.then(() => this.#sharing.delete(shared));
  }

  async #judge(path: Path, window: Window, now: number): Promise<void> {
    const wider =
      path.state.agent === undefined ? undefined : this.#known(pathKey({ ...path.state, agent: undefined }));
    await wider?.queue;
    const known = path.state;
    const step = (stored: PathState = known): { state: PathState; due: Alert | undefined } => {
      const alert = known.alert && isLater(known.alert, stored.alert) ? known.alert : stored.alert;
      const state = withWindow({ ...stored, alert, wasHealthy: stored.wasHealthy || known.wasHealthy }, window);
      // Another replica's clock, or its turn at the store, may be ahead.
      return judge(state, Math.max(now, alert ? Date.parse(alert.updatedAt ?? alert.at) : now), wider?.state.alert);
    };

    let result = step();
    let saved = true;
    try {
      await within(changePath(this.#store, path.key, (stored) => (result = step(stored)).state));
    } catch {
      // Better an alert from each replica than from none.
      saved = false;
    }
    const { state, due } = result;
    const mustList = due !== undefined || path.unsaved || (state.alert && isStale(path.listed, state.alert));
    path.state = { ...state, wasHealthy: state.wasHealthy || known.wasHealthy };
    if (due) this.#send(due);
    if (saved && state.alert && (mustList || state.alert.status === 'resolved')) {
      path.listed = state.alert;
      const listing = within(listAlert(this.#store, state.alert, now));
      await listing.catch(() => (saved = false));
    }
    path.unsaved = !saved && state.alert !== undefined;
    path.sharedHealth &&= saved;
    if (isFiring(path) || path.unsaved) this.#firing.set(path.key, path);
    else if (this.#firing.delete(path.key)) this.#paths.set(path.key, path);
  }

  #known(key: string): Path | undefined {
    return this.#firing.get(key) ?? this.#paths.get(key);
  }

  #pathOf(name: PathName): Path {
    const found = this.#known(pathKey(name));
    if (found) return found;
    // A copy, since a slice of a string keeps the whole of it alive.
    const own = structuredClone({ upstream: name.upstream, tenant: name.tenant, model: name.model, agent: name.agent });
    const path: Path = {
      key: pathKey(own),
      window: { replica: this.#replica, samples: [], losses: [] },
      state: { ...own, windows: [], wasHealthy: false, alert: undefined },
      unsaved: false,
      sharedAt: -Infinity,
      listed: undefined,
      sharedMiss: false,
      sharedHealth: false,
      prompt: { tick: this.#ticks, writes: 0 },
      queue: Promise.resolve(),
    };
    this.#paths.set(path.key, path);
    return path;
  }
}
