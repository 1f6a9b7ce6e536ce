import t from 'tap';
import { seededRandom } from '../../src/simulator/random.ts';
import { CollapseDetector } from '../../src/telemetry/collapse.ts';
import { collapse, hit } from '../support/report.ts';

const times = (count, report) => Array.from({ length: count }, () => report);

function alertsOf(...runs) {
  const detector = new CollapseDetector();
  return runs.flat().flatMap((report, at) => detector.observe({ ...report, at }) ?? []);
}
const iso = (at) => new Date(at).toISOString();

t.test('a healthy path fires once at the eighth collapse, resolves, and can fire again', async (t) => {
  const alerts = alertsOf(times(10, hit()), times(20, collapse()), times(10, hit()), times(8, collapse()));
  t.equal(alerts.length, 3);
  t.match(alerts, [
    { status: 'firing', severity: 'critical', since: iso(10), at: iso(17), cause: 'tool_edited', place: 'search' },
    { status: 'resolved', since: iso(10), at: iso(37) },
    { status: 'firing', since: iso(40) },
  ]);
});

t.test('a path that never worked is a warning', async (t) => {
  t.match(alertsOf(times(8, collapse())), [{ severity: 'warning' }]);
});

t.test('excused requests neither fire an alert nor dilute one', async (t) => {
  const excused = [
    collapse({ warm: false }),
    collapse({ rollout: true }),
    collapse({ outcome: 'unknown' }),
    collapse({ outcome: 'error' }),
    collapse({ miss: { cause: 'compacted', place: undefined, tokens: 1, dollars: 1 } }),
    hit({ tenant: 'other' }),
    hit({ model: 'other' }),
  ];
  t.same(alertsOf(...excused.map((report) => times(20, report))), []);
  t.equal(alertsOf(...times(8, [collapse(), ...excused])).length, 1);
});

t.test('100,000 requests with 5% random misses raise nothing', async (t) => {
  const random = seededRandom(1);
  t.same(alertsOf(Array.from({ length: 100_000 }, () => (random.next() < 0.05 ? collapse() : hit()))), []);
});

t.test('a flood of names evicts quiet paths, and spares a firing one', async (t) => {
  const flood = Array.from({ length: 11_000 }, (_, i) => hit({ tenant: `t${i}` }));
  const nearly = collapse({ tenant: 'nearly' });
  const alerts = alertsOf(times(8, collapse()), times(7, nearly), flood, nearly, times(8, hit()));
  t.same(
    alerts.map((alert) => `${alert.tenant} ${alert.status}`),
    ['shop firing', 'shop resolved'],
  );
});
