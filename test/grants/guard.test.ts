import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { Agent, OpenAIProvider, Runner, setTracingDisabled } from '@openai/agents';
import t, { type Test } from 'tap';
import { createGuard } from 'toolpin/guard';
import { readFileTool } from '../../examples/guard/agents-tool.ts';
import manifest from '../../package.json' with { type: 'json' };
import { tempFolder } from '../support/process.ts';
import { startUpstream } from '../support/upstream.ts';
import { startGrants, TOKENS } from './setup.ts';

// Traces would go to OpenAI's own host, whatever the base URL.
setTracingDisabled(true);

async function withFiles(t: Test) {
  const stack = await startGrants(t);
  const folder = tempFolder(t);
  mkdirSync(join(folder, 'open'));
  writeFileSync(join(folder, 'open/a'), 'public');
  writeFileSync(join(folder, 'b'), 'private');
  const { token } = await stack.runWith({ tool: 'read_file', resource: `${folder}/open/**` });
  return { ...stack, token, paths: ['open/a', 'open/../b', 'open/missing'].map((path) => `${folder}/${path}`) };
}

await t.test('toolpin/guard loads with no other file of the package, and has types', async (t) => {
  const folder = tempFolder(t);
  const installed = join(folder, 'node_modules/toolpin');
  const entry = manifest.exports['./guard'];
  mkdirSync(join(installed, 'dist/grants'), { recursive: true });
  for (const file of ['package.json', entry.default]) copyFileSync(file, join(installed, file));
  const args = ['--input-type=module', '-e', "console.log(Object.keys(await import('toolpin/guard')).join())"];
  const exported = execFileSync(process.execPath, args, { cwd: folder, env: {}, encoding: 'utf8' });
  t.equal(exported.trim(), 'Denied,IssuerError,createGuard,createIssuer');
  t.ok(existsSync(entry.types));
});

await t.test('all but a clear yes is a denial, and the function does not run', async (t) => {
  const server = await startUpstream();
  t.teardown(() => server.close());
  const never = t.captureFn(() => undefined);
  const call = (url, token = 'executor', runToken = 'run', timeoutMs = 20_000) =>
    createGuard({ url, token, timeoutMs }).wrap({ tool: 'edit', runToken, resource: 'a' }, never)();
  for (const [status, body] of [
    [200, '<html>'],
    [200, 'null'],
    [200, '{"allow":"true","correlation_id":"a"}'],
    [500, '{"allow":true,"correlation_id":"a"}'],
  ] as const) {
    server.next((response) => response.writeHead(status).end(body));
    await t.rejects(call(server.url), { name: 'Denied', reason: 'bad_reply' });
  }
  server.nextRaw((request) => request.socket.destroy());
  await t.rejects(call(server.url), { reason: 'unreachable' });
  server.nextRaw(() => undefined);
  await t.rejects(call(server.url, 'executor', 'run', 50), { reason: 'timeout' });

  const { adminUrl } = (await startGrants(t)).proxy;
  await t.rejects(call(adminUrl), { reason: 'bad_executor_token' });
  await t.rejects(call(adminUrl, TOKENS.TOOLPIN_EXECUTOR_TOKEN, ''), { reason: 'bad_request', message: /run_token/ });
  await t.rejects(call(adminUrl, TOKENS.TOOLPIN_EXECUTOR_TOKEN), { reason: 'unknown_run', correlationId: /^deny_/ });
  t.equal(never.calls.length, 0);
});

await t.test('a tool of the Agents SDK', async (t) => {
  const { token, paths, sim, proxy, audit } = await withFiles(t);
  const guard = createGuard({ url: proxy.adminUrl, token: TOKENS.TOOLPIN_EXECUTOR_TOKEN, timeoutMs: 20_000 });
  sim.settings.model = () => {
    const path = paths.shift();
    return path ? { calls: [{ name: 'read_file', arguments: JSON.stringify({ path }) }] } : { text: 'Done.' };
  };
  const modelProvider = new OpenAIProvider({ baseURL: `${proxy.url}/v1`, apiKey: 'sk-test' });
  const agent = new Agent({ name: 'Reader', model: 'gpt-5.6-luna', tools: [readFileTool(guard)] });
  const { newItems } = await new Runner({ modelProvider }).run(agent, 'Read.', { context: { runToken: token } });
  const outputs = newItems.flatMap((item) => (item.type === 'tool_call_output_item' ? [item.output] : []));
  t.match(outputs, [/^public$/, /read_file was denied: unsafe_resource/, /could not be read/]);

  const [allowed, succeeded, denied, next, failed] = audit().slice(2);
  t.match([succeeded, denied], [{ outcome: 'succeeded', correlation_id: allowed.correlation_id }, { allow: false }]);
  t.match(failed, { outcome: 'failed', correlation_id: next.correlation_id });
});

await t.test('an MCP server', async (t) => {
  const { token, paths, proxy } = await withFiles(t);
  const client = new Client({ name: 'host', version: '1.0.0' });
  t.teardown(() => client.close());
  const env = { ADMIN_URL: proxy.adminUrl, TOOLPIN_EXECUTOR_TOKEN: TOKENS.TOOLPIN_EXECUTOR_TOKEN };
  const args = ['--import', 'tsx', 'examples/guard/mcp-server.ts'];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
  const read = (path, _meta = {}) => client.callTool({ name: 'read_file', arguments: { path }, _meta });

  t.same(await read(paths[0], { 'toolpin/run': token }), { content: [{ type: 'text', text: 'public' }] });
  t.match(await read(paths[1], { 'toolpin/run': token }), { isError: true, content: [{ text: 'unsafe_resource' }] });
  t.match(await read(paths[0]), { isError: true, content: [{ text: 'was denied' }] });
});
