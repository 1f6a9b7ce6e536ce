import t from 'tap';
import { type Depth, packDepths, unpackDepths } from '../../src/ledger/depths.ts';

await t.test('depths come back to the second, across a turn whose last byte wraps', async (t) => {
  const at = Date.UTC(2100, 0, 1);
  const depths: Depth[] = [
    [2 ** 30 - 1, 10_000_000, at, 1030],
    [0, 0, at - 1000, 1015],
  ];
  t.strictSame(unpackDepths(packDepths(depths), 1030), depths);
  t.strictSame(unpackDepths(packDepths([[1, 2, at + 999, 0]]), 0), [[1, 2, at, 0]]);
});

await t.test('only the first 24 are kept', async (t) => {
  const depths = Array.from({ length: 30 }, (_, key): Depth => [key, 1, 0, 0]);
  t.strictSame(unpackDepths(packDepths(depths), 0), depths.slice(0, 24));
});
