import t from 'tap';
import { fuzzScanner } from '../../bench/fuzz/scanner.ts';

await t.test('the scanner agrees with JSON.parse on sound and damaged documents', async (t) => {
  const { counts } = await fuzzScanner(1, 6000);
  t.ok(counts['same spans and values'] > 2000);
  t.ok(counts['refused by both'] > 1000);
  t.ok(counts['refused for a repeated key'] > 10);
});
