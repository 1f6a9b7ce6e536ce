import type { GrantsSummary } from '../../../../grants/summary.ts';
import { count } from '../format.ts';
import { code, heading, section, table, time, twoLines } from '../parts.ts';

function totals({ notOffered, denied, allowed, failed }: GrantsSummary): HTMLElement {
  const reasons = Object.entries(denied);
  const byReason = reasons.map(([reason, calls]) => `${reason} ${count(calls)}`).join(', ');
  const rows = [
    { name: 'Not offered', calls: notOffered, hint: 'The model called a masked tool, and the app never saw it.' },
    {
      name: 'Denied',
      calls: reasons.reduce((sum, [, calls]) => sum + calls, 0),
      hint: `An executor asked, and did not run the tool. ${byReason}`,
    },
    { name: 'Allowed', calls: allowed, hint: 'A grant covered the call.' },
    { name: 'Failed downstream', calls: failed, hint: 'It was allowed, and the executor says that it failed.' },
  ];
  return table(
    'Calls',
    [
      { title: 'What happened', kind: 'long', cell: ({ name, hint }) => twoLines(name, hint) },
      { title: 'Calls', kind: 'number', cell: ({ calls }) => count(calls) },
    ],
    rows,
    ({ name }) => name,
  );
}

function latest({ denials }: GrantsSummary, now: number): HTMLElement {
  return table(
    'Recent denials',
    [
      { title: 'Denied at', cell: ({ at }) => time(at, now) },
      { title: 'Tool and resource', kind: 'long', cell: ({ tool, resource }) => twoLines(tool, resource) },
      { title: 'Reason', cell: ({ reason }) => reason },
      { title: 'Correlation id', kind: 'long', cell: ({ correlation_id }) => code(correlation_id) },
    ],
    denials,
    ({ correlation_id }) => correlation_id,
  );
}

const TITLE = 'Masks and grants';

export const grants = section(
  'section.card.wide',
  TITLE,
  ({ grants: summary, now }) =>
    summary && [
      heading(TITLE, 'On this replica since it started, for all tenants'),
      totals(summary),
      summary.denials.length > 0 && latest(summary, now),
    ],
);
