import t from 'tap';
import { HOUR, MINUTE, SECOND } from '../../src/base/clock.ts';
import { alertText, SLACK } from '../../src/reporting/alert-text.ts';
import { Alerts } from '../../src/reporting/alerts.ts';
import { recentAlerts } from '../../src/reporting/journal/recent.ts';
import { seededRandom } from '../../src/simulator/random.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { manualClock } from '../support/clock.ts';
import { faulty } from '../support/faulty-store.ts';
import { collapse, hit } from '../support/report.ts';

const times = (count, report) => Array.from({ length: count }, () => report);
const iso = (at) => new Date(at).toISOString();
const missing = (changes) => collapse({ miss: { ...collapse().miss, ...changes } });

/** Replicas on one store. `play` deals requests out in turn, and ticks as the timer would. */
function fleet(size = 1) {
  const clock = manualClock(0);
  const store = faulty(new MemoryStore(clock.now));
  const sent: any[] = [];
  const start = () => new Alerts(store, clock.now, (alert) => sent.push(alert));
  const replicas = Array.from({ length: size }, start);
  const tick = () => Promise.all(replicas.map((replica) => replica.tick()));
  let turn = 0;
  async function play(reports, gapMs = SECOND, only?: number) {
    for (const report of reports.flat()) {
      const replica = replicas[only ?? turn++ % size]!;
      replica.observe({ ...report, at: clock.now() });
      await replica.settled();
      const before = clock.now();
      clock.advance(gapMs);
      if (Math.floor(before / 2000) < Math.floor(clock.now() / 2000)) await tick();
    }
  }
  const events = () => sent.map(({ event }) => event);
  return {
    clock,
    store,
    sent,
    replicas,
    start,
    tick,
    play,
    events,
    listed: () => recentAlerts.read(store, clock.now()),
  };
}

t.test('a healthy path fires once at the eighth collapse, resolves, and can fire again', async (t) => {
  const { play, sent, listed } = fleet();
  await play([times(10, hit()), times(20, collapse()), times(10, hit()), times(8, collapse())]);
  t.equal(sent.length, 3);
  t.match(sent, [
    { status: 'firing', severity: 'critical', since: iso(10_000), at: iso(17_000), rewritten: 8, requestId: 'req_1' },
    { status: 'resolved', since: iso(10_000), at: iso(37_000) },
    { status: 'firing', since: iso(40_000) },
  ]);
  t.match(await listed(), [{ status: 'firing' }, { status: 'resolved' }]);
});

t.test('the alert names the commonest cause, and reads well in Slack', async (t) => {
  const { play, sent } = fleet();
  const place = '*a*`<!here> @all http://x.example';
  await play([times(10, hit()), times(7, missing({ place })), missing({ cause: 'provider', place: undefined })]);
  t.same(alertText(sent[0], { runbook: 'http://127.0.0.1/r#a' }, SLACK).replaceAll('\u200b', '|').split('\n'), [
    '*toolpin critical:* the prompt cache has collapsed for `gpt-5.6-luna` on `openai` (tenant `shop`).',
    'Since 1970-01-01 00:00:10 UTC (7 s ago). 8 of the last 10 warm requests missed it. toolpin rewrote all of them; TOOLPIN_MODE=observe stops that.',
    'Cost: about $240.00 an hour, at the pace of the last 1 min.',
    "Cause: `tool_edited` at `*a*'&lt;!here&gt; @|all http:|//x.|example`. Move what varies out of the tool's definition and into the newest user message, and leave that message as it is on later turns.",
    'Latest miss: provider request id `req_1`.',
    'Runbook: <http://127.0.0.1/r#a>',
  ]);
});

t.test('a burst is not extrapolated, and the true pace follows once it is known', async (t) => {
  const { play, sent } = fleet();
  await play(times(1300, missing({ dollars: 0.001 })), 100);
  t.match(sent, [
    { event: 'fired', severity: 'warning', dollarsPerHour: 0.48 },
    { event: 'escalated', severity: 'critical' },
  ]);
  t.equal(sent.length, 2);
  t.equal(Math.round(sent[1].dollarsPerHour), 36);
});

t.test('sparse, unpriced traffic is measured over its whole window, in tokens, and is recalled daily', async (t) => {
  const { play, sent, events } = fleet();
  await play(times(60, missing({ dollars: undefined })), 30 * MINUTE);
  t.same(events(), ['fired', 'reminder']);
  t.equal(sent[0].dollarsPerHour, undefined);
  t.equal(sent[0].tokensPerHour, Math.round((8 * 1900) / 3.5));
  t.match(alertText(sent[0], {}, SLACK), '4,343 uncached tokens an hour');
});

t.test('three replicas fire within ten requests in all, once, and resolve once', async (t) => {
  for (const gapMs of [0, 1, SECOND, MINUTE]) {
    const { play, events, tick } = fleet(3);
    await play([times(30, hit()), times(10, collapse())], gapMs);
    t.same(events(), ['fired']);
    await play([times(30, collapse()), times(30, hit())], gapMs);
    await tick();
    t.same(events(), ['fired', 'recovered']);
  }
});

t.test('replicas that judge at the same moment send one alert', async (t) => {
  const { replicas, events } = fleet(3);
  for (const report of times(10, collapse())) for (const replica of replicas) replica.observe(report);
  await Promise.all(replicas.map((replica) => replica.settled()));
  t.same(events(), ['fired']);
});

t.test('a healthy replica does not resolve what another still sees', async (t) => {
  const { play, events } = fleet(2);
  await play(times(10, collapse()), SECOND, 0);
  await play(times(40, hit()), SECOND, 1);
  t.same(events(), ['fired']);
  await play(times(2, hit()), SECOND, 0);
  t.same(events(), ['fired', 'recovered']);
});

t.test('health and an open alert survive a restart', async (t) => {
  const { play, sent, replicas, start } = fleet();
  for (const report of [hit(), collapse(), collapse(), hit()]) {
    await play(times(10, report));
    await replicas[0]!.close();
    replicas[0] = start();
  }
  t.same(
    sent.map(({ event, severity }) => `${event} ${severity}`),
    ['fired critical', 'recovered critical'],
  );
});

t.test('a path that goes quiet resolves, even after a crash, and says so', async (t) => {
  const { play, sent, events, replicas, start, clock, tick, listed } = fleet(2);
  await play(times(10, collapse()));
  replicas.splice(0, 2, start(), start());
  clock.advance(3 * HOUR);
  await tick();
  await play(times(2, collapse()));
  t.same(events(), ['fired', 'quiet']);
  t.match(alertText(sent[1], {}, SLACK), 'not seen to recover');
  t.match(await listed(), [{ event: 'quiet' }]);
});

t.test('with the store down it still fires, and not again when the store is back', async (t) => {
  const { play, events, store, listed } = fleet();
  store.fault = 'down';
  await play(times(20, collapse()));
  t.same(events(), ['fired']);
  store.fault = undefined;
  await play(times(4, collapse()));
  t.match(await listed(), [{ status: 'firing' }]);
  await play(times(10, hit()));
  t.same(events(), ['fired', 'recovered']);
});

t.test('excused requests neither fire an alert nor dilute one', async (t) => {
  const excused = [
    collapse({ warm: false }),
    collapse({ rollout: true }),
    collapse({ outcome: 'unknown' }),
    collapse({ outcome: 'error' }),
    missing({ cause: 'compacted' }),
    hit({ tenant: 'other' }),
    hit({ model: 'other' }),
  ];
  const { play, events, sent } = fleet();
  await play(excused.map((report) => times(20, report)));
  t.same(events(), []);
  await play(times(8, [collapse(), ...excused]));
  t.match(sent.at(-1), { name: 'cache_collapse', collapsed: 8, window: 8 });
});

t.test('100,000 requests with 5% random misses over three replicas raise nothing', async (t) => {
  const random = seededRandom(1);
  const { play, sent } = fleet(3);
  const reports = Array.from({ length: 100_000 }, () =>
    random.next() < 0.05 ? missing({ cause: 'provider' }) : hit(),
  );
  await play(reports, 100);
  t.same(sent, []);
});

t.test('a flood of names spares a firing path', async (t) => {
  const { play, events } = fleet();
  const flood = Array.from({ length: 11_000 }, (_, i) => hit({ tenant: `t${i}` }));
  await play([times(8, collapse()), flood, times(8, hit())], 0);
  t.same(events(), ['fired', 'recovered']);
});

const of = (agent, report) => ({ ...report, agent, agentName: `name of ${agent}` });

t.test("an agent's collapse alerts in eight of its requests, once, whatever the others do", async (t) => {
  for (const others of [0, 20]) {
    const { play, sent } = fleet();
    await play([times(10, of('a', hit())), ...times(8, [of('a', collapse()), ...times(others, of('b', hit()))])]);
    t.match(sent, [{ name: 'cache_collapse', severity: 'critical', agent: 'a', agentName: 'name of a' }]);
    await play(times(70, of('a', collapse())), 10);
    t.equal(sent.length, 1);
  }
});

t.test('an outage of many agents is one alert, which hides no other fault', async (t) => {
  const { play, sent } = fleet();
  const agents = ['a', 'b', 'c', 'd', 'e'];
  await play(
    times(
      12,
      agents.map((agent) => of(agent, missing({ cause: 'provider', place: undefined }))),
    ),
    10,
  );
  t.match(sent, [{ agent: undefined, agents: 5, cause: 'provider' }]);
  t.match(alertText(sent[0], {}, SLACK), /for 5 agents with.*Latest miss: agent `name of c`/s);
  await play(times(8, of('f', collapse())), 10);
  t.match(sent.slice(1), [{ agent: 'f', cause: 'tool_edited' }]);
  t.equal(sent.length, 2);
});

t.test('waste alerts within 30 requests, on any number of replicas, and ends with its total', async (t) => {
  for (const [hits, size] of [
    [1, 1],
    [4, 1],
    [13, 1],
    [1, 3],
    [4, 3],
  ] as const) {
    const { play, sent, tick } = fleet(size);
    const faulty = times(30, [of('a', collapse({ start: true })), ...times(hits, of('a', hit()))]).flat();
    await play([times(60, of('a', hit())), faulty.slice(0, 30)]);
    t.match(sent, [{ name: 'cache_waste', agent: 'a', since: iso(60_000), cause: 'tool_edited' }], `1 in ${hits + 1}`);
    await play([faulty.slice(30), times(70, of('a', hit()))]);
    await tick();
    const endedAt = iso((60 + 29 * (hits + 1)) * SECOND);
    t.match(sent.at(-1), { event: 'recovered', endedAt, lostTokens: 30 * 1900, lostDollars: 15 });
    t.equal(sent.filter(({ event }) => event === 'fired').length, 1);
  }
});

t.test('a small waste, or one burst, raises nothing', async (t) => {
  const { play, sent } = fleet();
  await play(times(100, of('a', hit({ outcome: 'partial', miss: { ...collapse().miss!, units: 60 } }))));
  await play([times(6, of('b', collapse())), times(60, of('b', hit()))]);
  t.same(sent, []);
});

/** A capital is a miss: `S` at a start, `T` on a turn, and `R` in a rollout. `s` and `.` are a start and a turn that hit. */
const LETTERS = {
  S: collapse({ start: true }),
  T: collapse(),
  R: collapse({ rollout: true, units: 400 }),
  s: hit({ start: true }),
  '.': hit(),
};
for (const [name, letters, alertsAt] of [
  ['starts that come in a wave, and all miss', 'S..S...SS', 11],
  ['two starts of two', `S${'.'.repeat(20)}S`, 22],
  ['a burst of starts, after which they hit', 'SSS.s', undefined],
  ['two starts of three', 'S.....s.....S', undefined],
  ['two turns of many', 'T...........T', undefined],
  ['three deploys', 'TR.R....TRR.....SR', undefined],
  ['a fault beside a deploy', 'TR...T....T....T', 16],
] as const) {
  t.test(`waste: ${name}`, async (t) => {
    const { play, sent } = fleet();
    await play(`s${letters.padEnd(60, '.')}`.split('').map((letter) => of('a', LETTERS[letter])));
    const fired = sent.filter(({ event }) => event === 'fired').map(({ at }) => at);
    t.same(fired, alertsAt ? [iso(alertsAt * SECOND)] : []);
  });
}

t.test('waste that turns into a collapse escalates at once', async (t) => {
  const { play, sent, listed } = fleet();
  const cheap = of('a', missing({ dollars: 0.001 }));
  await play([...times(12, [of('a', hit()), cheap]), times(8, cheap)]);
  t.match(sent, [
    { name: 'cache_waste', event: 'fired', severity: 'warning' },
    { name: 'cache_collapse', event: 'escalated', severity: 'critical', since: sent[0].since },
  ]);
  t.match(await listed(), { length: 1, 0: { name: 'cache_collapse' } });
});

t.test('a firing alert shows its current cause and cost, and its total outlasts the hour', async (t) => {
  const { play, sent, listed } = fleet();
  await play(times(120, collapse()), MINUTE);
  await play(times(9, missing({ cause: 'instructions_changed', place: 'line 3', dollars: 0.1 })), MINUTE);
  const [current] = await listed();
  t.match(current, { cause: 'instructions_changed', place: 'line 3', at: sent[0].at });
  t.ok(current!.dollarsPerHour! < 10 && sent[0].dollarsPerHour > 30);
  await play(times(8, hit()));
  t.equal(sent.length, 2);
  t.match(alertText(sent[1], {}, SLACK), 'It lasted 2 h, until 1970-01-01 02:08:00 UTC, and cost about $60.90.');
});

t.test("a purge ends a tenant's alerts, and no replica writes their ids back", async (t) => {
  const { play, sent, listed, replicas, store, tick } = fleet(3);
  const ids = { conversation: 'talk-of-shop', traceId: 'trace-of-shop', requestId: 'request-of-shop' };
  const stored = async () => JSON.stringify(await Promise.all((await store.spaces('')).map((s) => store.list(s, ''))));
  for (const own of [ids, { tenant: 'desk', conversation: 'talk-of-desk' }])
    await play([times(12, hit(own)), times(12, collapse(own))]);
  await play([times(2, collapse(ids))], 0);
  t.match(await stored(), 'trace-of-shop');

  await replicas[0]!.purge('shop');
  t.notMatch(await stored(), 'of-shop');
  t.match(sent.at(-1), { tenant: 'shop', status: 'resolved', event: 'purged', since: sent[0].since });
  t.notMatch(JSON.stringify(sent.at(-1)) + alertText(sent.at(-1), {}, SLACK), /of-shop|search/);

  await play([times(2, hit({ tenant: 'other' }))], 2 * MINUTE);
  await tick();
  t.notMatch(await stored(), 'of-shop');
  t.same(
    (await listed()).map(({ conversation }) => conversation),
    ['talk-of-desk'],
  );

  await play([times(24, collapse())]);
  t.match(sent.at(-1), { tenant: 'shop', event: 'fired' }, 'a new fault alerts again');
});
