import { request } from 'undici';
import type { Env } from '../../src/config/load.ts';
import { spawnToolpin } from '../../test/support/process.ts';
import type { Owner } from '../owner.ts';

export type Replica = Awaited<ReturnType<typeof spawnToolpin>> & {
  holdings: (depth?: 'deep') => Promise<Holdings>;
  errors: () => string[];
};

export interface Holdings {
  /** Those that survive a collection of garbage. Only a `deep` look counts them. */
  requests: number;
  buffered: number;
  descriptors: number;
  heap: number;
  cpuMs: number;
  peakRss: number;
}

const PROBE = new URL('probe.mjs', import.meta.url).href;

/** A log line at the level of errors, other than an alert. */
export const isFault = (line: string): boolean => /^\{"level":[56]0/.test(line) && !line.includes('"alert":');

/** A real toolpin process that can be asked what it holds. */
export async function startReplica(owner: Owner, upstream: string, env: Env = {}, nodeOptions = ''): Promise<Replica> {
  const NODE_OPTIONS = `--no-warnings --import=${PROBE} ${nodeOptions}`;
  const toolpin = await spawnToolpin(owner, `${upstream}/v1`, { ...env, NODE_OPTIONS });
  const { probePort } = JSON.parse(toolpin.lines.find((line) => line.includes('probePort'))!);
  return {
    ...toolpin,
    /** On a connection that does not stay open, to be counted among the descriptors. */
    metrics: async () => (await request(`${toolpin.adminUrl}/metrics`, { reset: true })).body.text(),
    holdings: async (depth) => (await (await fetch(`http://127.0.0.1:${probePort}/${depth ?? ''}`)).json()) as Holdings,
    errors: () => toolpin.lines.filter(isFault),
  };
}
