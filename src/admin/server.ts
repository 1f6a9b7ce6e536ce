import Fastify, { type FastifyInstance } from 'fastify';
import { grantRoutes } from '../grants/routes.ts';
import type { Journal } from '../reporting/journal/journal.ts';
import type { Metrics } from '../reporting/metrics.ts';
import { NO_SCHEMAS } from '../server/no-schemas.ts';
import type { StoreHealth } from '../store/store.ts';
import { adminApi } from './api.ts';
import { refuseForeignPages, requireScraper } from './guard.ts';
import { statusPage, type StatusSources } from './page/routes.ts';

export interface AdminOptions extends StatusSources {
  metrics: Metrics;
  journal: Journal;
  /** Is told of a purge, to forget what else is held of the tenant. */
  onPurge?: (tenant: string) => Promise<void>;
  /** Whether the proxy takes new requests. */
  isReady: () => boolean;
  storeHealth?: StoreHealth;
}

export function createAdmin(options: AdminOptions): FastifyInstance {
  const { config, state, metrics, journal, isReady, storeHealth } = options;
  const admin = Fastify({ ...NO_SCHEMAS, forceCloseConnections: true });

  admin.addHook('onRequest', async (_request, reply) => {
    reply.headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' });
  });
  admin.addHook('onRequest', refuseForeignPages(config));
  admin.register(async (api) => adminApi(api, config, state, journal, options.onPurge), { prefix: '/api' });
  const { grants } = options;
  if (grants) admin.register(async (api) => grantRoutes(api, config, grants));
  statusPage(admin, options);

  admin.get('/metrics', { onRequest: requireScraper(config) }, async (_request, reply) =>
    reply.type(metrics.registry.contentType).send(await metrics.scrape()),
  );
  admin.get('/healthz', async () => 'ok\n');
  admin.get('/readyz', async (_request, reply) => {
    if (!isReady()) return reply.code(503).send('not ready\n');
    // Replicas share their store, so failing here would take them all out of service at once.
    return storeHealth?.up === false ? 'ready, but the store is down\n' : 'ready\n';
  });
  admin.setNotFoundHandler(async (_request, reply) =>
    reply
      .code(404)
      .send({ error: "this is toolpin's admin port, which serves /, /metrics, /healthz, /readyz and /api" }),
  );
  return admin;
}
