import fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { HOUR } from '../base/clock.ts';
import { describeFault } from '../base/fault.ts';
import { handle, type Proxy } from './http.ts';
import { NO_SCHEMAS } from './no-schemas.ts';
import { MAX_HEADER_BYTES } from './outbound.ts';
import { ProxyRequest, Sockets } from './websocket/sockets.ts';

const NO_HTTP_2 =
  "an app spoke HTTP/2, and toolpin serves HTTP/1.1. In AWS's SDK for JavaScript, give the client requestHandler: new NodeHttpHandler()";

/** Such a client shows its user no more than "Protocol error". The warning comes once. */
function warnOfHttp2(log: Logger): (error: Error & { rawPacket?: Buffer }) => void {
  let hasWarned = false;
  return ({ rawPacket }) => {
    if (hasWarned || !rawPacket?.toString('latin1', 0, 12).startsWith('PRI * HTTP/2')) return;
    hasWarned = true;
    log.warn(NO_HTTP_2);
  };
}

/** The HTTP edge. Closing it lets open streams finish and be accounted for. */
export function createProxy(proxy: Proxy): FastifyInstance {
  const { log } = proxy;
  const open = new Set<Promise<void>>();
  let closing = false;

  const sockets = new Sockets(proxy);

  const track = (work: Promise<void>, sent?: () => unknown): void => {
    const handling = work
      .catch((error: unknown) => log.error(describeFault(error), 'toolpin could not account for a request'))
      .then(sent)
      .then(() => {
        open.delete(handling);
        if (closing) dropConnections();
      });
    open.add(handling);
  };
  // The request is taken before fastify looks at its body or its URL: judging those is the provider's business.
  const take = (request: FastifyRequest, reply: FastifyReply): void => {
    reply.hijack();
    const app = reply.raw;
    track(handle(proxy, request.raw, app), () =>
      app.destroyed || request.raw.socket.destroyed ? undefined : new Promise((sent) => app.once('close', sent)),
    );
  };
  const dropConnections = (): void => {
    if (open.size === 0) server.server.closeAllConnections();
  };

  const server = fastify({
    ...NO_SCHEMAS,
    http: { IncomingMessage: ProxyRequest, maxHeaderSize: MAX_HEADER_BYTES },
    requestTimeout: HOUR,
    return503OnClosing: false,
    frameworkErrors: (_error, request, reply) => take(request, reply),
  });
  server.addHook('onRequest', (request, reply, _done) => take(request, reply));
  server.all('*', () => undefined);
  server.server.on('upgrade', (request, _socket, head) => track(sockets.serve(request, head)));
  server.server.on('clientError', warnOfHttp2(log));
  server.addHook('preClose', (done) => {
    closing = true;
    sockets.drain();
    // Node's version closes a connection whose reply is still being sent, and keeps one that was never used.
    server.server.closeIdleConnections = dropConnections;
    dropConnections();
    done();
  });
  server.addHook('onClose', async () => {
    await Promise.all(open);
    await proxy.state.flush();
  });
  return server;
}
