/** Why a call is denied. */
export const REASONS = [
  'unknown_run',
  'run_ended',
  'run_expired',
  'run_too_large',
  'no_grant',
  'resource_not_granted',
  'unsafe_resource',
  'revoked',
  'grant_expired',
  'used_up',
  'wrong_phase',
  'not_approved',
  'tool_withdrawn',
  'store_unavailable',
] as const;

export type Reason = (typeof REASONS)[number];

/** How an allowed call ended. */
export const OUTCOMES = ['succeeded', 'failed'] as const;

export type Outcome = (typeof OUTCOMES)[number];
