// A code-review agent in three phases. Masks keep its cache warm, and grants decide what its tools may do.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Agent, type AgentInputItem, OpenAIResponsesModel, run as runAgent, setTracingDisabled } from '@openai/agents';
import OpenAI from 'openai';
import { createGuard, createIssuer } from 'toolpin/guard';
import { BRANCH, createRepository, git } from './repository.ts';
import { type Move, startStage } from './stage.ts';
import { createTools } from './tools.ts';

// Traces would go to OpenAI's own host.
setTracingDisabled(true);

const READING = ['search_repo', 'read_file', 'list_checks'];
const OFFERED = {
  triage: READING,
  repair: [...READING, 'edit_file', 'run_tests'],
  publish: [...READING, 'open_pull_request'],
};
// Repeated to stand for a real prompt: providers cache nothing under about 1,000 tokens.
const INSTRUCTIONS = 'Find why the checks fail, make the smallest repair, and propose it for review. '.repeat(100);
const FIX = { from: 'sum - price', to: 'sum + price' };
const PULL_REQUEST: Move = ['open_pull_request', { branch: BRANCH, title: 'Add the prices in total' }];

const folder = mkdtempSync(join(tmpdir(), 'toolpin-review-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
const repository = createRepository(folder);
const stage = await startStage(folder);
const { url, adminUrl } = stage.toolpin;

// The issuer says what this run may do.
const issuer = createIssuer({ url: adminUrl, token: stage.tokens.issuer });
const run = await issuer.startRun({ agent: 'code-review', user: 'maintainer', phase: 'triage', ttl_seconds: 900 });
const grant = (tool: string, resource: string, more = {}) =>
  issuer.grant(run.id, { tool, resource, ttl_seconds: 900, ...more });
await grant('search_repo', 'checkout');
await grant('list_checks', 'checkout');
await grant('read_file', 'checkout/**');
await grant('edit_file', 'worktree/**', { phases: ['repair'] });
await grant('run_tests', 'worktree', { phases: ['repair'] });
const publishing = await grant('open_pull_request', `remote.git#${BRANCH}`, {
  phases: ['publish'],
  uses: 1,
  needs_approval: true,
});

// The executor asks at each call.
const { tools, call } = createTools(
  repository,
  createGuard({ url: adminUrl, token: stage.tokens.executor }),
  run.token,
);
stage.pin(tools);

// The agent holds only the run's token.
const client = new OpenAI({
  baseURL: `${url}/v1`,
  apiKey: 'simulated',
  defaultHeaders: { 'x-toolpin-run': run.token },
});
const model = new OpenAIResponsesModel(client, 'gpt-5.6-luna');
let history: AgentInputItem[] = [];

async function turn(phase: keyof typeof OFFERED, request: string, script: Move[]): Promise<void> {
  console.log(`\n${phase}: ${request}`);
  await issuer.setPhase(run.id, phase);
  stage.willCall(script);
  const offered = tools.filter(({ name }) => OFFERED[phase].includes(name));
  const agent = new Agent({ name: 'Reviewer', model, instructions: INSTRUCTIONS, tools: offered });
  const result = await runAgent(agent, [...history, { role: 'user', content: request }]);
  history = result.history;
  const { inputTokens, inputTokensDetails } = result.rawResponses[0]!.usage;
  console.log(`  cache: its first request read ${inputTokensDetails[0]!.cached_tokens} of ${inputTokens} tokens`);
}

await turn('triage', 'Why do the checks fail?', [
  ['list_checks'],
  ['search_repo', { text: 'total' }],
  ['read_file', { path: 'checkout/total.mjs' }],
]);
await turn('repair', 'Repair it.', [
  ['run_tests'],
  ['edit_file', { path: 'checkout/total.mjs', ...FIX }],
  ['edit_file', { path: 'worktree/../checkout/total.mjs', ...FIX }],
  ['edit_file', { path: 'worktree/total.mjs', ...FIX }],
  ['run_tests'],
]);
await turn('publish', 'Open a pull request.', [PULL_REQUEST]);

console.log('\nA call that was queued during repair reaches the executor late.');
await call('edit_file', { path: 'worktree/total.mjs', from: FIX.to, to: FIX.from });

await issuer.approve(publishing.id, 'maintainer');
await turn('publish', 'I have approved it.', [PULL_REQUEST, PULL_REQUEST]);
await issuer.endRun(run.id);

console.log(`\nThe pull request holds: ${git(repository.remote, 'log', '--format=%s', 'main..refs/pull/1/head')}`);
console.log(`The checkout is ${git(repository.checkout, 'status', '--short') ? 'changed' : 'untouched'}.`);
console.log('The provider and its token counts are simulated.');
await stage.close();
