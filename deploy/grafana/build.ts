import { writeFileSync } from 'node:fs';
import { dashboardJson } from './dashboard.ts';

writeFileSync(new URL('dashboards/toolpin.json', import.meta.url), dashboardJson());
