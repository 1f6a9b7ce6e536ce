import type { PinHistory, ToolHistory } from '../../types.ts';
import { type Child, h } from '../dom.ts';
import { ago, counted, tenantName } from '../format.ts';
import { card, code, empty, pill, time, type Tone } from '../parts.ts';

interface Change {
  name: string;
  tone: Tone;
  when: (tool: ToolHistory) => number | undefined;
}

/** The most telling first. */
const CHANGES: Change[] = [
  { name: 'edited', tone: 'warn', when: (tool) => tool.editedAt },
  { name: 'no longer declared', tone: 'plain', when: (tool) => (tool.dropped ? tool.declaredAt : undefined) },
  { name: 'joined', tone: 'good', when: (tool) => (tool.joinedLater ? tool.joinedAt : undefined) },
];

function changeOf(tool: ToolHistory): Change | undefined {
  return CHANGES.find(({ when }) => when(tool) !== undefined);
}

function toolItem(tool: ToolHistory, now: number): HTMLElement {
  const change = changeOf(tool);
  const history = change
    ? [pill(change.tone, change.name), ' ', time(change.when(tool)!, now)]
    : ['since ', time(tool.joinedAt, now)];
  return h(
    'li.spread',
    { 'data-key': tool.name },
    h('span', {}, code(tool.name), !tool.lendable && h('span.muted', {}, ' not lent')),
    h('span.muted', {}, history),
  );
}

function pinItem({ id, tenant, upstream, agent, api, usedAt, tools }: PinHistory, now: number): HTMLElement {
  const groups = [...CHANGES, undefined].map((change) => tools.filter((tool) => changeOf(tool) === change));
  const tallies = CHANGES.map(
    ({ name, tone }, i): Child => groups[i]!.length > 0 && pill(tone, `${groups[i]!.length} ${name}`),
  );
  return h(
    'details.pin',
    { 'data-key': id },
    h(
      'summary',
      {},
      h('span.tags', {}, h('strong', {}, tenantName(tenant)), code(agent), tallies),
      h('span.muted', {}, `${counted(tools.length, 'tool')} · ${upstream} ${api} · ${ago(usedAt, now)}`),
    ),
    h(
      'ul',
      {},
      groups.flat().map((tool) => toolItem(tool, now)),
    ),
  );
}

export const pins = card(
  'Pins',
  "Each agent's tools, and what changed",
  ({ pins: loaded, now }) => {
    if (loaded === 'loading') return empty('Loading…');
    if (loaded === 'failed') return empty('The pins could not be read.');
    return [
      loaded.pins.length === 0 && empty('No pins yet. One starts with the first request that has tools.'),
      h(
        'div.pins',
        {},
        loaded.pins.map((pin) => pinItem(pin, now)),
      ),
      h(
        'p.muted.aside',
        {},
        'As of ',
        time(loaded.at, now),
        '.',
        loaded.partial && [' Some are left out: choose a tenant, or run ', code('toolpin pins'), '.'],
      ),
    ];
  },
  'half',
);
