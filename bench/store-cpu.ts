// CPU per request that each store costs toolpin's process: a read of four keys, and then three writes.
import { randomBytes } from 'node:crypto';
import { DAY } from '../src/clock.ts';
import type { Store } from '../src/store/store.ts';
import { openAt } from '../test/store/setup.ts';
import { tempFolder } from '../test/support/process.ts';
import { startRedis } from '../test/support/redis.ts';
import { withOwner } from './owner.ts';

const REQUESTS = 3000;
const SPACE = 'scope/app/openai/0123456789012345678901';
const TURN = 'x'.repeat(600);

async function microsPerRequest(store: Store, callers: number): Promise<number> {
  const ids = Array.from({ length: REQUESTS }, () => randomBytes(16).toString('base64url'));
  async function call(): Promise<void> {
    let previous = '';
    for (let id = ids.pop(); id !== undefined; previous = id, id = ids.pop()) {
      await store.get(SPACE, ['x', `r${id}`, 'a', `t${previous}`]);
      await Promise.all([
        store.swap(SPACE, `t${id}`, undefined, TURN, DAY),
        store.set(SPACE, `e${id}`, id, DAY),
        store.set(SPACE, `h${id}`, TURN, DAY),
      ]);
    }
  }
  const before = process.cpuUsage();
  await Promise.all(Array.from({ length: callers }, call));
  const { user, system } = process.cpuUsage(before);
  return Math.round((user + system) / REQUESTS);
}

await withOwner(async (owner) => {
  const locations = { memory: 'memory', folder: tempFolder(owner), Redis: (await startRedis(owner)).url };
  const rows: Record<string, object> = {};
  for (const [name, location] of Object.entries(locations)) {
    const { store } = await openAt(owner, location);
    await store.set(SPACE, 'a', 'x'.repeat(4000), DAY);
    const median = async (callers: number): Promise<number> => {
      const rounds: number[] = [];
      while (rounds.length < 3) rounds.push(await microsPerRequest(store, callers));
      return rounds.sort((a, b) => a - b)[1]!;
    };
    await microsPerRequest(store, 16);
    rows[name] = { 'µs, 1 caller': await median(1), 'µs, 16 callers': await median(16) };
  }
  console.table(rows);
});
