import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { ProxyError } from '../base/errors.ts';
import { digest } from '../base/hash.ts';
import { isForeign, isLoopback } from '../base/origin.ts';
import { type Caller, scopeName, TENANT_NAME, TENANT_RULE, type Upstream, urlVariable } from '../domain/caller.ts';
import { type Config, pinFilesFor } from '../domain/config.ts';
import { needsSigning } from '../providers/bedrock/signing.ts';
import { credentialOf, holdsOtherKey, principalOf } from '../providers/credentials.ts';
import { HOSTS } from '../providers/hosts.ts';
import { readLabels } from './labels.ts';

const ROUTE = /^(?:\/t\/([^/?]*))?\/([^/?]*)([^?]*)(?:\?(.*))?$/s;
const DOT_SEGMENT = /(?:^|\/|\\|%2f|%5c)(?:\.|%2e){2}(?:$|\/|\\|%2f|%5c)/i;
/** All who have toolpin sign for them are one principal. No header can hold a NUL. */
const SIGNED = ['\0signed'];

/** Where a request is going. It is known before the caller is, so that a refusal has the provider's shape. */
export interface Route {
  upstream: Upstream | undefined;
  tenant: string | undefined;
  /** After the base URL. */
  path: string;
  query: string | undefined;
}

export function route(url: string, config: Config): Route {
  const [, tenant, name, path = '', query] = ROUTE.exec(url) ?? [];
  return { upstream: config.upstreams.get(name === 'v1' ? 'openai' : (name ?? '')), tenant, path, query };
}

/** The path and query to ask the upstream for. */
export function upstreamPath({ url, provider }: Upstream, { path, query }: Route): string {
  const base = url.pathname.endsWith('/') ? url.pathname.slice(0, -1) : url.pathname;
  const search =
    url.search && query ? `${url.search}&${query}` : url.search || (query === undefined ? '' : `?${query}`);
  return ((HOSTS[provider].joinPath?.(base, path) ?? base + path) || '/') + search;
}

function admit(headers: IncomingHttpHeaders, config: Config): void {
  if (config.proxyToken) {
    if (!config.proxyToken.matches(headers['x-toolpin-token'])) {
      throw new ProxyError('bad_token', 'the x-toolpin-token header is missing or wrong.');
    }
  } else if (isLoopback(config.host) && isForeign(headers)) {
    throw new ProxyError(
      'foreign_origin',
      'the Host or Origin header is not a loopback name. To serve other names, set TOOLPIN_HOST or TOOLPIN_PROXY_TOKEN.',
    );
  }
}

export function identify({ method, headers }: IncomingMessage, to: Route, config: Config): Caller {
  admit(headers, config);
  const named = headers['x-toolpin-tenant'] as string | undefined;
  const tenant = to.tenant ?? named ?? config.tenant;
  if (tenant !== undefined && !TENANT_NAME.test(tenant)) {
    throw new ProxyError('bad_tenant', `a tenant name is ${TENANT_RULE}.`);
  }
  if (named !== undefined && named !== tenant) {
    throw new ProxyError('bad_tenant', 'the base URL and the x-toolpin-tenant header name different tenants.');
  }
  // Guessing an upstream for a misspelt name would hand one provider's key to another.
  const { upstream } = to;
  if (!upstream) {
    const bases = [...config.upstreams.keys()].map((name) => (name === 'openai' ? '/v1' : `/${name}`));
    throw new ProxyError('unknown_upstream', `the base URL must end in one of ${bases.join(', ')}.`);
  }
  if (DOT_SEGMENT.test(to.path)) throw new ProxyError('bad_path', "a path may not hold '..'.");

  const sent = credentialOf(headers, to.query);
  if (upstream.ownKeys && holdsOtherKey(sent, upstream.ownKeys)) {
    throw new ProxyError(
      'foreign_key',
      `this key may be a gateway's, so it was not sent. Name the upstream in ${urlVariable(upstream.provider)}.`,
    );
  }
  const isSigned =
    upstream.provider === 'bedrock' &&
    needsSigning(upstream, { method, headers, path: to.path, query: to.query }, config.proxyToken !== undefined);
  const own = isSigned ? SIGNED : sent;
  const { lines, group } = principalOf(own, headers, config.credentials);
  const scopeOf = (who: readonly string[]): string =>
    scopeName(tenant, upstream.name, digest(`${upstream.url.href}\n${who.join('\n')}`));
  // A group or an identity has taken the key's place, and outlasts it.
  const account =
    lines === own ? HOSTS[upstream.provider].shortLivedAccount?.(headers, upstreamPath(upstream, to)) : undefined;
  const policy = (tenant === undefined ? undefined : config.tenants.get(tenant)) ?? config.policy;
  const labels = readLabels(headers['x-toolpin-labels'] as string | undefined);
  // The account is in both, or a request that the host refuses could bring definitions into the caller's own account.
  const scope = scopeOf(account ? [...lines, `\0account ${account}`] : lines);
  const pingScope = account === undefined ? undefined : scopeOf([`\0short-lived ${account}`]);
  const sharedScope = account ? pingScope : undefined;
  const pinFiles = pinFilesFor(config, tenant, group);
  return { upstream, tenant, policy, scope, sharedScope, pingScope, pinFiles, isSigned, labels };
}
