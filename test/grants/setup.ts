import type { Test } from 'tap';
import { createGuard, createIssuer, type NewGrant } from '../../src/grants/guard.ts';
import { type StackOptions, startStack } from '../support/toolpin.ts';

export const TOKENS = { TOOLPIN_ISSUER_TOKEN: 'issuer-secret', TOOLPIN_EXECUTOR_TOKEN: 'executor-secret' };
export const RUN = { agent: 'reviewer', user: 'u-1', phase: 'repair', ttl_seconds: 3600 };
export const GRANT = { tool: 'edit', resource: 'tree/**', ttl_seconds: 600 };

export function clientsOf(url: string) {
  const issuer = createIssuer({ url, token: TOKENS.TOOLPIN_ISSUER_TOKEN, timeoutMs: 20_000 });
  const guard = createGuard({ url, token: TOKENS.TOOLPIN_EXECUTOR_TOKEN, timeoutMs: 20_000 });

  /** `allow`, or the reason. */
  async function ask(runToken: string, tool = 'edit', resource = 'tree/a') {
    const decision = await guard.authorize({ runToken, tool, resource });
    return decision.allow ? 'allow' : decision.reason;
  }
  async function runWith(more: Partial<NewGrant> = {}) {
    const run = await issuer.startRun(RUN);
    return { run, token: run.token, grant: await issuer.grant(run.id, { ...GRANT, ...more }) };
  }
  return { issuer, guard, ask, runWith };
}

export async function startGrants(t: Pick<Test, 'teardown'>, options: StackOptions = {}) {
  const stack = await startStack(t, { ...options, env: { ...TOKENS, ...options.env } });
  const audit = () => stack.logs.map((line) => JSON.parse(line)).filter((line) => line.audit);
  return { ...stack, ...clientsOf(stack.proxy.adminUrl), audit };
}

export function tally(answers: string[]) {
  const counts: Record<string, number> = {};
  for (const answer of answers) counts[answer] = (counts[answer] ?? 0) + 1;
  return counts;
}
