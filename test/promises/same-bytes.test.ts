import assert from 'node:assert/strict';
import { promise } from './play.ts';
import { withSteps } from './scenario.ts';

promise('only the tools and the choice differ', { lending: 25 }, async (scenario, { play, count }) => {
  for (const { asked, attempts, lent, answer } of await play(scenario)) {
    for (const attempt of attempts) assert.equal(attempt.rest, asked.rest);
    for (const { seen, callable, required } of answer.echoes) {
      assert.deepEqual([...seen.keys()], [...asked.seen.keys()]);
      assert.deepEqual({ callable, required }, { callable: asked.callable, required: asked.required });
    }
    count('lending', lent.length > 0);
  }
});

promise('tools that never change pass byte for byte', { hits: 50 }, async (scenario, { play, count }) => {
  const conversations = scenario.conversations.map((each) => ({ ...each, dropped: [] }));
  const steady = withSteps({ ...scenario, conversations }, { change: { kind: 'keep' }, rotation: 0, respelled: false });
  for (const { body, asked, attempts, sent, step, report } of await play(steady)) {
    assert.equal(sent.whole, asked.whole);
    if (!step.stream)
      assert.deepEqual(
        attempts.map(({ text }) => text),
        [body],
      );
    count('hits', report.outcome === 'hit');
  }
});
