import type { Capabilities } from '../models/capabilities.ts';
import type { StoreLocation } from '../store/location.ts';
import type { Secret } from './secret.ts';

export const MODES = ['auto', 'observe', 'order', 'always'] as const;
export type Mode = (typeof MODES)[number];

export type Provider = 'openai' | 'anthropic' | 'gemini';

export interface Upstream {
  /** `openai`, `anthropic`, `gemini` or a name from the config file. */
  name: string;
  /** Whose wire formats it speaks. */
  provider: Provider;
  /** What the SDK's base URL would have been. */
  url: URL;
  /** Model aliases and Azure deployments, to the model they stand for. */
  aliases: ReadonlyMap<string, string>;
  capabilities: Partial<Capabilities>;
}

/** What toolpin may do for one tenant. */
export interface Policy {
  mode: Mode;
  maxLentTokens: number;
  maxLentTools: number;
  neverLend: (toolName: string) => boolean;
  holdoutPercent: number;
}

export interface Config {
  host: string;
  port: number;
  adminPort: number;
  /** The tenant of requests that name none. */
  tenant: string | undefined;
  upstreams: ReadonlyMap<string, Upstream>;
  /** For requests with no tenant, and tenants that `tenants` does not list. */
  policy: Policy;
  tenants: ReadonlyMap<string, Policy>;
  store: StoreLocation;
  alertWebhook: Secret | undefined;
  proxyToken: Secret | undefined;
  adminToken: Secret | undefined;
}

export const TENANT_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
export const TENANT_RULE = "1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit";
