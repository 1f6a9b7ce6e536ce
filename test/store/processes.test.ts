import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { startSimulator } from '../../src/simulator/index.ts';
import { spawnToolpin, tempFolder, until } from '../support/process.ts';
import { redisProgram, startRedis } from '../support/redis.ts';
import { conversation, LIBRARY, OPENING, startLoad } from './traffic.ts';

const { skip } = redisProgram;
t.setTimeout(120_000);

const sim = await startSimulator();
t.teardown(() => sim.close());
const serve = (t, env) => spawnToolpin(t, `${sim.url}/v1`, { TOOLPIN_MODE: 'always', ...env });

function keptCache(t, result) {
  t.ok(result.plan === 'masked' && result.cachedShare > 0.9, 'masked, and read from the cache', result);
}

t.test('a conversation keeps its cache across kill -9, in the default store', async (t) => {
  const env = { TOOLPIN_STORE: '', XDG_STATE_HOME: tempFolder(t) };
  const turn = conversation();
  const first = await serve(t, env);
  t.match(first.lines.join(), `State: ${join(env.XDG_STATE_HOME, 'toolpin')}`);
  await turn(first.url, OPENING);
  keptCache(t, await turn(first.url, OPENING.slice(3)));
  await first.kill();
  keptCache(t, await turn((await serve(t, env)).url, OPENING.slice(6)));
});

t.test('a newer format stops the start with one line', async (t) => {
  const folder = tempFolder(t);
  writeFileSync(join(folder, 'toolpin-format'), '2\n');
  await t.rejects(serve(t, { TOOLPIN_STORE: folder }), { message: /^toolpin: the store is in format 2 [^\n]+$/ });
});

t.test('three replicas on one Redis', { skip }, async (t) => {
  let redis = await startRedis(t, { password: 'hunter2' });
  // A busy machine can leave Redis unscheduled for longer than the default wait, which bench:outage times.
  const env = { TOOLPIN_STORE: redis.url, TOOLPIN_STORE_WAIT_MS: '5000' };
  const replicas = await Promise.all([1, 2, 3].map(() => serve(t, env)));
  const allUp = () =>
    until(async () =>
      (await Promise.all(replicas.map((r) => r.metrics()))).every((m) => /^toolpin_store_up 1/m.test(m)),
    );
  await allUp();

  async function goRound(t) {
    const turn = conversation();
    await turn(replicas[0].url, OPENING);
    for (let i = 1; i <= 6; i++) keptCache(t, await turn(replicas[i % 3].url, OPENING.slice(i)));
  }
  await t.test('a conversation keeps its cache as its turns go round', goRound);

  await t.test('growing one pin at once ends on the same bytes', async (t) => {
    await Promise.all(replicas.map(({ url }, i) => conversation()(url, [...OPENING, LIBRARY[20 + i]])));
    const sent = new Set<string>();
    for (const { url } of replicas) {
      await conversation()(url, LIBRARY.slice(2, 23));
      const { raw, body } = sim.requests.at(-1) as any;
      t.equal(body.tools.length, 23);
      sent.add(raw.toString().replace(/Go on with [\w-]+/, ''));
    }
    t.equal(sent.size, 1);
  });

  const [{ url, adminUrl, lines, metrics }] = replicas;
  const outages = {
    frozen: [() => redis.freeze(), () => redis.thaw()],
    killed: [() => redis.kill(), async () => (redis = await startRedis(t, { port: redis.port, password: 'hunter2' }))],
  };
  for (const [name, [begin, end]] of Object.entries(outages)) {
    await t.test(`with Redis ${name} under load, no request fails and toolpin recovers`, async (t) => {
      const logged = lines.length;
      const { results, stop } = startLoad(url, 4);
      await until(() => results.length > 10);
      await begin();
      await until(() => results.filter(({ reason }) => reason === 'store-down').length > 60);
      await until(async () => /^toolpin_store_up 0/m.test(await metrics()));
      t.match(await metrics(), /^toolpin_store_errors_total [1-9]/m);
      const ready = await fetch(`${adminUrl}/readyz`);
      t.same([ready.status, await ready.text()], [200, 'ready, but the store is down\n']);
      await end();
      await allUp();
      await stop();
      t.same(new Set(results.map(({ status }) => status)), new Set([200]));
      await goRound(t);
      // The log is written in batches.
      await until(() => lines.slice(logged).join().includes('the store is back'));
      t.same(
        lines
          .slice(logged)
          .join()
          .match(/the store is \w+/g),
        ['the store is down', 'the store is back'],
      );
      t.notMatch(lines.join(), /hunter2|bug of its own/);
    });
  }
});
