import type { Test } from 'tap';
import { type Store, update } from '../../src/store/store.ts';

export interface Subject {
  store: Store;
  /** Lets this much of the store's time pass. */
  advance: (ms: number) => void | Promise<void>;
}

/** Short, so that a back end with a clock of its own can really wait. */
const SHORT = 200;
const LONG = 60_000;

/** What every back end must do. `open` gives an empty store, which the contract closes. */
export function storeContract(t: Test, open: (t: Test) => Subject | Promise<Subject>) {
  const rule = (name: string, check: (t: Test, subject: Subject) => Promise<void>) =>
    t.test(name, async (t) => {
      const subject = await open(t);
      t.teardown(() => subject.store.close());
      await check(t, subject);
    });

  rule('reads the last write of each key, in the order asked', async (t, { store }) => {
    await store.set('s', 'a', 'old', LONG);
    await store.set('s', 'a', 'new', LONG);
    await store.set('s', 'b', '', LONG);
    t.strictSame(await store.get('s', ['b', 'none', 'a', 'a']), ['', undefined, 'new', 'new']);
    t.strictSame(await store.get('s', []), []);
    t.strictSame(await store.get('other', ['a']), [undefined]);
  });

  rule('keeps any text, and takes names literally', async (t, { store }) => {
    const value = `\u0000\r\n"é😀${'x'.repeat(200_000)}`;
    await store.set('a:b', 'c', value, LONG);
    await store.set('a', 'b:c', '2', LONG);
    await store.set('a', '*[é', '3', LONG);
    t.ok((await store.get('a:b', ['c']))[0] === value);
    t.strictSame(await store.list('a', 'b'), [['b:c', '2']]);
    t.strictSame(await store.list('a', '*'), [['*[é', '3']]);
    t.strictSame(await store.spaces('*'), []);
  });

  rule('a record ends with the lifetime of its last write', async (t, { store, advance }) => {
    await store.set('s', 'short', '1', LONG);
    await store.set('s', 'short', '1', SHORT);
    await store.set('s', 'renewed', '2', SHORT);
    await store.swap('s', 'renewed', '2', '2', LONG);
    await advance(2 * SHORT);
    t.strictSame(await store.get('s', ['short', 'renewed']), [undefined, '2']);
    t.strictSame(await store.list('s', ''), [['renewed', '2']]);
    t.equal(await store.swap('s', 'short', '1', 'x', LONG), false);
    t.equal(await store.swap('s', 'short', undefined, 'x', LONG), true);
  });

  rule('swap writes only over the expected value', async (t, { store }) => {
    t.equal(await store.swap('s', 'k', '', 'x', LONG), false);
    t.equal(await store.swap('s', 'k', undefined, '', LONG), true);
    t.equal(await store.swap('s', 'k', undefined, 'x', LONG), false);
    t.equal(await store.swap('s', 'k', 'wrong', 'x', LONG), false);
    t.equal(await store.swap('s', 'k', '', 'last', LONG), true);
    t.strictSame(await store.get('s', ['k']), ['last']);
  });

  rule('updates that race lose nothing', async (t, { store }) => {
    const increment = () => update(store, 's', 'n', LONG, (n) => String(Number(n ?? 0) + 1));
    await Promise.all(Array.from({ length: 20 }, increment));
    t.strictSame(await store.get('s', ['n']), ['20']);
  });

  rule('delete and drop touch only what they name', async (t, { store }) => {
    for (const space of ['t1', 't10', 'u']) for (const key of ['k', 'k2']) await store.set(space, key, space, LONG);
    t.strictSame((await store.spaces('t')).sort(), ['t1', 't10']);
    await store.delete('u', 'k');
    await store.delete('none', 'k');
    await store.drop('t1');
    await store.drop('none');
    t.strictSame(await store.list('u', ''), [['k2', 'u']]);
    t.strictSame(await store.get('t1', ['k', 'k2']), [undefined, undefined]);
    t.strictSame(await store.get('t10', ['k', 'k2']), ['t10', 't10']);
    t.strictSame((await store.spaces('')).sort(), ['t10', 'u']);
  });
}
