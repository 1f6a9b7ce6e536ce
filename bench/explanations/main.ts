import { Command } from 'commander';
import { z } from 'zod';
import { formatTable } from '../../src/cli/table.ts';
import { measureCauses, type Verdict } from './causes.ts';
import { measureCollapses, type Trial } from './collapses.ts';
import { measureHealth } from './healthy.ts';

const RIGHT_SHARE = 0.99;
const WARM_REQUESTS = 10;

const command = new Command('npm run bench:explanations --')
  .description(
    'Measure causes and alerts on simulated traffic whose truth is known. Exits with 1 if a target is missed.',
  )
  .option('--seed <n>', 'picks the tools, the words and the events', '1')
  .option('--requests <n>', 'requests whose misses are explained; 0 to skip', '10000')
  .option('--rounds <n>', 'collapses of each kind, wire format and mode; 0 to skip', '3')
  .option('--healthy <n>', 'healthy requests; 0 to skip', '100000')
  .option('--scale <factor>', 'multiplies the size of openings', '1')
  .option('--message-scale <factor>', 'multiplies the size of messages', '1')
  .option('--concurrency <n>', 'conversations interleaved; three times as many in healthy traffic', '12')
  .option('--trace', 'print each miss that was not explained rightly')
  .parse();
const whole = z.coerce.number().int().nonnegative();
const factor = z.coerce.number().positive();
const parsed = z
  .object({
    seed: whole,
    requests: whole,
    rounds: whole,
    healthy: whole,
    scale: factor,
    messageScale: factor,
    concurrency: whole.min(1),
    trace: z.boolean().optional(),
  })
  .safeParse(command.opts());
const options = parsed.data ?? command.error(z.prettifyError(parsed.error));

function print(titles: string[], rows: (string | number)[][], met: boolean, summary: string): void {
  const columns = titles.map((title, index) => ({ title, align: index > 0 ? ('right' as const) : undefined }));
  const cells = rows.map((row) => row.map(String));
  console.log(`${formatTable(columns, cells)}\n${met ? 'met' : 'MISSED'}: ${summary}\n`);
  if (!met) process.exitCode = 1;
}

/** By toolpin's count or the simulator's, whichever is worse. */
function delayOf({ warm, missed }: Trial): number {
  return Math.max(warm, missed);
}

if (options.requests > 0) {
  const verdicts = await measureCauses(options.requests, options);
  const having = (some: Verdict[], result: string): number => some.filter((each) => each.result === result).length;
  for (const { result, detail } of verdicts) if (options.trace && result !== 'right') console.log(detail);
  const rows = [...new Set(verdicts.map(({ cause }) => cause))].toSorted().map((cause) => {
    const some = verdicts.filter((each) => each.cause === cause);
    const results = ['right', 'wrong', 'unseen', 'invented'].map((result) => having(some, result));
    return [cause, some.length, some.filter(({ start }) => start).length, ...results];
  });
  const share = having(verdicts, 'right') / verdicts.length;
  print(
    ['Cause', 'Misses', 'At a start', 'Right', 'Wrong', 'Unseen', 'Invented'],
    rows,
    share >= RIGHT_SHARE,
    `cause and place right for ${(share * 100).toFixed(2)}% of ${verdicts.length} misses, ` +
      `of which ${verdicts.filter(({ several }) => several).length} had several true causes`,
  );
}

if (options.rounds > 0) {
  const trials = await measureCollapses(options.rounds, options);
  const rows = [...new Set(trials.map(({ fault }) => fault))].map((fault) => {
    const some = trials.filter((trial) => trial.fault === fault);
    const most = (['warm', 'missed', 'requests'] as const).map((key) => Math.max(...some.map((trial) => trial[key])));
    return [
      fault,
      some.length,
      some.filter(({ rightCause }) => rightCause).length,
      some.filter((trial) => delayOf(trial) > WARM_REQUESTS).length,
      ...most,
    ];
  });
  const slowest = Math.max(...trials.map(delayOf));
  print(
    ['Collapse', 'Trials', 'Right cause', 'Late', 'Most warm\nrequests', 'Most that\nit cost', 'Most\nrequests'],
    rows,
    slowest <= WARM_REQUESTS,
    `the slowest alert took ${slowest} warm requests`,
  );
}

if (options.healthy > 0) {
  const { requests, watched, events, alerts, worstWindow } = await measureHealth(options.healthy, options);
  for (const alert of alerts) console.log(`False alert: ${alert}`);
  print(
    ['Healthy traffic', 'Times'],
    Object.entries(events),
    alerts.length === 0,
    `${alerts.length} alerts in ${requests} requests, ${watched} of them warm; at worst ${worstWindow} collapses in a window`,
  );
}
