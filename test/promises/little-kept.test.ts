import assert from 'node:assert/strict';
import { promise, SECRET } from './play.ts';

promise(
  'no key, prompt or reply is stored, logged or shown',
  { lending: 25, records: 200 },
  async (scenario, { play, count, memory, logs, reports, metrics }) => {
    const turns = await play(scenario);
    const kept = [...logs.splice(0), JSON.stringify(reports.splice(0)), await metrics()];
    for (const space of await memory.spaces('')) {
      for (const record of await memory.list(space, '')) {
        kept.push(space, ...record);
        count('records');
      }
      await memory.drop(space);
    }
    const said = turns.flatMap(({ answer }) => [answer.text, answer.id ?? '', ...answer.calls.map(({ id }) => id)]);
    const text = kept.join('\n');
    for (const secret of [SECRET, 'Go on.', 'wiki.example', 'a bug of its own', ...said.filter(Boolean)]) {
      assert.ok(!text.includes(secret), `${secret} was kept`);
    }
    for (const { lent } of turns) count('lending', lent.length > 0);
  },
);
