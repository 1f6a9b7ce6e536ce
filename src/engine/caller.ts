import type { Policy, Upstream } from '../config/config.ts';
import type { PinFile } from '../pin-files/pin-file.ts';

/** Who is asking, as far as state is concerned. */
export interface Caller {
  upstream: Upstream;
  tenant: string | undefined;
  policy: Policy;
  /** The store space that holds all of this scope's records. */
  scope: string;
  /** Those that the config names for this credential and tenant. */
  pinFiles?: readonly PinFile[];
  /** The id of the run whose token it sent, while grants are on. */
  run?: string | undefined;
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
