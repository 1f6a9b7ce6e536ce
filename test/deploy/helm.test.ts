import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { loadConfig } from '../../src/config/load.ts';
import { findProgram } from '../support/programs.ts';
import { run, scratch, shipped } from './tools.ts';

const helm = findProgram('helm', 'HELM');
const promtool = findProgram('promtool', 'PROMTOOL');
const skip = helm.skip || promtool.skip;

const CHART = 'deploy/helm/toolpin';
const EVERYTHING = [
  'replicaCount=3',
  'redis.url=redis://redis:6379',
  'monitoring.enabled=true',
  'monitoring.labels.release=stack',
  'dashboard.enabled=true',
  'runbookUrl=https://example.com/runbooks',
  'env.TOOLPIN_MODE=observe',
];

const flags = (values) => ['image.repository=example.com/toolpin', ...values].map((value) => `--set=${value}`);
const template = (...values) => run(helm.path, ['template', 'toolpin', CHART, '--namespace=ai', ...flags(values)]);

function render(...values) {
  const { ok, stdout, output } = template(...values);
  if (!ok) throw new Error(output);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  return Object.fromEntries(objects.map((object) => [object.kind, object]));
}

t.test('the chart passes lint', { skip }, async (t) => {
  for (const values of [[], EVERYTHING]) {
    const { ok, output } = run(helm.path, ['lint', '--strict', CHART, ...flags(values)]);
    t.ok(ok, 'helm lint', { output });
  }
  t.equal(parse(shipped(`${CHART}/Chart.yaml`)).appVersion, JSON.parse(shipped('package.json')).version);
});

t.test('by default it is one locked-down pod whose grace period outlasts a stream', { skip }, async (t) => {
  const objects = render();
  t.same(Object.keys(objects).sort(), ['Deployment', 'NetworkPolicy', 'Service']);
  const pod = objects.Deployment.spec.template.spec;
  t.has(pod, { enableServiceLinks: false, securityContext: { runAsNonRoot: true } });
  t.ok(pod.terminationGracePeriodSeconds > 30 * 60 + Number(pod.containers[0].lifecycle.preStop.exec.command[1]));
});

t.test('values that cannot work are refused', { skip }, async (t) => {
  for (const [values, output] of [
    [['replicaCount=2'], 'several replicas need one store'],
    [['replicaCount=2', 'redis.url=memory'], 'must start with redis://'],
    [['redis.url=redis://:password@redis'], 'belongs in redis.existingSecret'],
    [['redis.url=redis://redis', 'redis.existingSecret=redis'], 'not both'],
    [['redis.url=redis://redis', 'persistence.enabled=true'], 'for the embedded store'],
    [['env.TOOLPIN_STORE=memory'], 'set by the chart'],
    [['image.repository='], 'set image.repository'],
  ] as const) {
    t.match(template(...values), { ok: false, output }, String(values));
  }
});

t.test('Redis from a Secret, a volume, and a config file', { skip }, async (t) => {
  const [container] = render('replicaCount=2', 'redis.existingSecret=cache').Deployment.spec.template.spec.containers;
  t.same(container.env, [{ name: 'TOOLPIN_STORE', valueFrom: { secretKeyRef: { name: 'cache', key: 'url' } } }]);
  const objects = render('persistence.enabled=true', 'config.tenants.shop.mode=order', 'configFiles.pins=[]');
  t.has(objects, { Deployment: { spec: { strategy: { type: 'Recreate' } } }, PersistentVolumeClaim: {} });
  t.same(parse(objects.ConfigMap.data['toolpin.yaml']), { tenants: { shop: { mode: 'order' } } });
  t.equal(objects.ConfigMap.data.pins, '[]');
});

t.test('a port with no peers is closed', { skip }, async (t) => {
  t.same(render('networkPolicy.adminFrom=null').NetworkPolicy.spec.ingress, [
    { from: [{ podSelector: {} }], ports: [{ port: 'proxy' }] },
  ]);
});

t.test("several replicas, with the shipped rules narrowed to the release's job", { skip }, async (t) => {
  const { Deployment, PodDisruptionBudget, PrometheusRule, ServiceMonitor, ConfigMap } = render(...EVERYTHING);
  t.same(PodDisruptionBudget.spec.selector, Deployment.spec.selector);
  t.equal(ServiceMonitor.metadata.labels.release, 'stack');
  t.has(ServiceMonitor.spec.endpoints[0].relabelings, [{ targetLabel: 'job', replacement: 'ai/toolpin' }]);
  t.equal(ConfigMap.data['toolpin.json'], shipped('deploy/grafana/dashboards/toolpin.json'));

  const [{ rules }] = PrometheusRule.spec.groups;
  t.equal(rules.length, parse(shipped('deploy/prometheus/rules.yml')).groups[0].rules.length);
  t.same(
    rules.filter(({ expr }) => !expr.includes('job="ai/toolpin"')),
    [],
  );
  t.equal(rules.at(-1).annotations.runbook_url, 'https://example.com/runbooks#toolpinproxydown');
  const file = join(scratch(t), 'rules.yml');
  writeFileSync(file, stringify(PrometheusRule.spec));
  const { ok, output } = run(promtool.path, ['check', 'rules', file]);
  t.ok(ok, 'promtool check rules', { output });
});

t.test('toolpin takes the settings that the chart gives it', { skip }, async (t) => {
  const { env } = render(...EVERYTHING).Deployment.spec.template.spec.containers[0];
  t.equal(loadConfig(Object.fromEntries(env.map(({ name, value }) => [name, value]))).policy.mode, 'observe');
});
