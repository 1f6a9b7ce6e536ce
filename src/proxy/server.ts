import fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { HOUR, type Clock } from '../clock.ts';
import type { Config } from '../config/config.ts';
import { describeFault } from '../engine/exchange.ts';
import { openState } from '../engine/state.ts';
import type { Report } from '../ledger/report.ts';
import type { Store } from '../store/store.ts';
import { handle, type Proxy } from './pipeline.ts';
import { createDispatcher } from './send.ts';

export interface ProxyOptions {
  config: () => Config;
  store: Store;
  now: Clock;
  report: (report: Report) => void;
  log: Logger;
}

/** The HTTP edge. Closing it lets open streams finish and be accounted for. */
export function createProxy({ config, store, now, report, log }: ProxyOptions): FastifyInstance {
  const proxy: Proxy = { config, report, log, state: openState(store, now), dispatcher: createDispatcher() };
  const open = new Set<Promise<void>>();
  let closing = false;

  // The request is taken before fastify looks at its body or its URL: judging those is the provider's business.
  const take = (request: FastifyRequest, reply: FastifyReply): void => {
    reply.hijack();
    const handling = handle(proxy, request.raw, reply.raw)
      .catch((error: unknown) => log.error(describeFault(error), 'toolpin could not account for a request'))
      .then(() => {
        open.delete(handling);
        if (closing) closeWhenIdle(reply);
      });
    open.add(handling);
  };
  const closeWhenIdle = ({ raw }: FastifyReply): void => {
    const close = (): void => void setImmediate(() => server.server.closeIdleConnections());
    if (raw.writableFinished || raw.destroyed) close();
    else raw.once('close', close);
  };

  const server = fastify({
    requestTimeout: HOUR,
    return503OnClosing: false,
    frameworkErrors: (_error, request, reply) => take(request, reply),
  });
  server.addHook('onRequest', (request, reply, _done) => take(request, reply));
  server.all('*', () => undefined);
  server.addHook('preClose', (done) => {
    closing = true;
    done();
  });
  server.addHook('onClose', async () => {
    await Promise.all(open);
    await proxy.state.agents.flush();
    await proxy.dispatcher.destroy();
  });
  return server;
}
