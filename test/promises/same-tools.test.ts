import assert from 'node:assert/strict';
import { promise } from './play.ts';

promise(
  'the model may call exactly what the app offered',
  { lending: 25, 'lending beside a choice': 5, 'lending to a toolless turn': 1, 'calls to a lent tool': 2 },
  async (scenario, { play, count }) => {
    for (const { asked, attempts, sent, lent, answer, step } of await play(scenario)) {
      for (const attempt of attempts) {
        assert.deepEqual(attempt.callable, asked.callable);
        assert.equal(attempt.required, asked.required);
        for (const [name, definition] of asked.seen) assert.equal(attempt.seen.get(name), definition);
      }
      for (const { name } of answer.calls) assert.ok(asked.seen.has(name), `${name} reached the app`);
      if (answer.ok) for (const name of lent) assert.ok(!answer.raw.includes(`"${name}"`), `${name} was shown`);

      count('lending', lent.length > 0);
      count('lending beside a choice', lent.length > 0 && step.choice !== undefined);
      count('lending to a toolless turn', lent.length > 0 && asked.seen.size === 0);
      count('calls to a lent tool', sent.answer?.calls?.some(({ name }) => lent.includes(name)) ?? false);
    }
  },
);
