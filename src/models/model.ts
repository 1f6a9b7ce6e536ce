import { LRUCache } from 'lru-cache';
import { HOUR } from '../clock.ts';
import type { Upstream } from '../config/config.ts';
import { capabilitiesOf, type Capabilities } from './capabilities.ts';
import { publishedTariff, type Tariff } from './prices.ts';

const MAX_NAME_LENGTH = 200;
const DEPLOYMENT = /\/openai\/deployments\/([^/]+)\//;

export interface Model {
  /** The model's own name, where the request used an alias. */
  name: string;
  capabilities: Capabilities;
  tariff: Tariff | undefined;
}

const resolved = new WeakMap<Upstream, LRUCache<string, Model & { hour: number }>>();

/** Azure goes by the deployment in the path, whatever the body says. `path` is what follows the upstream's own. */
export function requestedModel({ url }: Upstream, path: string, named: string): string {
  return DEPLOYMENT.exec(url.pathname.replace(/\/$/, '') + path)?.[1] ?? named;
}

export function resolveModel(upstream: Upstream, requested: string, now: number): Model {
  let models = resolved.get(upstream);
  if (!models) resolved.set(upstream, (models = new LRUCache({ max: 1000 })));
  const alias = requested.slice(0, MAX_NAME_LENGTH);
  // Prices have start dates, and some have hours of the day.
  const hour = Math.floor(now / HOUR);
  let model = models.get(alias);
  if (model?.hour !== hour) {
    const name = upstream.aliases.get(alias) ?? alias;
    const capabilities = capabilitiesOf(name, upstream.url.hostname, upstream.capabilities, upstream.provider);
    const tariff = upstream.prices.find(({ matches }) => matches(name))?.tariff ?? publishedTariff(name, now);
    models.set(alias, (model = { name, capabilities, tariff, hour }));
  }
  return model;
}

/** The model as it serves a request whose markers ask for the longer lifetime. */
export function withLifetime(model: Model, ttlMs: number | undefined): Model {
  if (ttlMs === undefined) return model;
  const { name, capabilities, tariff } = model;
  return {
    name,
    capabilities: { ...capabilities, ttlMs },
    tariff: tariff && ((tokens) => ({ ...tariff(tokens), write: tariff(tokens).writeLong })),
  };
}
