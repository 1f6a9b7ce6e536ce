import type { Reason } from './reasons.ts';

/** What one process has seen since it started. */
export interface GrantsSummary {
  /** Calls to masked tools, which the proxy withheld and so no executor saw. */
  notOffered: number;
  allowed: number;
  denied: Partial<Record<Reason, number>>;
  succeeded: number;
  failed: number;
  /** The latest first. */
  denials: { at: number; tool: string; resource: string; reason: Reason; correlation_id: string }[];
}
