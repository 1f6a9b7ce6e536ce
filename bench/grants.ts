// Decisions a second and their latency on each store: a real `toolpin serve`, asked over HTTP on loopback.
import { loadavg } from 'node:os';
import { Pool } from 'undici';
import { formatTable } from '../src/cli/table.ts';
import { startSimulator } from '../src/simulator/index.ts';
import { clientsOf, GRANT, TOKENS } from '../test/grants/setup.ts';
import { spawnToolpin, tempFolder } from '../test/support/process.ts';
import { startRedis } from '../test/support/redis.ts';
import { withOwner } from './owner.ts';

const MEASURED_MS = 1500;
const CALLERS = 16;
const GRANTS_PER_RUN = 6;
const headers = { authorization: `Bearer ${TOKENS.TOOLPIN_EXECUTOR_TOKEN}` };

/** One caller for each token. */
async function measure(pool: Pool, tokens: string[]): Promise<{ perSecond: number; times: number[] }> {
  const times: number[] = [];
  const start = performance.now();
  async function call(run_token: string): Promise<void> {
    const body = JSON.stringify({ run_token, tool: GRANT.tool, resource: 'tree/src/a.ts' });
    for (let sent = start; sent - start < MEASURED_MS; sent = performance.now()) {
      const reply = await pool.request({ method: 'POST', path: '/api/authorize', headers, body });
      const text = await reply.body.text();
      if (reply.statusCode !== 200) throw new Error(text);
      times.push(performance.now() - sent);
    }
  }
  await Promise.all(tokens.map(call));
  return { perSecond: (1000 * times.length) / (performance.now() - start), times: times.sort((a, b) => a - b) };
}

const rows: string[][] = [];
await withOwner(async (owner) => {
  const sim = await startSimulator();
  owner.teardown(() => sim.close());
  const stores = {
    memory: 'memory',
    Folder: tempFolder(owner),
    Redis: (await startRedis(owner)).url,
    'Redis, appendfsync always': (await startRedis(owner, { folder: tempFolder(owner) })).url,
  };
  for (const [name, store] of Object.entries(stores)) {
    const toolpin = await spawnToolpin(owner, `${sim.url}/v1`, { ...TOKENS, TOOLPIN_STORE: store });
    const { issuer, runWith } = clientsOf(toolpin.adminUrl);
    const pool = new Pool(toolpin.adminUrl);
    for (const uses of [undefined, 1e9]) {
      const tokens: string[] = [];
      while (tokens.length < CALLERS) {
        const { run, token } = await runWith({ uses });
        for (let n = 1; n < GRANTS_PER_RUN; n++) await issuer.grant(run.id, { ...GRANT, tool: `other_${n}` });
        tokens.push(token);
      }
      await measure(pool, tokens);
      const { times } = await measure(pool, tokens.slice(0, 1));
      const { perSecond } = await measure(pool, tokens);
      const latencies = [0.5, 0.99].map((rank) => times[Math.floor(rank * times.length)]!.toFixed(2));
      rows.push([name, uses ? 'counted' : 'no limit', ...latencies, perSecond.toFixed(0)]);
    }
    await pool.close();
    await toolpin.kill();
  }
});

const figures = ['Median, ms', '99th, ms', 'Decisions a second'].map((title) => ({ title, align: 'right' as const }));
console.log(formatTable([{ title: 'Store' }, { title: 'Uses' }, ...figures], rows));
console.log(`\nLatency with 1 caller, and the rate with ${CALLERS}. Load average: ${loadavg()[0]!.toFixed(1)}.`);
