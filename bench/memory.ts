import { once } from 'node:events';
import { createServer, request, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Command } from 'commander';
import { metricSum } from '../test/support/toolpin.ts';
import { wholeFrom } from './options.ts';
import { withOwner } from './owner.ts';
import { startToolpin, type Usage } from './speed/contenders.ts';
import { FORMATS } from './speed/formats.ts';
import { drive } from './speed/load.ts';
import { startProvider } from './speed/provider.ts';
import { bodyOf, makeTraffic, serialOf, SIZES } from './speed/traffic.ts';

const STEPS = 10;
const OPENED_AT_ONCE = 100;

const { streams, requests, tenants, idle } = new Command('npm run bench:memory --')
  .description("Measure toolpin's memory in front of a stub. A count of 0 leaves its part out.")
  .option('--streams <n>', 'streams held open', wholeFrom(0), 5000)
  .option('--requests <n>', 'requests sent', wholeFrom(0), 1_000_000)
  .option('--tenants <n>', 'tenants that send them', wholeFrom(1), 10_000)
  .option('--idle <n>', 'conversations left idle, with keep-warm off and on', wholeFrom(0), 10_000)
  .parse()
  .opts<Record<'streams' | 'requests' | 'tenants' | 'idle', number>>();
const format = FORMATS.chat;

function megabytes({ rss, anonymous }: Usage): Record<string, number> {
  return { 'resident MB': Math.round(rss / 1e6), "less mapped files' pages": Math.round(anonymous / 1e6) };
}

/** Each stream has had half of its events, and waits for the rest. */
async function holdStreams(): Promise<void> {
  await withOwner(async (owner) => {
    const { conversations, answer } = makeTraffic(format, SIZES.T, 'growing', 1, 1);
    const half = format.events(answer).slice(0, SIZES.T.events / 2);
    const begin = (response: ServerResponse): unknown =>
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(half.join(''));
    const provider = createServer((incoming, response) => incoming.resume().on('end', () => begin(response)));
    await once(provider.listen(0, '127.0.0.1'), 'listening');
    owner.teardown(() => provider.close().closeAllConnections());
    const toolpin = await startToolpin(owner, `http://127.0.0.1:${(provider.address() as AddressInfo).port}`);
    const idle = await toolpin.usage();

    async function open(index: number): Promise<void> {
      const url = toolpin.url + toolpin.prefix(format, `bench-${index}`) + format.path(true);
      const body = bodyOf(conversations[index % conversations.length]![0]!, serialOf(index));
      const outgoing = request(url, { method: 'POST', agent: false, headers: { authorization: 'Bearer sk-bench' } });
      const [reply] = (await once(outgoing.end(body), 'response')) as [IncomingMessage];
      if (reply.statusCode !== 200) throw new Error(`stream ${index} was answered with ${reply.statusCode}`);
      owner.teardown(() => reply.destroy());
      await once(reply.resume(), 'data');
    }
    for (let from = 0; from < streams; from += OPENED_AT_ONCE) {
      await Promise.all(Array.from({ length: Math.min(OPENED_AT_ONCE, streams - from) }, (_, i) => open(from + i)));
    }
    console.table({ idle: megabytes(idle), [`${streams} open streams`]: megabytes(await toolpin.usage()) });
  });
}

async function serveMany(): Promise<void> {
  await withOwner(async (owner) => {
    const provider = await startProvider(false);
    owner.teardown(() => provider.close());
    const traffic = makeTraffic(format, SIZES.S, 'growing', 1, 1);
    provider.answerWith(format, traffic.answer, false);
    const toolpin = await startToolpin(owner, provider.url, {}, ['--expose-gc']);
    const load = { format, traffic, stream: false, connections: 16, seconds: Infinity, tenants };
    const rows: Record<string, object> = {};
    let [served, cpuBefore] = [0, 0];
    for (let step = 0; step < STEPS; step++) {
      const run = await drive(toolpin, { requests: requests / STEPS, ...load });
      const usage = await toolpin.usage();
      rows[`${(served += run.requests)} requests`] = {
        ...megabytes(usage),
        'live heap MB': Math.round(usage.heap / 1e6),
        'CPU µs a request': Math.round((usage.cpuMicros - cpuBefore) / run.requests),
      };
      cpuBefore = usage.cpuMicros;
      console.error(`${served} of ${requests} requests: ${JSON.stringify(rows[`${served} requests`])}`);
    }
    console.log(`From ${tenants} tenants:`);
    console.table(rows);
  });
}

/** Conversations of one turn each, none of which goes on. The run ends before the first ping is due. */
async function leaveIdle(count: number): Promise<void> {
  const rows: Record<string, object> = {};
  for (const size of ['S', 'M'] as const) {
    for (const keepWarm of ['off', 'on']) {
      await withOwner(async (owner) => {
        const provider = await startProvider(false);
        owner.teardown(() => provider.close());
        const { conversations, answer } = makeTraffic(FORMATS.responses, SIZES[size], 'growing', 1, 1);
        const traffic = { answer, conversations: conversations.map((turns) => turns.slice(0, 1)) };
        provider.answerWith(FORMATS.responses, answer, false);
        const toolpin = await startToolpin(owner, provider.url, { TOOLPIN_KEEP_WARM: keepWarm }, ['--expose-gc']);
        const load = { format: FORMATS.responses, traffic, stream: false, connections: 16, seconds: Infinity };
        // A tenant whose conversations never go on soon gets no more pings, so each has only a few.
        await drive(toolpin, { ...load, requests: count, tenants: Math.ceil(count / 5) });
        const usage = await toolpin.usage();
        const scrape = await (await fetch(`${toolpin.adminUrl}/metrics`)).text();
        rows[`${size}, keep-warm ${keepWarm}`] = {
          ...megabytes(usage),
          'live heap MB': Math.round(usage.heap / 1e6),
          held: metricSum(scrape, 'toolpin_keep_warm_turns'),
          'no room': metricSum(scrape, 'toolpin_keep_warm_stops_total', { reason: 'memory' }),
        };
      });
    }
  }
  console.log(`With ${count} idle conversations:`);
  console.table(rows);
}

if (streams > 0) await holdStreams();
if (requests > 0) await serveMany();
if (idle > 0) await leaveIdle(idle);
