import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Test } from 'tap';
import type { Stack } from '../support/toolpin.ts';

/**
 * A hop between toolpin and the simulator that decides how a reply arrives. `none` sends it in one piece. The others
 * send the first event and wait until the app has its reply's head: then `pause` sends the rest, and `cut` hangs up.
 */
export async function startFaultyLink(t: Pick<Test, 'teardown'>, fault: 'none' | 'pause' | 'cut') {
  let stack: Stack;
  const app = new EventEmitter();
  // Every client here uses Node's fetch, which reports on this channel, so none needs a hook of its own.
  const onHead = ({ request }: any) => {
    if (String(request.origin) === stack.proxy.url) app.emit('head');
  };
  subscribe('undici:request:headers', onHead);

  async function pass(request, response) {
    const headers = { authorization: request.headers.authorization };
    const reply = await fetch(stack.sim.url + request.url, { method: 'POST', headers, body: await text(request) });
    const body = await reply.text();
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') });
    if (fault === 'none') return void response.end(body);
    const split = body.indexOf('\n\n') + 2;
    response.write(body.slice(0, split));
    await once(app, 'head');
    if (fault === 'cut') response.destroy();
    else response.end(body.slice(split));
  }

  const server = createServer((request, response) => void pass(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => {
    unsubscribe('undici:request:headers', onHead);
    server.close().closeAllConnections();
  });
  return {
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    connect: (started: Stack) => void (stack = started),
  };
}
