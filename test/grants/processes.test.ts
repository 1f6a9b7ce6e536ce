import t, { type Test } from 'tap';
import { startSimulator } from '../../src/simulator/index.ts';
import { spawnToolpin, tempFolder, until } from '../support/process.ts';
import { redisProgram, startRedis } from '../support/redis.ts';
import { clientsOf, tally, TOKENS } from './setup.ts';

const sim = await startSimulator();
t.teardown(() => sim.close());

async function onThreeReplicas(t: Test, store: string) {
  async function start() {
    const replica = await spawnToolpin(t, `${sim.url}/v1`, { ...TOKENS, TOOLPIN_STORE: store });
    return { ...replica, ...clientsOf(replica.adminUrl) };
  }
  const replicas = await Promise.all([start(), start(), start()]);
  const [first] = replicas;
  const onAll = async (token: string) => tally(await Promise.all(replicas.map(({ ask }) => ask(token))));
  const atOnce = async (token: string) =>
    tally(await Promise.all(Array.from({ length: 200 }, (_, n) => replicas[n % 3]!.ask(token))));

  const spent = await first.runWith({ uses: 1 });
  t.same(await atOnce(spent.token), { allow: 1, used_up: 199 }, 'one of 200 concurrent uses is allowed');
  t.same(await atOnce((await first.runWith({ uses: 150 })).token), { allow: 150, used_up: 50 });

  for (const { issuer, runWith } of replicas) {
    for (const [reason, change] of Object.entries({
      revoked: ({ grant }) => issuer.revoke(grant.id),
      wrong_phase: ({ run }) => issuer.setPhase(run.id, 'publish'),
      not_approved: ({ grant }) => issuer.withdrawApproval(grant.id),
      run_ended: ({ run }) => issuer.endRun(run.id),
    })) {
      const made = await runWith({ phases: ['repair'], needs_approval: true });
      await issuer.approve(made.grant.id, 'u-2');
      const before = await onAll(made.token);
      await change(made);
      t.same([before, await onAll(made.token)], [{ allow: 3 }, { [reason]: 3 }], reason);
    }
  }
  const brief = await first.runWith({ ttl_seconds: 1 });
  await until(async () => (await first.ask(brief.token)) !== 'allow');
  t.same(await onAll(brief.token), { grant_expired: 3 });

  const [revoked, last, unused] = [await first.runWith(), await first.runWith({ uses: 1 }), await first.runWith()];
  const [, decision] = await Promise.all([
    first.issuer.revoke(revoked.grant.id),
    first.guard.authorize({ runToken: last.token, tool: 'edit', resource: 'tree/a' }),
  ]);
  await Promise.all(replicas.map(({ kill }) => kill()));
  t.match(first.lines.join(), `"allow":true,"correlation_id":"${decision.correlation_id}"`, 'the audit line is out');
  const { ask } = await start();
  t.same(
    await Promise.all([spent, last, revoked, unused].map(({ token }) => ask(token))),
    ['used_up', 'used_up', 'revoked', 'allow'],
    'after kill -9',
  );
  return () => ask(unused.token);
}

await t.test('LMDB', (t) => onThreeReplicas(t, tempFolder(t)));

await t.test('Redis', { skip: redisProgram.skip }, async (t) => {
  const redis = await startRedis(t);
  const ask = await onThreeReplicas(t, redis.url);
  redis.freeze();
  t.equal(await ask(), 'store_unavailable');
  await redis.kill();
  t.equal(await ask(), 'store_unavailable');
});

await t.test(
  'a Redis that syncs each write keeps a grant spent through kill -9',
  { skip: redisProgram.skip },
  async (t) => {
    const folder = tempFolder(t);
    const redis = await startRedis(t, { folder });
    const { adminUrl } = await spawnToolpin(t, `${sim.url}/v1`, { ...TOKENS, TOOLPIN_STORE: redis.url });
    const { runWith, ask } = clientsOf(adminUrl);
    const { token } = await runWith({ uses: 1 });
    t.equal(await ask(token), 'allow');
    await redis.kill();
    await startRedis(t, { folder, port: redis.port });
    await until(async () => (await ask(token)) !== 'store_unavailable');
    t.equal(await ask(token), 'used_up');
  },
);
