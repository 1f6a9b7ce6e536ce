import { h } from '../dom.ts';
import { code, hasTraffic, heading, section } from '../parts.ts';

const PROVIDERS = [
  { name: 'OpenAI', variable: 'OPENAI_BASE_URL', path: 'v1' },
  { name: 'Anthropic', variable: 'ANTHROPIC_BASE_URL', path: 'anthropic' },
  { name: 'Gemini', variable: 'GOOGLE_GEMINI_BASE_URL', path: 'gemini' },
];

export const welcome = section('section.card.welcome', 'Getting started', (view) => {
  if (hasTraffic(view)) return undefined;
  const { port, tenant = 'my-app', needsToken } = view.proxy;
  const base = `http://${location.hostname}:${port}/t/${tenant}`;
  const hadTraffic = view.tenants.length > 0 || (typeof view.pins !== 'string' && view.pins.tenants.length > 0);
  return [
    heading(
      hadTraffic ? 'No traffic in this time range' : 'No traffic yet',
      'Paste one of these where your app starts. It keeps its usual key.',
    ),
    PROVIDERS.map(({ name, variable, path }) => [
      h('h3', {}, name),
      h('pre', {}, `export ${variable}=${base}/${path}`),
    ]),
    h(
      'p',
      {},
      code(tenant),
      " is a tenant, a name of your choice. Requests with the same key and tenant may see each other's tool definitions, and so share a cache.",
    ),
    needsToken && h('p', {}, 'The app must also send the proxy token in the header ', code('x-toolpin-token'), '.'),
    h(
      'p',
      {},
      h('strong', {}, 'Still nothing? '),
      'Look for a base URL set in code, or a leftover ',
      code('OPENAI_API_BASE'),
      ', which LangChain prefers. Behind a container or an ingress, use the address that it publishes.',
    ),
  ];
});
