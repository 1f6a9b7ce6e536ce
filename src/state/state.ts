import { LRUCache } from 'lru-cache';
import type { Clock } from '../base/clock.ts';
import type { Agent, AgentUpdate, ScopeFacts, ScopeUpdate } from '../domain/agent.ts';
import type { Store } from '../store/store.ts';
import { AGENTS, FACTS } from './agents.ts';
import { Definitions } from './definitions.ts';
import { Turns } from './save-turn.ts';
import { SharedRecords } from './shared-records.ts';
import { Suspensions } from './suspensions.ts';

/** All that toolpin remembers, over one store. */
export interface State {
  readonly store: Store;
  readonly now: Clock;
  readonly turns: Turns;
  readonly definitions: Definitions;
  readonly agents: SharedRecords<Agent, AgentUpdate>;
  readonly facts: SharedRecords<ScopeFacts, ScopeUpdate>;
  readonly suspensions: Suspensions;
  /** When this replica first and last saw an agent do something, such as make one change. Deploys and repeats are told by these. */
  readonly sightings: LRUCache<string, { first: number; last: number }>;
  /** Writes the updates that are still in memory. */
  flush(): Promise<unknown>;
}

export function openState(store: Store, now: Clock): State {
  const definitions = new Definitions(store, now);
  const [agents, facts] = [new SharedRecords(store, AGENTS), new SharedRecords(store, FACTS)];
  return {
    store,
    now,
    turns: new Turns(store, definitions),
    definitions,
    agents,
    facts,
    suspensions: new Suspensions(store, now),
    sightings: new LRUCache({ max: 10_000 }),
    flush: () => Promise.all([agents.flush(), facts.flush()]),
  };
}
