import { graph, type Row } from '../panels.ts';
import { perHour } from '../queries.ts';

const look = { unit: 'short', width: 6 };

/** Grants know no upstream, tenant or model, so only the job selects them. */
function hourly(metric: string, by: string, only = ''): string {
  return `3600 * sum by (${by}) (rate(toolpin_grant_${metric}_total{job="$job"${only}}[$__rate_interval]))`;
}

export const grants: Row = {
  title: 'Masks and grants',
  panels: [
    graph(
      { ...look, title: 'Not offered, an hour', description: 'Calls to masked tools, which never reached the app.' },
      { withheld: perHour('blocked_calls_total') },
    ),
    graph(
      { ...look, title: 'Denied, an hour', description: 'Calls that an executor asked about, and did not run.' },
      { '{{reason}}': `${hourly('decisions', 'reason', ', decision="denied"')} > 0` },
    ),
    graph(
      {
        ...look,
        title: 'Allowed, and failed downstream, an hour',
        description: 'Failures are as executors report them.',
      },
      {
        allowed: hourly('decisions', 'decision', ', decision="allowed"'),
        'failed downstream': hourly('outcomes', 'outcome', ', outcome="failed"'),
      },
    ),
    graph({ ...look, title: 'Changes to grants, an hour' }, { '{{change}}': `${hourly('changes', 'change')} > 0` }),
  ],
};
