import type { Clock } from '../clock.ts';
import type { Grants } from '../grants/grants.ts';
import type { Store } from '../store/store.ts';
import { Agents } from './agents.ts';
import { Definitions } from './definitions.ts';
import { Suspensions } from './suspensions.ts';
import { Watch } from './watch.ts';

/** All that toolpin remembers, over one store. */
export interface State {
  store: Store;
  now: Clock;
  agents: Agents;
  definitions: Definitions;
  suspensions: Suspensions;
  /** Absent while grants are off. */
  grants?: Grants;
  watch: Watch;
}

export function openState(store: Store, now: Clock): State {
  return {
    store,
    now,
    agents: new Agents(store),
    definitions: new Definitions(store, now),
    suspensions: new Suspensions(store, now),
    watch: new Watch(now),
  };
}
