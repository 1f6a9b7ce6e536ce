import t from 'tap';
import { dashboardJson } from '../../deploy/grafana/dashboard.ts';
import { shipped } from './tools.ts';

const committed = JSON.parse(shipped('deploy/grafana/dashboards/toolpin.json'));

t.strictSame(committed, JSON.parse(dashboardJson()), 'the JSON is what `npm run build:dashboard` writes');

const cells = committed.panels.flatMap(({ gridPos: { x, y, w, h } }) =>
  Array.from({ length: w * h }, (_, index) => `${x + (index % w)},${y + Math.floor(index / w)}`),
);
t.equal(new Set(cells).size, cells.length, 'no panels overlap');
