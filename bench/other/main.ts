// npm run bench:other -- [serving] [replay] [report]
import { formatTable } from '../../src/cli/table.ts';
import { withOwner } from '../owner.ts';
import { timeReplay } from './replay.ts';
import { timeReport } from './report.ts';
import { timeServing } from './serving.ts';
import type { Timings } from './timing.ts';

const GROUPS = { serving: timeServing, replay: timeReplay, report: timeReport };

const wanted = process.argv.slice(2);
if (wanted.some((name) => !Object.hasOwn(GROUPS, name))) {
  console.error(`Usage: npm run bench:other -- [${Object.keys(GROUPS).join('] [')}]`);
  process.exit(2);
}

const rows: string[][] = [];
for (const [name, time] of Object.entries(GROUPS)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  console.error(name);
  const usual: Timings = await withOwner((owner) => time(owner, 1));
  const tenfold = Object.values(await withOwner((owner) => time(owner, 10)));
  rows.push(...Object.entries(usual).map(([title, ms], i) => [title, ms.toFixed(0), tenfold[i]!.toFixed(0)]));
}
const figures = ['Usual size, ms', 'Ten times, ms'].map((title) => ({ title, align: 'right' }) as const);
console.log(formatTable([{ title: 'Median of three' }, ...figures], rows));
