// npm run faults:limits -- [part of a case's name]
import { withOwner } from '../../owner.ts';
import { CASES } from './cases.ts';
import { CAP_MB, HEAP_MB, MB, startRig } from './rig.ts';

const [wanted = ''] = process.argv.slice(2);

await withOwner(async (owner) => {
  const rig = await startRig(owner);
  console.log(
    `Heap capped at ${HEAP_MB} MB; ${rig.cap() ? `all memory at ${CAP_MB} MB` : 'no prlimit to cap the rest'}.`,
  );
  rig.toolpin.child.once(
    'exit',
    (_code, signal) => signal === 'SIGKILL' || console.log(rig.toolpin.lines.slice(-30).join('\n')),
  );
  for (const { name, expected, run } of CASES.filter((each) => each.name.includes(wanted))) {
    const before = await rig.toolpin.holdings();
    const outcomes = [await run(rig)].flat();
    const { peakRss, cpuMs } = await rig.toolpin.holdings();
    const isRight = outcomes.every((outcome) => expected.test(outcome));
    if (!isRight) process.exitCode = 1;
    const shown = [...new Set(outcomes)].map((kind) => `${outcomes.filter((each) => each === kind).length} × ${kind}`);
    const cost = `${Math.round(cpuMs - before.cpuMs)} ms of CPU, peak so far ${Math.round(peakRss / MB)} MB`;
    console.log(`${isRight ? 'ok   ' : 'WRONG'} ${name.padEnd(40)} ${cost.padStart(36)}  ${shown.join(', ')}`);
  }
  const { buffered } = await rig.toolpin.holdings('deep');
  const errors = rig.toolpin.errors();
  console.log(`${buffered} bytes are still buffered, and ${errors.length} errors were logged.`, ...errors);
  if (buffered > 0 || errors.length > 0) process.exitCode = 1;
});
