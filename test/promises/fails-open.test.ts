import assert from 'node:assert/strict';
import { promise } from './play.ts';

promise(
  'traffic fails open, and masks fail closed',
  { lending: 25, 'store down': 5, 'sent again after a refusal': 1, 'sent again after a lent call': 1 },
  async (scenario, { play, count }) => {
    for (const { body, attempts, sent, lent, answer, step, report } of await play(scenario)) {
      const last = attempts.at(-1)!;
      const refused = sent.status === 400;
      const calledLent = sent.answer?.calls?.some(({ name }) => lent.includes(name)) ?? false;
      assert.ok(report, 'every request is accounted for');
      if (step.store !== 'up')
        assert.deepEqual(
          attempts.map(({ text }) => text),
          [body],
        );
      if (attempts.length > 1) {
        assert.equal(attempts.length, 2);
        assert.ok(refused || calledLent, 'sent twice for no reason');
        assert.equal(last.text, body);
        if (calledLent) assert.ok(!body.includes('conv_') && !body.includes('wiki.example'), 'effects were repeated');
      }
      if (calledLent && attempts.length === 1) assert.ok(!answer.ok && answer.raw.includes('toolpin'));
      // Any other failure is the provider's answer to the app's own request.
      else if (!answer.ok) assert.deepEqual([last.status, last.text], [400, body]);

      count('lending', lent.length > 0);
      count('store down', step.store !== 'up');
      count('sent again after a refusal', refused && attempts.length > 1);
      count('sent again after a lent call', calledLent && attempts.length > 1);
    }
  },
);
