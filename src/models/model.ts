import { LRUCache } from 'lru-cache';
import { HOUR } from '../clock.ts';
import type { Upstream } from '../config/config.ts';
import { capabilitiesOf, type Capabilities, type Retention } from './capabilities.ts';
import { pricedTier, publishedTariff, type Tariff } from './prices.ts';

const MAX_NAME_LENGTH = 200;
const DEPLOYMENT = /\/openai\/deployments\/([^/]+)\//;

export interface Model {
  /** The model's own name, where the request used an alias. */
  name: string;
  capabilities: Capabilities;
  tariff: Tariff | undefined;
}

/** What a request asks of the provider that changes its model's cache or price. */
export interface Terms {
  retention?: Retention | undefined;
  /** The service tier, as the request names it. */
  tier?: string | undefined;
}

const resolved = new WeakMap<Upstream, LRUCache<string, Model & { alias: string; hour: number }>>();

/** Azure goes by the deployment in the path, whatever the body says. `path` is what follows the upstream's own. */
export function requestedModel({ url }: Upstream, path: string, named: string): string {
  return DEPLOYMENT.exec(url.pathname.replace(/\/$/, '') + path)?.[1] ?? named;
}

export function resolveModel(upstream: Upstream, requested: string, now: number, terms: Terms = {}): Model {
  let models = resolved.get(upstream);
  if (!models) resolved.set(upstream, (models = new LRUCache({ max: 1000 })));
  const { retention } = terms;
  const tier = pricedTier(terms.tier);
  // A copy, since a slice of a string keeps the whole of it alive.
  const alias = requested.length > MAX_NAME_LENGTH ? structuredClone(requested.slice(0, MAX_NAME_LENGTH)) : requested;
  const key = retention || tier ? `${retention} ${tier} ${alias}` : alias;
  // Prices have start dates, and some have hours of the day.
  const hour = Math.floor(now / HOUR);
  let model = models.get(key);
  if (model?.hour !== hour || model.alias !== alias) {
    const name = upstream.aliases.get(alias) ?? alias;
    const capabilities = capabilitiesOf(
      name,
      upstream.url.hostname,
      upstream.capabilities,
      upstream.provider,
      retention,
    );
    const tariff =
      upstream.prices.find(({ matches }) => matches(name))?.tariff ?? publishedTariff(name, now, upstream.url, tier);
    models.set(key, (model = { name, capabilities, tariff, alias, hour }));
  }
  return model;
}

/** The model as it serves a request that asks for the longer lifetime. */
export function withLifetime(model: Model, ttlMs: number | undefined): Model {
  if (ttlMs === undefined) return model;
  const { name, capabilities, tariff } = model;
  return {
    name,
    capabilities: { ...capabilities, ttlMs },
    tariff: tariff && ((tokens) => ({ ...tariff(tokens), write: tariff(tokens).writeLong })),
  };
}
