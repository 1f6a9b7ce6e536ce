import t from 'tap';
import { decodeRecord, encodeRecord } from '../../src/state/turn-record.ts';

/** Every member is set, and no two alike, so that two which changed places would show. */
const turn = {
  conversation: 'c',
  number: 7,
  agent: 'a',
  runConversation: 'r',
  sent: {
    at: 1_800_000_000_000,
    model: 'm',
    settings: { effort: '#1' },
    sideSettings: { beta: '#2' },
    instructions: 'i',
    stable: { hash: 'h', movedTokens: 1, noteTokens: 2 },
    declared: 'd',
    list: 'l',
    key: 3,
    prefixHash: 'p',
    tokens: 4,
    toolTokens: 5,
    instructionTokens: 6,
    cacheable: 8,
    basis: 'written',
    read: 0,
    covered: { staticPrefix: false, history: true },
    everMarked: true,
    servedBy: { host: 'x', model: 'y' },
    ttlMs: 9,
    warming: { longTtl: true, pings: 2 },
  },
  history: { length: 10, items: ['b', 'tail'], restated: 11, bytes: 12 },
  reply: { digests: ['g'], reasoned: true },
  tools: { layout: { list: 'l', tokens: 13 }, declaredSet: 14, churn: 15, owned: 'o' },
  instructions: { held: 16 },
  limits: { mode: 'auto', loss: -17 },
  trend: { began: 18 },
  cache: [
    [19, 20, 1_800_000_000_000, 7],
    [21, -22, 1_799_999_940_000, 5],
    // Written by a replica whose clock is ahead.
    [23, 24, 1_800_000_000_500, 6],
  ],
  shadows: { kept: { list: 'k', tokens: 25, changes: ['e'] }, pin: { list: 'n', tokens: 26, changes: ['f'] } },
};
const plain = (value) => JSON.parse(JSON.stringify(value));

await t.test('a record comes back as it was stored', async (t) => {
  const record = { turn, common: [1, 2], withheld: 1 };
  t.strictSame(decodeRecord(encodeRecord(record)), record);
  t.strictSame(decodeRecord(encodeRecord({ failedWith: 'w' })), { failedWith: 'w' }, 'also with no turn');
  t.strictSame(decodeRecord(JSON.stringify(record)), record, 'also with names for all its members');
});

await t.test('an absent member does not come back as null', async (t) => {
  const absent = { sideSettings: undefined, stable: undefined, read: undefined, everMarked: undefined };
  const bare = {
    ...turn,
    runConversation: undefined,
    instructions: undefined,
    sent: { ...turn.sent, ...absent, servedBy: undefined, warming: undefined },
    shadows: { kept: { list: 'k', tokens: 25 } },
  };
  t.strictSame(plain(decodeRecord(encodeRecord({ turn: bare }))), plain({ turn: bare }));
});
