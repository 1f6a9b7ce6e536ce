import Fastify, { type FastifyInstance } from 'fastify';
import type { Config } from '../config/config.ts';
import { isForeign, isLoopback } from '../proxy/origin.ts';
import type { StoreHealth } from '../store/store.ts';
import type { Metrics } from '../telemetry/metrics.ts';

export interface AdminOptions {
  config: () => Config;
  metrics: Metrics;
  /** Whether the proxy takes new requests. */
  isReady: () => boolean;
  storeHealth?: StoreHealth;
}

export function createAdmin({ config, metrics, isReady, storeHealth }: AdminOptions): FastifyInstance {
  const admin = Fastify({ forceCloseConnections: true });

  admin.addHook('onRequest', async (request, reply) => {
    reply.headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
    if (isLoopback(config().host) && isForeign(request.headers)) {
      return reply.code(403).send({ error: 'toolpin listens on loopback, so Host and Origin must be loopback names' });
    }
    return undefined;
  });

  admin.get('/metrics', async (_request, reply) =>
    reply.type(metrics.registry.contentType).send(await metrics.scrape()),
  );
  admin.get('/healthz', async () => 'ok\n');
  admin.get('/readyz', async (_request, reply) => {
    if (!isReady()) return reply.code(503).send('not ready\n');
    // Replicas share their store, so failing here would take them all out of service at once.
    return storeHealth?.up === false ? 'ready, but the store is down\n' : 'ready\n';
  });
  admin.setNotFoundHandler(async (_request, reply) =>
    reply.code(404).send({ error: "this is toolpin's admin port, which serves /metrics, /healthz and /readyz" }),
  );
  return admin;
}
