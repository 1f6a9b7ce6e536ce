// Each case takes the setting from a miss's advice, word for word, and plays the same app under it.
import { writeFileSync } from 'node:fs';
import t from 'tap';
import { parse, stringify } from 'yaml';
import { MINUTE } from '../../src/base/clock.ts';
import { loadConfig } from '../../src/config/load.ts';
import { startRaw } from '../pipeline/raw.ts';
import { TOOLS } from '../pipeline/setup.ts';
import { writeConfig } from '../support/configured.ts';
import { localEnv } from '../support/toolpin.ts';
import { type App, playOn } from './play.ts';

const TOOLPIN_CONFIG = writeConfig(t, '');
const stack = await startRaw(t, { env: { TOOLPIN_CONFIG } });
const CODING_AGENT = { 'user-agent': 'claude-cli/2.1.0' };
const CLAUDE = 'claude-opus-5';

async function play(yaml: string, app: App, [talks, turns]: number[], { env = {}, headers = {} } = {}) {
  writeFileSync(TOOLPIN_CONFIG, yaml);
  t.ok(stack.proxy.reload(() => loadConfig({ ...localEnv(`${stack.sim.url}/v1`), TOOLPIN_CONFIG, ...env })));
  return playOn(stack, (at) => ({ tenant: 'shop', ...app(at) }), talks!, turns!, headers);
}

function following(advice: string, yaml: string) {
  const [, name, value] = /start toolpin with (\w+)=(\w+)\./.exec(advice) ?? [];
  const [, line = ''] = /put "(.+)" in toolpin's config file/.exec(advice) ?? [];
  const mode = advice.includes('leave observe mode') ? { mode: 'auto' } : {};
  return { yaml: stringify({ ...parse(yaml), ...parse(line), ...mode }), env: name ? { [name]: value } : {} };
}

const pausing =
  (model, minutes): App =>
  () => ({ model, pauseMs: minutes * MINUTE });
const ownKeys: App = ({ talk }) => ({ extra: { prompt_cache_key: `user-${talk}` } });
const stamped =
  (model): App =>
  ({ n }) => ({ model, system: `It is 09:${10 + n}.` });
const STEPS = ['Greet.', 'Ask for the order.', 'Look it up.', 'Offer a refund.', 'Say goodbye.'];
const shrinking: App = ({ turn }) => ({ system: ['You run a shop.', 'Be brief.', ...STEPS.slice(turn)].join('\n') });
const OPTED_OUT = 'long_ttl: off\ntenants: { shop: { keep_warm: off } }';

/** The advice, the config, the app, and its conversations and turns. */
const CASES: [string, string, App, number[]][] = [
  [
    'keep_warm repair would have prevented this miss: start toolpin with TOOLPIN_KEEP_WARM=on.',
    '',
    pausing('gpt-5.6-luna', 40),
    [1, 5],
  ],
  ['start toolpin with TOOLPIN_KEEP_WARM=on.', '', pausing(CLAUDE, 70), [1, 6]],
  ['put "long_ttl: on" in', 'long_ttl: off', pausing(CLAUDE, 30), [1, 8]],
  ['long_ttl repair would have prevented this miss: leave observe mode.', 'mode: observe', pausing(CLAUDE, 30), [1, 8]],
  [
    'leave observe mode, and start toolpin with TOOLPIN_KEEP_WARM=on',
    'mode: observe',
    pausing('gpt-5.6-luna', 40),
    [1, 5],
  ],
  ['put "tenants: { shop: { keep_warm: on } }" in', OPTED_OUT, pausing('gpt-5.6-luna', 40), [1, 5]],
  ['put "share_cache_key: on" in', '', ownKeys, [5, 1]],
  ['itself. The stabilize_instructions repair would have prevented this miss', '', stamped('gpt-5.6-luna'), [1, 6]],
  ['start toolpin with TOOLPIN_STABILIZE_INSTRUCTIONS=on.', '', stamped(CLAUDE), [5, 1]],
  ['leave observe mode, and start toolpin with TOOLPIN_STABILIZE', 'mode: observe', stamped(CLAUDE), [1, 6]],
];

for (const [words, yaml, app, size] of CASES) {
  t.test(words, async (t) => {
    const faulty = await play(yaml, app, size, { headers: CODING_AGENT });
    const advice = faulty.advice.at(-1)!;
    t.match(advice, words);
    t.notMatch(advice, /send|Move|Give|makers/, "a coding agent's user is not told to change its requests");
    const changed = following(advice, yaml);
    const mended = await play(changed.yaml, app, size, changed);
    t.equal(mended.last.outcome, 'hit');
    t.ok(mended.dollars < faulty.dollars, `it pays ${mended.dollars} for ${faulty.dollars}`);
  });
}

t.test("an app's author is told both ways", async (t) => {
  const { advice } = await play('', pausing('gpt-5.6-luna', 40), [1, 2]);
  t.match(advice, [/^If such pauses are usual, send .*\. The keep_warm repair would have prevented this miss: /]);
});

t.test('once toolpin asks for the hour, nothing is left to do', async (t) => {
  const { advice, last } = await play('', pausing(CLAUDE, 30), [1, 6], { headers: CODING_AGENT });
  t.match(advice.at(-1), /cache\. toolpin now asks for the hour, which outlasts such a pause\.$/);
  t.equal(last.outcome, 'hit');
});

t.test('the advice says that it cannot tell whether words were only removed', async (t) => {
  const { advice } = await play(
    '',
    ({ n }) => ({ system: `Never refund an order${n < 2 ? ' or a fee' : ''}.` }),
    [1, 3],
  );
  t.match(advice, [/would have prevented this miss, unless the change only removed words: start toolpin/]);
});

t.test("stable instructions write a head that has shown its worth, though the app's own is warm", async (t) => {
  const { last } = await play('stabilize_instructions: on', shrinking, [6, 5]);
  t.match(last, { outcome: 'hit', repairs: ['markers', 'stabilize_instructions'] });
});

const edited = (n) => TOOLS.with(0, { ...TOOLS[0]!, description: `Version ${n}.` });
const UNHELPED: [string, string, App, number[], object?][] = [
  ['a pause of twenty hours', 'long_ttl: off', pausing(CLAUDE, 1200), [1, 4]],
  ['a model that takes no ping', '', pausing('gpt-5.4', 40), [1, 4]],
  ['a request that takes no ping', '', () => ({ pauseMs: 40 * MINUTE, extra: { moderation: {} } }), [1, 4]],
  ['a tool that changed in the pause', '', ({ n }) => ({ pauseMs: 40 * MINUTE, tools: edited(n) }), [1, 4]],
  ['a model that takes no later system message', '', stamped('claude-sonnet-4-6'), [1, 5]],
  ['instructions that are rewritten', '', ({ n }) => ({ system: `Version ${n} of a rule.\n`.repeat(300) }), [1, 4]],
  ['lines that are removed one by one', '', shrinking, [4, 5]],
  ['the holdout', 'holdout_percent: 100', pausing('gpt-5.6-luna', 40), [1, 4]],
  [
    'one pause in many brief conversations',
    'long_ttl: off',
    ({ n }) => ({ model: CLAUDE, pauseMs: n === 29 ? 10 * MINUTE : 1000 }),
    [15, 2],
  ],
  ['a cache key for each user, with no tenant', '', (at) => ({ ...ownKeys(at), tenant: 'none' }), [4, 1]],
  ['a cache key that also routes', '', (at) => ({ ...ownKeys(at), model: 'gpt-5.4' }), [4, 1]],
];

for (const [name, yaml, app, size] of UNHELPED) {
  t.test(`no repair is named for ${name}`, async (t) => {
    const { advice } = await play(yaml, app, size);
    t.ok(advice.length > 0, 'it missed');
    t.notMatch(advice.join('\n'), 'would have prevented');
  });
}
