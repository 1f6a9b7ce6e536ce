import type { Labels } from './labels.ts';
import type { Capabilities, Tariff } from './model.ts';
import type { NeutralTool } from './neutral-tool.ts';

export const MODES = ['auto', 'observe', 'order', 'always'] as const;
export type Mode = (typeof MODES)[number];

export const PROVIDERS = ['openai', 'anthropic', 'gemini', 'bedrock', 'vertex'] as const;
export type Provider = (typeof PROVIDERS)[number];

export const urlVariable = (name: Provider) => `TOOLPIN_${name.toUpperCase() as Uppercase<Provider>}_URL` as const;

export const TENANT_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
export const TENANT_RULE = "1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit";

export interface PriceOverride {
  matches: (model: string) => boolean;
  tariff: Tariff;
}

/** How toolpin signs requests with its own AWS credentials. */
export interface Signing {
  readonly region: string;
  readonly service: string;
  readonly profile: string | undefined;
}

export interface Upstream {
  /** `openai`, `anthropic`, `gemini` or a name from the config file. */
  name: string;
  /** The kind of host that it is. */
  provider: Provider;
  /** What the SDK's base URL would have been. */
  url: URL;
  /** Model aliases and Azure deployments, to the model they stand for. */
  aliases: ReadonlyMap<string, string>;
  capabilities: Partial<Capabilities>;
  /** The first that matches takes the place of the published price. */
  prices: readonly PriceOverride[];
  signing?: Signing | undefined;
  /** Set where `run` has only assumed the URL. A key that does not match is another server's, and is not sent. */
  ownKeys?: RegExp;
}

/** What toolpin may do for one tenant. */
export interface Policy {
  readonly mode: Mode;
  readonly maxLentTokens: number;
  readonly maxLentTools: number;
  readonly neverLend: (toolName: string) => boolean;
  readonly holdoutPercent: number;
  readonly longTtl: boolean;
  readonly keepWarm: boolean;
  /** Held against all that a credential has spent on pings that day, under any tenant. */
  readonly keepWarmDollarsPerDay: number;
  readonly stabilizeInstructions: boolean;
  readonly shareCacheKey: boolean;
  /** The proxy will be gone when a conversation is resumed, so no reasoning may come to depend on it. */
  readonly transient?: boolean | undefined;
  /** The keys that the tenant's own section sets to off, which no default overrides. */
  readonly turnedOff?: readonly string[];
}

export interface PinFile {
  path: string;
  tools: readonly NeutralTool[];
}

/** Who is asking. */
export interface Caller {
  readonly upstream: Upstream;
  readonly tenant: string | undefined;
  readonly policy: Policy;
  /** The store space that holds all of this scope's records. */
  readonly scope: string;
  /** Set for a short-lived token. All such callers of this upstream, account and tenant share it, to find their own conversations again. */
  readonly sharedScope?: string | undefined;
  /** Set for any short-lived token, so that a new one brings no new daily cap on pings. */
  readonly pingScope?: string | undefined;
  /** Those that the config names for this credential and tenant. */
  readonly pinFiles?: readonly PinFile[];
  /** Its requests go out on toolpin's own AWS credentials. */
  readonly isSigned?: boolean;
  readonly labels?: Labels | undefined;
}

export const NO_TENANT = '-';

/** What the names of all scopes, or of one tenant's, start with. */
export function scopePrefix(tenant?: string): string {
  return tenant === undefined ? 'scope/' : `scope/${tenant}/`;
}

export function scopeName(tenant: string | undefined, upstream: string, credential: string): string {
  return `${scopePrefix(tenant ?? NO_TENANT)}${upstream}/${credential}`;
}

export function partsOfScope(scope: string): { tenant: string; upstream: string; credential: string } {
  const [tenant = '', upstream = '', credential = ''] = scope.slice(scopePrefix().length).split('/');
  return { tenant, upstream, credential };
}
