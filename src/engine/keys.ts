import { DAY } from '../clock.ts';
import { digest } from '../hash.ts';

/** The records of a scope. The first letter of a key is its kind. */
export const keys = {
  /** A turn, by its whole prompt and its reply. */
  turn: (link: string, mark: string): string => `t${digest(link + mark)}`,
  /** A turn, by an id under which the provider holds it. */
  handle: (id: string): string => `h${digest(id)}`,
  /** A turn or its key, by its reply alone. */
  echo: (mark: string): string => `e${digest(mark)}`,
  /** A prompt whose reply called a lent tool: its retry goes out as it is. */
  retry: (link: string): string => `r${link}`,
  /** A turn whose in-band change has gone out and whose reply is not yet on record. */
  pending: (link: string): string => `p${link}`,
  agent: (identity: string): string => `a${digest(identity)}`,
  /** Changes whenever that agent's record does, which saves reading it on every request. */
  version: (agentKey: string): string => `v${agentKey}`,
  /** The key of an agent, by something else that its conversations open with. */
  alias: (identity: string): string => `o${digest(identity)}`,
  list: (id: string): string => `l${id}`,
  tool: (spelling: string): string => `d${spelling}`,
  /** Checksums of the lines of some instructions. */
  lines: (instructions: string): string => `n${instructions}`,
  /** Until when each kind of rewrite is suspended on a model. */
  suspensions: (model: string): string => `x${digest(model)}`,
};

export const AGENT_PREFIX = 'a';
/** How much of a hash an operator is shown. */
export const ID_LENGTH = 8;

export function agentId(key: string): string {
  return key.slice(AGENT_PREFIX.length, AGENT_PREFIX.length + ID_LENGTH);
}

export const TURN_LIFETIME = DAY;
/** Longer than a turn's, since turns refer to these. */
export const DEFINITION_LIFETIME = 3 * DAY;
export const AGENT_LIFETIME = 2 * DAY;
