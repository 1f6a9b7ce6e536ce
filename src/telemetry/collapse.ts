import { LRUCache } from 'lru-cache';
import type { Cause, Outcome, Report } from '../ledger/report.ts';
import { printable } from '../text.ts';

export interface Alert {
  name: 'cache_collapse';
  status: 'firing' | 'resolved';
  severity: 'critical' | 'warning';
  upstream: string;
  tenant: string | undefined;
  model: string;
  /** How many of the last `window` warm requests collapsed. */
  collapsed: number;
  window: number;
  /** When the first of the collapses that raised the alert happened, in ISO 8601. */
  since: string;
  at: string;
  /** Of the request that raised the alert. */
  cause: Cause | undefined;
  place: string | undefined;
  requestId: string | undefined;
}

interface Path {
  recent: { outcome: Outcome; at: number }[];
  wasHealthy: boolean;
  alert: Alert | undefined;
}

const WINDOW = 10;
const FIRE_AT = 8;
/** Well under `FIRE_AT`, so that a path on the edge does not flap. */
const RESOLVE_AT = 2;
const MAX_PATHS = 10_000;

const MEASURED: ReadonlySet<Outcome> = new Set(['hit', 'partial', 'collapse']);
const EXCUSED: ReadonlySet<Cause | undefined> = new Set(['expired', 'compacted', 'model_changed']);

function count({ recent }: Path, outcome: Outcome): number {
  return recent.reduce((sum, request) => sum + Number(request.outcome === outcome), 0);
}

function raise(path: Path, report: Report): Alert {
  const onset = path.recent.find((request) => request.outcome === 'collapse') ?? report;
  return {
    name: 'cache_collapse',
    status: 'firing',
    severity: path.wasHealthy ? 'critical' : 'warning',
    upstream: report.upstream,
    tenant: report.tenant,
    model: printable(report.model),
    collapsed: count(path, 'collapse'),
    window: path.recent.length,
    since: new Date(onset.at).toISOString(),
    at: new Date(report.at).toISOString(),
    cause: report.miss?.cause,
    place: report.miss?.place && printable(report.miss.place),
    requestId: report.requestId && printable(report.requestId),
  };
}

/** Watches the last warm requests of each tenant and model. */
export class CollapseDetector {
  readonly #quiet = new LRUCache<string, Path>({ max: MAX_PATHS });
  /** Kept apart, so that a flood of new names cannot push out an alert that has yet to resolve. */
  readonly #firing = new LRUCache<string, Path>({ max: MAX_PATHS });

  /** The alert that this request fires or resolves, if any. */
  observe(report: Report): Alert | undefined {
    if (!report.warm || report.rollout || !MEASURED.has(report.outcome) || EXCUSED.has(report.miss?.cause)) return;
    const key = `${report.upstream}\n${report.tenant ?? ''}\n${printable(report.model)}`;
    const path = this.#firing.get(key) ?? this.#quiet.get(key) ?? this.#open(key);
    if (path.recent.push({ outcome: report.outcome, at: report.at }) > WINDOW) path.recent.shift();
    const collapsed = count(path, 'collapse');
    path.wasHealthy ||= count(path, 'hit') > collapsed;

    const { alert } = path;
    if (!alert && collapsed >= FIRE_AT) {
      path.alert = raise(path, report);
      this.#quiet.delete(key);
      this.#firing.set(key, path);
      return path.alert;
    }
    if (alert && collapsed <= RESOLVE_AT) {
      path.alert = undefined;
      this.#firing.delete(key);
      this.#quiet.set(key, path);
      const at = new Date(report.at).toISOString();
      return { ...alert, status: 'resolved', collapsed, window: path.recent.length, at };
    }
    return undefined;
  }

  #open(key: string): Path {
    const path: Path = { recent: [], wasHealthy: false, alert: undefined };
    // A copy, since a slice of a string keeps the whole of it alive.
    this.#quiet.set(structuredClone(key), path);
    return path;
  }
}
