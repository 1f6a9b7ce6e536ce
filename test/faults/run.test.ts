import t from 'tap';
import { runFaults } from '../../bench/faults/run.ts';
import { HARMLESS } from '../../bench/faults/trial.ts';
import { redisProgram } from '../support/redis.ts';

await t.test(
  'under every fault, nothing is lost, repeated, miscounted or leaked',
  { skip: redisProgram.skip },
  async (t) => {
    const { problems, phases, faults, hasSmallDisk } = await runFaults({
      seed: 1,
      callers: 12,
      phaseMs: 500,
      laps: 1,
      restarts: 1,
    });
    t.same(problems, []);
    t.ok(faults.size > HARMLESS.length, 'most faults came up');
    t.ok(phases.all.rewritten > 0 && phases.all['sent again'] > 0);
    t.ok(phases['the disk fills'], 'the disk filled', { skip: !hasSmallDisk && 'this user cannot mount a tmpfs' });
  },
);
