import { Command, Option } from 'commander';
import { listOption, positive, wholeFrom } from '../options.ts';
import { ARM_NAMES, type ArmName, ARMS } from './arms.ts';
import { CLIENTS } from './clients.ts';
import { type Method, runArms, runsOn, withTargetsFor } from './measure.ts';
import { formatScores, formatTrace } from './print.ts';
import { type Score, score, verdicts } from './score.ts';
import { readTools } from './tools-file.ts';
import { type Workload, WORKLOADS } from './workloads.ts';

interface Options extends Method {
  workload: string[];
  json?: boolean;
  markdown?: boolean;
  trace?: boolean;
}

const options = new Command('npm run bench:savings --')
  .description(
    'Compare the input bill through toolpin with other ways of sending the same traffic, on the simulator. Exits with 1 if a target is missed.',
  )
  .addOption(
    listOption(
      '--workload <a,b>',
      WORKLOADS.map(({ name }) => name),
    ),
  )
  .addOption(listOption('--arms <a,b>', ARM_NAMES, '; the arms that they are measured against run too'))
  .option('--seed <n>', 'picks the tools, the words and the order', wholeFrom(1), 1)
  .option('--requests <n>', 'requests in a workload', wholeFrom(1), 2000)
  .option('--scale <factor>', 'multiplies the size of tools', positive, 1)
  .option(
    '--tools <file>',
    'real definitions for per-turn-unequal: a JSON array of name, description and parameters',
    readTools,
  )
  .option('--message-scale <factor>', 'multiplies the size of questions, answers and results', positive, 1)
  .option('--concurrency <n>', 'conversations interleaved', wholeFrom(1), 8)
  .addOption(new Option('--api <name>', 'the wire format').choices(Object.keys(CLIENTS)).default('responses'))
  .addOption(
    new Option('--opening <rule>', 'whether the simulator caches the tools and system prompt without a breakpoint')
      .choices(['cached', 'needs-breakpoint'])
      .default('cached'),
  )
  .addOption(new Option('--json', 'print JSON').conflicts(['markdown', 'trace']))
  .option('--markdown', 'print Markdown tables')
  .option('--trace', 'print a line for each request through toolpin')
  .parse()
  .opts<Options>();

async function measure(workload: Workload): Promise<Score> {
  const started = performance.now();
  const runs = await runArms(workload, options);
  for (const [name, run] of options.trace ? Object.entries(runs) : []) {
    if ('proxy' in ARMS[name as ArmName]) console.log(formatTrace(`${workload.name} ${name}`, run, runs.direct!));
  }
  console.error(`${workload.name}: ${((performance.now() - started) / 1000).toFixed(0)} s`);
  return score(workload, runs);
}

const scores: Score[] = [];
for (const workload of WORKLOADS.filter(({ name }) => options.workload.includes(name))) {
  if (runsOn(options.api, workload)) scores.push(await measure(withTargetsFor(options.api, workload)));
  else console.error(`${workload.name}: does not apply to ${options.api}`);
}

if (options.json) {
  console.log(JSON.stringify({ options: { ...options, tools: options.tools?.length }, scores }, null, 2));
} else {
  const { api, opening, seed, requests, concurrency, scale, messageScale } = options;
  console.log(
    `API ${api}, opening ${opening}, seed ${seed}, ${requests} requests, ${concurrency} conversations at a time, ` +
      `tools × ${scale}, messages × ${messageScale}.\n\n${formatScores(scores, options.markdown === true)}`,
  );
}
if (verdicts(scores).includes(false)) process.exitCode = 1;
