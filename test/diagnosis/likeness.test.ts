// Conversations start with the same tools, and with instructions that may or may not be versions of one prompt.
import t from 'tap';
import { forChat, prose, startRaw, user } from '../pipeline/raw.ts';
import { words } from '../pipeline/setup.ts';

const { app } = await startRaw(t);
const TOPICS = ['billing', 'travel', 'hiring', 'legal', 'repairs', 'payroll'];
const rules = (topic, count = 30) =>
  Array.from({ length: count }, (_, n) => prose(50, `Rule ${n} of ${topic}:`)).join('\n');
const [COLD, CHANGED] = ['cold', 'instructions_changed'];

const CASES: [string, (n: number) => string, string[]][] = [
  ['unrelated prompts', (n) => rules(TOPICS[n]), [COLD, COLD, COLD, COLD]],
  ['a line in common', (n) => `${rules(TOPICS[n])}\nBe brief.`, [COLD, COLD, COLD, COLD]],
  ["a user's name", (n) => `User: ${TOPICS[n]}\n${rules('all')}`, [COLD, CHANGED, CHANGED, CHANGED]],
  ['a name in a prompt of one line', (n) => prose(1500, TOPICS[n]), [COLD, CHANGED, CHANGED, CHANGED]],
  ['retrieved text', (n) => `Answer from this.\n${rules(TOPICS[n])}`, [COLD, CHANGED, CHANGED, CHANGED]],
  ['two prompts with names', (n) => `User: ${TOPICS[n]}\n${rules(TOPICS[n % 2])}`, [COLD, COLD, CHANGED, CHANGED]],
];

for (const [name, systemOf, expected] of CASES) {
  t.test(name, async (t) => {
    const post = app();
    const found: string[] = [];
    for (const n of expected.keys()) {
      const messages = [{ role: 'system', content: systemOf(n) }, user(words())];
      const { report } = await post('/v1/chat/completions', { model: 'gpt-5.6-luna', tools: forChat(), messages });
      found.push(report.miss?.cause ?? report.outcome);
    }
    t.same(found, expected);
  });
}
