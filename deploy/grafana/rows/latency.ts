import { graph, type Row } from '../panels.ts';
import { quantile } from '../queries.ts';

function percentiles(histogram: string): Record<string, string> {
  return Object.fromEntries([50, 95, 99].map((rank) => [`p${rank}`, quantile(rank / 100, histogram)]));
}

export const latency: Row = {
  title: 'Latency',
  panels: [
    graph({ title: 'Time to first byte', unit: 's' }, percentiles('first_byte_seconds')),
    graph(
      { title: 'Median time to first byte, by model', unit: 's' },
      { '{{model}}': quantile(0.5, 'first_byte_seconds', 'model') },
    ),
    graph(
      {
        title: "toolpin's overhead",
        unit: 's',
        description: "From the end of the app's body to the upstream request.",
      },
      percentiles('overhead_seconds'),
    ),
  ],
};
