import pino, { type Logger } from 'pino';
import { createAdmin } from './admin/server.ts';
import type { Clock } from './clock.ts';
import type { Config } from './config/config.ts';
import type { Report } from './ledger/report.ts';
import { listen } from './listen.ts';
import { createProxy } from './proxy/server.ts';
import { openStore } from './store/open.ts';
import type { Store } from './store/store.ts';
import { registerStoreMetrics } from './telemetry/store-metrics.ts';
import { createTelemetry } from './telemetry/telemetry.ts';

export interface ToolpinOptions {
  config: Config;
  now?: Clock;
  /** A store that is passed in stays open after `close`. */
  store?: Store;
  /** Silent by default. */
  log?: Logger;
  onReport?: (report: Report) => void;
}

export interface Toolpin {
  /** The proxy's origin, such as `http://127.0.0.1:8787`. */
  url: string;
  adminUrl: string;
  /** Lets open requests finish, and then stops. It may be called again. */
  close: () => Promise<void>;
}

/** Wires the proxy, the store, telemetry and the admin port together, and starts listening. */
export async function startToolpin(options: ToolpinOptions): Promise<Toolpin> {
  const { now = Date.now, log = pino({ enabled: false }), onReport } = options;
  const config = (): Config => options.config;
  const store = options.store ?? (await openStore(config().store, { now, log }));
  const telemetry = createTelemetry({ config, now, log });
  registerStoreMetrics(telemetry.metrics.registry, store);
  let closed: Promise<void> | undefined;

  function report(finished: Report): void {
    telemetry.record(finished);
    onReport?.(finished);
  }

  const proxy = createProxy({ config, store, now, log, report });
  const admin = createAdmin({ config, metrics: telemetry.metrics, isReady: () => !closed, storeHealth: store.health });

  // The admin port outlives the proxy, so that health checks pass while streams finish.
  async function stop(): Promise<void> {
    await proxy.close();
    await telemetry.close();
    await admin.close();
    if (!options.store) await store.close();
  }
  const close = (): Promise<void> => (closed ??= stop());

  try {
    const { host, port, adminPort } = config();
    const url = await listen(proxy, host, port, 'TOOLPIN_PORT');
    const adminUrl = await listen(admin, host, adminPort, 'TOOLPIN_ADMIN_PORT');
    return { url, adminUrl, close };
  } catch (error) {
    await close();
    throw error;
  }
}
