import t from 'tap';
import { skip, startLlama } from '../support/llama.ts';
import { probe } from './setup.ts';

for (const api of ['responses', 'chat']) {
  t.test(`${api}: against llama.cpp`, { skip, timeout: 120_000 }, async (t) => {
    const llama = await startLlama(t);
    const flags = { api, model: 'tiny', budget: 400_000 };
    const { error, result, verdicts } = await probe(llama.baseURL, flags, { env: { OPENAI_API_KEY: '' } });
    t.equal(error, undefined);
    t.comment(JSON.stringify(verdicts), result.tokens);
    // Its cache matches any prefix, and the test model cannot call a tool.
    t.has(verdicts, {
      repeat: 'kept',
      remove: 'partly kept',
      reorder: 'lost',
      opening: 'kept',
      turn_removed: 'lost',
      mask_obeyed: 'unknown',
    });
    const evaluated = result.calls.reduce((sum, { input, cached }) => sum + input - cached, 0);
    t.equal(evaluated, (await llama.counters()).evaluated, "the counts agree with the server's own");
  });
}
