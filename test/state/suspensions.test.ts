import t from 'tap';
import { HOUR } from '../../src/base/clock.ts';
import { keys } from '../../src/state/keys.ts';
import { readSuspensions, readWindow, Suspensions } from '../../src/state/suspensions.ts';
import { MemoryStore } from '../../src/store/memory.ts';

t.test('an overflow holds for its own conversation, for an hour, and only the latest are kept', async (t) => {
  const store = new MemoryStore(() => 0);
  const suspensions = new Suspensions(store, () => 0);
  const tried = { scope: 'scope/a', model: 'm', format: 'responses' };
  await suspensions.suspend(tried, 'mask');
  for (let n = 0; n < 50; n++) await suspensions.noteOverflow(tried, `talk ${n}`, 1000 + n);
  const record = (await store.get(tried.scope, [keys.suspensions('m')]))[0]!;
  t.same(
    ['talk 49', 'talk 0', 'other'].map((id) => readWindow(record, [id], 0)),
    [1049, Infinity, Infinity],
  );
  t.equal(readWindow(record, ['talk 49'], HOUR), Infinity);
  t.same([...readSuspensions(record, 'responses', 0)], ['mask']);
});
