import t from 'tap';
import { ENDPOINTS } from '../../bench/faults/endpoints.ts';
import { fuzzRequests } from '../../bench/fuzz/requests.ts';

await t.test('mutated requests cause no fault and stay JSON, and ambiguous ones go as they came', async (t) => {
  const { counts } = await fuzzRequests(1, 600);
  t.ok(counts['ambiguous, and sent as it came'] > 40);
  for (const { format } of ENDPOINTS) t.ok(counts[`rewritten: ${format.name}`] > 10, format.name);
});
