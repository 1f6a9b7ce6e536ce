import type { Usage } from '../ledger/report.ts';

export function addUsage(a: Usage | undefined, b: Usage | undefined): Usage | undefined {
  if (!a || !b) return a ?? b;
  return {
    input: a.input + b.input,
    cached: a.cached === undefined ? b.cached : a.cached + (b.cached ?? 0),
    written: a.written + b.written,
    writtenLong: (a.writtenLong ?? 0) + (b.writtenLong ?? 0),
    output: a.output + b.output,
  };
}
