import t from 'tap';
import { HOUR } from '../../src/base/clock.ts';
import { isRollout, trendAfter } from '../../src/diagnosis/rollout.ts';
import { sent } from './sent.ts';

t.test('shifts count the new versions in a row', async (t) => {
  let turn;
  const shifts = 'ABCCDA'.split('').map((instructions) => {
    const now = sent({ instructions });
    turn = { sent: now, trend: trendAfter(turn, undefined, now, false) };
    return turn.trend.shifts;
  });
  t.same(shifts, [undefined, 1, 2, undefined, 1, undefined]);
});

t.test("a model switch is neither an unexplained miss nor a change of toolpin's", async (t) => {
  const before: any = { sent: sent(), trend: {} };
  t.has(trendAfter(before, undefined, sent({ model: 'other', key: 2 }), true), {
    missed: undefined,
    ownChanges: undefined,
  });
  t.has(trendAfter(before, undefined, sent({ list: 'abcd', key: 2 }), true), { missed: undefined, ownChanges: 1 });
  t.has(trendAfter(before, undefined, sent(), true), { missed: true, ownChanges: undefined });
});

const deploy = {
  before: {},
  after: { began: 0, shifts: 1 },
  isShift: true,
  firstSeenAt: 5,
  startsSo: false,
  isWarmNow: false,
};
for (const [name, cause, more, expected] of [
  ['a change that another conversation has made', 'instructions_changed', {}, true],
  ['the first to make it', 'instructions_changed', { firstSeenAt: undefined }, false],
  ['the first on this replica', 'instructions_changed', { firstSeenAt: undefined, isWarmNow: true }, true],
  [
    'the first, to a version that starts have',
    'instructions_changed',
    { firstSeenAt: undefined, startsSo: true },
    true,
  ],
  ['a third new version in a row', 'instructions_changed', { after: { began: 0, shifts: 3 } }, false],
  ['a return to an earlier version', 'tools_removed', { after: { began: 9 } }, true],
  ['a step that new conversations take too', 'tools_added', { after: { began: 9, shifts: 1 } }, false],
  [
    'the same, while both versions start conversations',
    'tools_added',
    { after: { began: 9, shifts: 1 }, startsSo: true },
    true,
  ],
  ['the same, an hour on', 'tools_added', { after: { began: HOUR, shifts: 1 }, startsSo: true }, false],
  ['an edit of the history', 'history_changed', { isShift: false }, false],
  ['a start with new instructions', 'instructions_changed', { before: undefined }, false],
  ['a start beside the one that wrote them', 'instructions_changed', { before: undefined, isWarmNow: true }, true],
  ["toolpin's change", 'toolpin', {}, true],
  ["toolpin's third", 'toolpin', { after: { ownChanges: 3 } }, false],
  ["the provider's miss", 'provider', {}, false],
] as const) {
  t.equal(isRollout({ cause }, { ...deploy, ...more }), expected, name);
}
