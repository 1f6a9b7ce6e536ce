// How long requests wait while Redis is frozen or dead. The proxy is a process of its own, in front of the simulator.
import { setTimeout as sleep } from 'node:timers/promises';
import { startSimulator } from '../src/simulator/index.ts';
import { startLoad } from '../test/store/traffic.ts';
import { spawnToolpin, until } from '../test/support/process.ts';
import { startRedis } from '../test/support/redis.ts';
import { withOwner } from './owner.ts';

const CALLERS = 4;
const PHASE_MS = 2000;

await withOwner(async (owner) => {
  const sim = await startSimulator();
  owner.teardown(() => sim.close());
  const redis = await startRedis(owner);
  const toolpin = await spawnToolpin(owner, `${sim.url}/v1`, { TOOLPIN_STORE: redis.url });
  const { results, stop } = startLoad(toolpin.url, CALLERS);
  const rows: Record<string, object> = {};
  let usualMs: number | undefined;

  async function phase(name: string, begin?: () => unknown, end?: () => unknown): Promise<void> {
    const from = results.length;
    const logged = toolpin.lines.length;
    await begin?.();
    await sleep(PHASE_MS);
    await end?.();
    const ended = performance.now();
    await until(async () => /^toolpin_store_up 1/m.test(await toolpin.metrics()));
    const seen = results.slice(from);
    const times = seen.map(({ ms }) => ms).sort((a, b) => a - b);
    const median = times[times.length >> 1]!;
    const overheads = toolpin.lines.slice(logged).map((line) => Number(/"overheadMs":([\d.]+)/.exec(line)?.[1] ?? 0));
    usualMs ??= median;
    rows[name] = {
      requests: seen.length,
      failed: seen.filter(({ status }) => status !== 200).length,
      'median ms': Math.round(median),
      'longest added ms': Math.round(times.at(-1)! - usualMs),
      'longest before sending ms': Math.round(Math.max(...overheads)),
      'back after ms': end ? Math.round(performance.now() - ended) : 0,
    };
  }

  await sleep(PHASE_MS);
  await phase('healthy');
  await phase('frozen', redis.freeze, redis.thaw);
  await phase('killed', redis.kill, () => startRedis(owner, { port: redis.port }));
  await stop();
  console.table(rows);
  console.log("Added: a request's whole time less the healthy median. The healthy row shows the machine's own noise.");
});
