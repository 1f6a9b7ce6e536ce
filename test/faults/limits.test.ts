import t from 'tap';
import { CASES } from '../../bench/faults/limits/cases.ts';
import { startRig } from '../../bench/faults/limits/rig.ts';
import { until } from '../support/process.ts';

await t.test('at a limit a request is read, and past one it is refused or passed through', async (t) => {
  const rig = await startRig(t);
  for (const { name, expected, run } of CASES.filter(({ heavy }) => !heavy)) {
    for (const outcome of [await run(rig)].flat()) t.match(outcome, expected, name);
  }
  await until(async () => (await rig.toolpin.holdings()).buffered === 0);
  t.same(rig.toolpin.errors(), []);
});
