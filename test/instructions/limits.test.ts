// What the repair may add to a prompt, and keep in the store.
import { inflateRawSync } from 'node:zlib';
import t from 'tap';
import { scopePrefix } from '../../src/domain/caller.ts';
import { keyFrom, unseal } from '../../src/state/sealed.ts';
import { decodeRecord } from '../../src/state/turn-record.ts';
import { writeConfig } from '../support/configured.ts';
import { type Api, APPS, CALL, ON, prompt, startApps } from './apps.ts';

// The limit of .taprc, for a run of this file alone.
t.setTimeout(180_000);

/** The records as they are, and each run of base64 in them decoded and, if it can be, inflated. */
function readings(record: string): string[] {
  return [
    record,
    ...[...new Set(record.match(/[\w+/-]{12,}/g))].flatMap((run) => {
      const bytes = Buffer.from(run, 'base64');
      try {
        return [bytes.toString('latin1'), inflateRawSync(bytes).toString('latin1')];
      } catch {
        return bytes.toString('latin1');
      }
    }),
  ];
}

async function playAll(t, env) {
  const apps = await startApps(t, { env });
  const ids: string[] = [];
  for (const api of Object.keys(APPS) as Api[]) {
    for (const name of ['Adaeze', 'Bohdan', 'Cyprian', 'Dagnija']) {
      const { say } = apps.talk(api);
      for (const plan of ['freebie', 'freebie', 'premium', 'premium', 'maximal']) {
        const { reply } = await say(prompt(`You help ${name}.`, 'Be kind.', `Plan: ${plan}`), CALL);
        ids.push(...JSON.stringify(reply).match(/(?<=_)[\da-f]{32}/g)!);
      }
    }
  }
  return { ...apps, ids, records: await apps.stored() };
}

await t.test('the store holds no text that can be read, and with the repair off none at all', async (t) => {
  const [on, off] = [await playAll(t, ON), await playAll(t, {})];
  for (const { records, logs, reports, ids } of [on, off]) {
    const kept = [...readings(records.join('\n')), ...logs, JSON.stringify(reports)].join('\n');
    t.notMatch(kept, /Adaeze|Bohdan|Cyprian|Dagnija|freebie|premium|maximal|close the books/);
    t.same(
      ids.filter((id) => kept.includes(id)),
      [],
    );
  }
  t.notMatch(off.records.join(), /"(seal|sealed)":/);

  const turn = on.records
    .map((record) => record.startsWith('{"turn"') && (decodeRecord(record)!.turn as any))
    .find((each) => each?.instructions?.seal);
  const [scope] = await on.store.spaces('scope/');
  const opens = (secret: string) =>
    turn.instructions.seal.keys.some(([, , key]) => unseal(keyFrom(secret, `${scope} `), key));
  t.ok(on.ids.some(opens), "an id of the conversation's opens its key");
  t.notOk([...new Set(on.records.join().match(/[\w-]{8,100}/g))].some(opens), 'no word of the store does');
});

await t.test('what a conversation stores for each turn does not grow with its changes', async (t) => {
  const { talk, stored } = await startApps(t);
  const { say } = talk('Messages');
  const sizes = [];
  for (let turn = 0; turn <= 120; turn++) {
    await say(prompt(`Step ${turn >> 1}`), CALL);
    // The page's history is left out, since a timer decides when that is written.
    if (turn % 40 === 0) sizes.push((await stored(scopePrefix())).join('').length);
  }
  const [first, last] = [sizes[1]! - sizes[0]!, sizes[3]! - sizes[2]!];
  t.ok(last < first * 1.25, `${first} bytes for the first 40 turns, and ${last} for the last`);
});

for (const api of ['Messages', 'Responses by id'] as const) {
  await t.test(`${api}: all that is added stays within max_lent_tokens`, async (t) => {
    const TOOLPIN_CONFIG = writeConfig(t, 'max_lent_tokens: 300');
    const { talk, sim } = await startApps(t, { env: { ...ON, TOOLPIN_CONFIG } });
    const [proxied, direct] = [talk(api), talk(api)];
    direct.through.url = sim.url;
    const added = [];
    for (let turn = 0; turn < 40; turn++) {
      const instructions = prompt(`Step ${turn >> 1} of the audit is under way.`);
      added.push((await proxied.say(instructions, CALL)).input - (await direct.say(instructions, CALL)).input);
    }
    t.ok(Math.max(...added) > 150 && Math.max(...added) <= 300, added.join());
  });
}

await t.test('a history that the provider holds gets few notes while the cache is down', async (t) => {
  const { talk, sim } = await startApps(t);
  sim.settings.cache = 'off';
  const [proxied, direct] = [talk('Responses by id'), talk('Responses by id')];
  direct.through.url = sim.url;
  const added = [];
  for (let turn = 0; turn < 30; turn++) {
    const instructions = prompt(`Step ${turn} of the audit is under way.`);
    added.push((await proxied.say(instructions, CALL)).input - (await direct.say(instructions, CALL)).input);
  }
  t.ok(added.at(-1)! > 0 && added.at(-1)! <= added[15]!, added.join());
});

await t.test('nothing is added to a prompt that nearly fills the context window', async (t) => {
  const TOOLPIN_CONFIG = writeConfig(t, 'upstreams: { anthropic: { capabilities: { context_tokens: 4500 } } }');
  const { talk, time } = await startApps(t, { env: { ...ON, TOOLPIN_CONFIG } });
  const { say } = talk('Messages');
  const turns = [];
  for (let turn = 0; turn < 8; turn++) turns.push(await say(prompt(time()), CALL));
  t.ok(turns.some(({ isOwn }) => !isOwn));
  t.ok(turns.at(-1)!.input > 4500 && turns.every(({ isOwn, input }) => isOwn || input < 4500));
});
