import { setTimeout as sleep } from 'node:timers/promises';
import { startSimulator } from '../../src/simulator/index.ts';
import { until } from '../../test/support/process.ts';
import { metricSum } from '../../test/support/toolpin.ts';
import { withOwner } from '../owner.ts';
import { auditLog, auditTrial, isStream, succeeded, tokensOf, type Tokens } from './audit.ts';
import { startFleet, type Fleet } from './fleet.ts';
import { startLink, type Link } from './link.ts';
import { Load, TENANTS, waywardModel } from './load.ts';
import type { Holdings } from './replica.ts';
import type { Fault, Trial } from './trial.ts';

export interface FaultOptions {
  seed: number;
  callers: number;
  phaseMs: number;
  /** How often the phases are run. Memory is compared from one lap to the next. */
  laps: number;
  /** How many of the three replicas restart. */
  restarts: number;
}

export interface FaultResults {
  phases: Record<string, ReturnType<typeof summarise>>;
  tokens: Tokens[];
  /** Each replica, before the laps and after each. */
  rests: Holdings[][];
  problems: string[];
  faults: Set<Fault>;
  hasSmallDisk: boolean;
}

const PHASES_PER_LAP = 5;
/** The connection to the webhook and the journal's file come and go. */
const SPARE_DESCRIPTORS = 2;

function summarise(trials: readonly Trial[]) {
  const count = (holds: (trial: Trial) => unknown): number => trials.filter(holds).length;
  return {
    requests: trials.length,
    'with a fault': count(({ fault }) => fault !== 'none'),
    rewritten: count(({ sent, body }) => sent.length > 0 && sent[0] !== body),
    streams: count(isStream),
    succeeded: count(succeeded),
    'sent again': count(({ sent }) => sent.length > 1),
  };
}

/** What each replica holds once no request is open and every connection to it has closed. */
async function atRest(fleet: Fleet, link: Link, load: Load): Promise<Holdings[]> {
  load.agent.destroy();
  // A wait that runs out means that toolpin kept a request open upstream after its app had gone.
  await until(() => link.counts.open === 0);
  link.server.closeAllConnections();
  await sleep(200);
  return Promise.all(fleet.replicas.map((replica) => replica.holdings('deep')));
}

export function runFaults({ seed, callers, phaseMs, laps, restarts }: FaultOptions): Promise<FaultResults> {
  return withOwner(async (owner) => {
    const sim = await startSimulator({ model: waywardModel });
    owner.teardown(() => sim.close());
    const trials: Trial[] = [];
    const link = await startLink(owner, sim, trials);
    const load = new Load(trials, seed);
    const fleet = await startFleet(owner, link, load, (PHASES_PER_LAP * laps * phaseMs) / 1000);
    const byPhase = new Map<string, Trial[]>();
    async function phase(name: string, work: () => Promise<unknown>): Promise<void> {
      const from = trials.length;
      await load.during(callers, (conversation) => fleet.originFor(conversation), work);
      byPhase.set(name, [...(byPhase.get(name) ?? []), ...trials.slice(from)]);
    }

    await phase('replicas restart in turn', () => fleet.restartInTurn(restarts));
    await phase('nothing more', () => sleep(phaseMs));
    const rests = [await atRest(fleet, link, load)];
    for (let lap = 0; lap < laps; lap++) {
      await phase('Redis freezes', () => fleet.freezeRedis(phaseMs));
      await phase('Redis restarts', () => fleet.restartRedis(phaseMs));
      if (fleet.hasSmallDisk) await phase('the disk fills', () => fleet.fillDisk(phaseMs));
      await phase('the cache collapses and the webhook hangs', async () => {
        sim.settings.cache = 'off';
        await Promise.all([until(() => link.counts.alerts > 0), sleep(phaseMs)]);
        sim.settings.cache = 'on';
      });
      await phase('the config reloads', () => fleet.reload(phaseMs));
      rests.push(await atRest(fleet, link, load));
    }

    link.collect();
    const { replicas, retired } = fleet;
    const scrapes = [
      ...retired.map(({ scrape }) => scrape),
      ...(await Promise.all(replicas.map((each) => each.metrics()))),
    ].join('\n');
    const tokens = TENANTS.flatMap((tenant) => tokensOf(trials, scrapes, tenant));
    const processes = [...replicas, ...retired.map(({ replica }) => replica)];
    const problems = [...trials.flatMap(auditTrial), ...processes.flatMap(({ lines }) => auditLog(trials, lines))];
    for (const { tenant, kind, counted, simulated, silent, cut } of tokens) {
      const missing = simulated - silent - counted;
      if (missing < 0 || missing > cut)
        problems.push(`${missing} ${kind} tokens of the tenant ${tenant} are not accounted for`);
    }
    for (const tenant of TENANTS) {
      const own = trials.filter((trial) => trial.tenant === tenant);
      const counted = metricSum(scrapes, 'toolpin_requests_total', { tenant }) ?? 0;
      // An upload may be abandoned before toolpin has seen its head.
      const seen = own.filter(({ fault }) => fault !== 'upload abandoned').length;
      if (counted < seen || counted > own.length)
        problems.push(`${counted} of ${tenant}'s ${own.length} requests were counted`);
    }
    for (const { replica } of retired)
      if (replica.child.exitCode !== 0) problems.push(`a replica exited with ${replica.child.exitCode}`);
    for (const replica of processes) {
      problems.push(...replica.errors().filter((line) => !line.includes('toolpin.yaml')));
    }
    for (const [index, { requests, buffered, descriptors }] of rests.at(-1)!.entries()) {
      const more = descriptors - rests[0]![index]!.descriptors;
      if (requests > 0 || buffered > 0 || more > SPARE_DESCRIPTORS) {
        problems.push(
          `at rest, replica ${index} holds ${requests} requests, ${buffered} bytes and ${more} more descriptors`,
        );
      }
    }
    const phases = Object.fromEntries(
      [...byPhase, ['all', trials] as const].map(([name, some]) => [name, summarise(some)]),
    );
    return {
      phases,
      tokens,
      rests,
      problems,
      faults: new Set(trials.map(({ fault }) => fault)),
      hasSmallDisk: fleet.hasSmallDisk,
    };
  });
}
