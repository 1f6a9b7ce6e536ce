import t from 'tap';
import { MINUTE } from '../../src/base/clock.ts';
import { unsureScales } from '../../src/cache/scales.ts';
import { NO_FACTS } from '../../src/domain/agent.ts';
import { ownPlan } from '../../src/domain/plan.ts';
import { toolList } from '../../src/domain/tool.ts';
import { charge, conversationOverBudget } from '../../src/planner/budget.ts';
import { choosePlan } from '../../src/planner/plan.ts';
import { shapeOf } from '../../src/planner/pricing.ts';
import { runShadows } from '../../src/planner/shadows.ts';
import { type Case, inputOf, list, NOW } from './input.ts';

function charged(given: Case, loss: number, written = 0) {
  const input = inputOf(given);
  const direct = shapeOf(input, ownPlan(input.prompt.tools, 'own-list'), 'direct');
  const costs = { gains: input.agent.stats.gains, loss, unexplained: 0, write: 1250 };
  return charge(input, { sent: direct, direct }, { input: 1000, cached: 0, written, output: 0 }, costs, 0);
}

t.test('a saving is not counted for tools that the app may have read too', async (t) => {
  t.equal(charged({ before: 'abc', tools: 'abd' }, -5000).loss, -2700);
  t.equal(charged({ before: 'abc', tools: 'abd' }, -1000).loss, 0, 'which never makes it a loss');
  t.equal(charged({ before: 'abc', tools: 'dab' }, -5000).loss, -5000);
  t.equal(charged({ before: 'abc', tools: 'abd', idleMinutes: 90 }, -5000).loss, -5000);
  t.equal(charged({ before: 'abc', tools: 'abd' }, 500).loss, 500);
});

t.test('a write on a model with no price is dearer only if the provider reports one', async (t) => {
  const unpriced = { tools: 'ab', model: 'gpt-5.6-canary' };
  t.same([charged(unpriced, 0).write, charged(unpriced, 0, 1000).write], [1000, 1250]);
  t.equal(charged({ tools: 'ab' }, 0).write, 1250);
});

t.test('a reply with no counts costs what it was lent, unless more was saved or none ever has counts', async (t) => {
  const lossAfter = (loss: number, scales?: object) => {
    const stats = { budget: { loss, unexplained: 0, write: 9000 }, facts: { ...NO_FACTS, scales } };
    const input = inputOf({ before: 'abc', tools: 'ab', stats });
    const costs = { gains: input.agent.stats.gains, loss: 0, unexplained: 0, write: 0 };
    return charge(input, runShadows(input, choosePlan(input)).shapes, undefined, costs, 0).loss;
  };
  t.same([lossAfter(-100, unsureScales()), lossAfter(-2000, unsureScales()), lossAfter(0)], [1250, 0, 0]);
});

t.test('a longer spelling of the same tools does not pass for a saving', async (t) => {
  const tools = toolList(list('ab').tools.map((tool) => ({ ...tool, byteHash: `${tool.name} `, tokens: 1100 })));
  const input = inputOf({ before: 'ab', tools: 'ab', prompt: { tools } });
  const { sent, direct } = runShadows(input, choosePlan(input)).shapes;
  t.same([sent.toolTokens, direct.toolTokens, direct.tokens], [2000, 2000, sent.tokens]);
});

t.test(
  'on a failing cache, an agent over budget gets no credit for promises, and its conversations no grace',
  async (t) => {
    const stops = (loss: number, count: number, minutesAgo = 1, read = 0) => {
      const stats = {
        budget: { loss, unexplained: 0, write: 10_000, misses: { count, at: NOW - minutesAgo * MINUTE } },
      };
      const sent = { read, toolTokens: 3000, instructionTokens: 1000 };
      return conversationOverBudget(inputOf({ before: 'abc', tools: 'ab', sent, stats, gains: { kept: 50_000 } }));
    };
    t.ok(stops(20_000, 2));
    t.notOk(stops(10_000, 2), 'within the budget');
    t.notOk(stops(30_000, 1), 'one miss may be chance');
    t.notOk(stops(30_000, 2, 31), 'the cache may be back');
    t.notOk(stops(30_000, 2, 1, 8000), 'this conversation read its history');
  },
);
