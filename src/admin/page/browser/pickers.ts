import { isRange, RANGES } from '../ranges.ts';
import { byId, h, patch } from './dom.ts';
import { tenantName } from './format.ts';

/** No tenant can have this name. */
const ANOTHER = '*';

const range = byId<HTMLSelectElement>('range');
const tenant = byId<HTMLSelectElement>('tenant');
const otherTenant = byId<HTMLInputElement>('other-tenant');
const known = new Set<string>();
const MAX_KNOWN = 300;

/** The choice lives in the address, so that a view can be linked to. */
export function choice(): URLSearchParams {
  const query = new URLSearchParams(location.search);
  const [span, name] = [query.get('range'), query.get('tenant')];
  return new URLSearchParams({ range: isRange(span) ? span : '1h', ...(name && { tenant: name }) });
}

export function offerTenants(names: string[]): void {
  const chosen = choice().get('tenant') ?? '';
  for (const name of names) if (known.size < MAX_KNOWN) known.add(name);
  const option = (value: string, text: string): HTMLElement => h('option', { value, 'data-key': value }, text);
  const offered = [...new Set([...known, chosen])].filter(Boolean).sort();
  patch(
    tenant,
    option('', 'All tenants'),
    offered.map((name) => option(name, tenantName(name))),
    option(ANOTHER, 'Another tenant…'),
  );
  if (otherTenant.hidden && tenant.value !== chosen) tenant.value = chosen;
}

export function startPickers(onChange: () => void): void {
  function choose(name: string, value: string): void {
    const query = choice();
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(null, '', `?${query}`);
    offerTenants([]);
    onChange();
  }

  range.append(...Object.entries(RANGES).map(([value, { label }]) => h('option', { value }, label)));
  range.value = choice().get('range')!;
  range.addEventListener('change', () => choose('range', range.value));
  tenant.addEventListener('change', () => {
    otherTenant.hidden = tenant.value !== ANOTHER;
    if (otherTenant.hidden) choose('tenant', tenant.value);
  });
  otherTenant.addEventListener('change', () => choose('tenant', otherTenant.value.trim()));
  offerTenants([]);
}
