import assert from 'node:assert/strict';
import { promise, type Turn, type World } from './play.ts';
import { withSteps } from './scenario.ts';

/** Once a record is lost, nothing can tell a conversation from one that is alike. */
function mayBorrow(turn: Turn, from: Turn) {
  if (from.scope !== turn.scope || from.attempts.every(({ status }) => status !== 200)) return false;
  const confusable = turn.stateLost && turn.alike && from.alike;
  return turn.tenant !== undefined || from.conversation === turn.conversation || confusable;
}

function checkTurns(turns: Turn[], count: World['count']) {
  for (const [index, turn] of turns.entries()) {
    const sources = turns.slice(0, index).filter((from) => mayBorrow(turn, from));
    for (const name of turn.lent) {
      const owners = sources.filter(({ asked }) => asked.seen.get(name) === turn.sent.seen.get(name));
      assert.ok(owners.length > 0, `turn ${index} was lent ${name}`);
      count('lent within a conversation', turn.tenant === undefined);
      count(
        'lent across a tenant',
        owners.every(({ conversation }) => conversation !== turn.conversation),
      );
    }
  }
}

promise(
  'a definition stays in its scope, and without a tenant in its conversation',
  { 'lent within a conversation': 5, 'lent across a tenant': 2 },
  async (scenario, { play, count }) => checkTurns(await play(scenario), count),
);

promise(
  'conversations that are alike borrow nothing from each other',
  { 'lent within a conversation': 10 },
  async (scenario, { play, count }) => {
    const twin = { key: 0, tenant: undefined, agent: 0, link: 0, alike: true };
    const conversations = scenario.conversations.map((each) => ({ ...each, ...twin }));
    const calm = { wish: undefined, choice: undefined, masks: 'obey', store: 'up', pause: 1000 } as const;
    checkTurns(await play(withSteps({ ...scenario, conversations }, calm)), count);
  },
);
