import type { Policy, Upstream } from '../config/config.ts';

/** Who is asking, as far as state is concerned. */
export interface Caller {
  upstream: Upstream;
  tenant: string | undefined;
  policy: Policy;
  /** The store space that holds all of this scope's records. */
  scope: string;
}

const NO_TENANT = '-';

/** What the names of all scopes, or of one tenant's, start with. */
export function scopePrefix(tenant?: string): string {
  return tenant === undefined ? 'scope/' : `scope/${tenant}/`;
}

export function scopeName(tenant: string | undefined, upstream: string, credential: string): string {
  return `${scopePrefix(tenant ?? NO_TENANT)}${upstream}/${credential}`;
}
