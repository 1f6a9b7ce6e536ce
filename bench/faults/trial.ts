import type { RecordedRequest } from '../../src/simulator/index.ts';
import type { Endpoint } from './endpoints.ts';

/** After these, toolpin has seen the usage of all that the simulator answered. */
export const HARMLESS = [
  'none',
  'reset',
  'error page',
  'HTML with a 200',
  'stall',
  'slow reader',
  'ignored mask',
  'refusal',
  'upload abandoned',
] as const;
/** These may end a reply before its usage. */
export const LOSSY = [
  'reset after the model ran',
  'cut',
  'ended early',
  'app gone before the reply',
  'app gone in the reply',
] as const;
export type Fault = (typeof HARMLESS)[number] | (typeof LOSSY)[number];

export const TRIAL_HEADER = 'x-trial';

/** `silent`: a Chat stream that went up without a wish for its usage, as the app's own request may, and so shows none. */
export type Served = Pick<RecordedRequest, 'status' | 'usage' | 'answer'> & { silent: boolean };

/** One request of the app's, and all that became of it. */
export interface Trial {
  id: number;
  endpoint: Endpoint;
  overSocket: boolean;
  tenant: string;
  key: string;
  body: string;
  fault: Fault;
  /** Where in the reply the fault strikes, from 0 to 1. */
  place: number;
  /** What a stall waits for, in place of a moment. */
  stallUntil?: Promise<unknown>;
  /** The bodies that left toolpin. */
  sent: string[];
  /** What the simulator made of those that reached it. */
  served: Served[];
  /** What the app got, unless it left. `broken`: its connection failed. */
  reply?: { status: number; type: string; text: string; broken?: boolean };
}

export const isLossy = (fault: Fault): boolean => (LOSSY as readonly Fault[]).includes(fault);
