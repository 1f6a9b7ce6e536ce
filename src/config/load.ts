import { isIP } from 'node:net';
import { z } from 'zod';
import { defaultLocation, LOCATION_RULE, parseLocation } from '../store/location.ts';
import { type Config, MODES, type Policy, type Provider, TENANT_NAME, TENANT_RULE, type Upstream } from './config.ts';
import { ConfigError } from './error.ts';
import { Secret } from './secret.ts';

export type Env = Readonly<Record<string, string | undefined>>;

const PREFIX = 'TOOLPIN_';

const host = z.union([z.string().refine(isIP), z.hostname()], 'must be an IP address or a host name, with no port');

const port = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) <= 65535, 'must be a port number from 0 to 65535')
  .transform(Number);

const httpUrl = z.url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' });

const upstreamUrl = httpUrl
  .transform((text) => new URL(text))
  .refine((url) => !url.username && !url.password, "must not hold a user or password: the app's own key is forwarded");

const token = z
  .string()
  .regex(/^[ -~]+$/, 'must be printable ASCII, since it is sent in a header')
  .transform((text) => new Secret(text));

const settings = z.strictObject({
  TOOLPIN_HOST: host.prefault('127.0.0.1'),
  TOOLPIN_PORT: port.prefault('8787'),
  TOOLPIN_ADMIN_PORT: port.prefault('8788'),
  TOOLPIN_OPENAI_URL: upstreamUrl.prefault('https://api.openai.com/v1'),
  TOOLPIN_ANTHROPIC_URL: upstreamUrl.prefault('https://api.anthropic.com'),
  TOOLPIN_GEMINI_URL: upstreamUrl.prefault('https://generativelanguage.googleapis.com'),
  TOOLPIN_MODE: z
    .string()
    .toLowerCase()
    .pipe(z.enum(MODES, `must be one of ${MODES.join(', ')}`))
    .prefault('auto'),
  TOOLPIN_TENANT: z.string().regex(TENANT_NAME, `must be ${TENANT_RULE}`).optional(),
  TOOLPIN_STORE: z.string().transform(parseLocation).refine(Boolean, `must be ${LOCATION_RULE}`).optional(),
  TOOLPIN_ALERT_WEBHOOK: httpUrl.transform((text) => new Secret(text)).optional(),
  TOOLPIN_PROXY_TOKEN: token.optional(),
  TOOLPIN_ADMIN_TOKEN: token.optional(),
});

export const SETTING_NAMES: readonly string[] = Object.keys(settings.shape);

const DEFAULT_POLICY: Omit<Policy, 'mode'> = {
  maxLentTokens: 10_000,
  maxLentTools: 64,
  neverLend: () => false,
  holdoutPercent: 0,
};

/** toolpin's own variables, trimmed. An empty one counts as unset. */
export function settingsIn(env: Env): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      name.startsWith(PREFIX) && value?.trim() ? [[name, value.trim()]] : [],
    ),
  );
}

function describe(issue: z.core.$ZodIssue): string {
  if (issue.code !== 'unrecognized_keys') return `${String(issue.path[0])} ${issue.message}`;
  // A mistyped line such as `TOOLPIN_PROXY_TOKEN: abc=` leaves part of a secret in the name.
  const names = issue.keys.map((key) => key.replace(/\W.*/s, ''));
  return `unknown setting ${names.join(', ')} (toolpin --help lists the settings)`;
}

function builtIn(provider: Provider, url: URL): [string, Upstream] {
  return [provider, { name: provider, provider, url, aliases: new Map(), capabilities: {} }];
}

export function loadConfig(env: Env): Config {
  const parsed = settings.safeParse(settingsIn(env));
  if (!parsed.success) throw new ConfigError(parsed.error.issues.map(describe).join('; '));
  const values = parsed.data;
  if (values.TOOLPIN_PORT !== 0 && values.TOOLPIN_PORT === values.TOOLPIN_ADMIN_PORT) {
    throw new ConfigError(`TOOLPIN_PORT and TOOLPIN_ADMIN_PORT must differ, and both are ${values.TOOLPIN_PORT}`);
  }
  return {
    host: values.TOOLPIN_HOST,
    port: values.TOOLPIN_PORT,
    adminPort: values.TOOLPIN_ADMIN_PORT,
    tenant: values.TOOLPIN_TENANT,
    upstreams: new Map([
      builtIn('openai', values.TOOLPIN_OPENAI_URL),
      builtIn('anthropic', values.TOOLPIN_ANTHROPIC_URL),
      builtIn('gemini', values.TOOLPIN_GEMINI_URL),
    ]),
    policy: { ...DEFAULT_POLICY, mode: values.TOOLPIN_MODE },
    tenants: new Map(),
    store: values.TOOLPIN_STORE ?? defaultLocation(env),
    alertWebhook: values.TOOLPIN_ALERT_WEBHOOK,
    proxyToken: values.TOOLPIN_PROXY_TOKEN,
    adminToken: values.TOOLPIN_ADMIN_TOKEN,
  };
}
