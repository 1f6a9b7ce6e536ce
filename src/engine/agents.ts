import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { decodeAgent, encodeAgent, learn, newAgent, type Agent, type Lesson } from '../ledger/agent.ts';
import type { Store } from '../store/store.ts';
import { BACKGROUND_DEADLINE_MS, within } from './deadline.ts';
import { AGENT_LIFETIME, keys } from './keys.ts';

const FLUSH_DELAY_MS = 250;
const MAX_FLUSH_ATTEMPTS = 16;

/** An agent as stored, plus what this process has learnt since. */
export interface AgentEntry {
  readonly scope: string;
  readonly key: string;
  readonly api: string;
  agent: Agent;
  version: string | undefined;
  stored: string | undefined;
  lessons: Lesson[];
  flushing: Promise<void> | undefined;
}

/**
 * Agents change with every request, so lessons are gathered and written together, by compare-and-set.
 * Every request still checks the stored version: what is kept here only saves reading the same record again.
 */
export class Agents {
  readonly #store: Store;
  readonly #parsed = new LRUCache<string, AgentEntry>({
    maxSize: 16 * 2 ** 20,
    sizeCalculation: ({ stored }) => 3 * (stored?.length ?? 0) + 2000,
  });
  readonly #unsaved = new Map<string, AgentEntry>();
  #timer: NodeJS.Timeout | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The agent as this process has it, if the store's `version` shows that to be current. */
  current(scope: string, key: string, version: string | undefined): AgentEntry | undefined {
    const entry = this.#find(scope + key);
    return entry && (entry.flushing || (version !== undefined && entry.version === version)) ? entry : undefined;
  }

  async load(scope: string, key: string, api: string): Promise<AgentEntry> {
    const [version, stored] = await this.#store.get(scope, [keys.version(key), key]);
    const name = scope + key;
    let entry = this.#find(name);
    if (entry?.flushing) return entry;
    entry ??= { scope, key, api, agent: newAgent(api), version, stored: undefined, lessons: [], flushing: undefined };
    entry.version = version;
    if (entry.stored !== stored) this.#rebase(entry, stored);
    this.#parsed.set(name, entry);
    return entry;
  }

  /** Resolves once other replicas can see whatever they must agree on: the pin, and the lists that are warm. */
  async teach(opened: AgentEntry, lesson: Lesson, urgent: boolean): Promise<void> {
    const name = opened.scope + opened.key;
    const entry = this.#unsaved.get(name) ?? opened;
    const { catalogue } = entry.agent;
    learn(entry.agent, lesson);
    entry.lessons.push(lesson);
    this.#unsaved.set(name, entry);
    this.#timer ??= setTimeout(() => void this.flush(), FLUSH_DELAY_MS).unref();
    if (urgent || entry.agent.catalogue !== catalogue) await this.#flushEntry(entry);
  }

  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await Promise.allSettled([...this.#unsaved.values()].map((entry) => this.#flushEntry(entry)));
  }

  #find(name: string): AgentEntry | undefined {
    return this.#unsaved.get(name) ?? this.#parsed.get(name);
  }

  #rebase(entry: AgentEntry, stored: string | undefined): void {
    entry.agent = stored === undefined ? newAgent(entry.api) : decodeAgent(stored);
    entry.stored = stored;
    for (const lesson of entry.lessons) learn(entry.agent, lesson);
  }

  async #flushEntry(entry: AgentEntry): Promise<void> {
    while (entry.flushing) await entry.flushing.catch(() => undefined);
    if (entry.lessons.length === 0) return;
    entry.flushing = this.#write(entry).finally(() => (entry.flushing = undefined));
    await entry.flushing;
  }

  async #write(entry: AgentEntry): Promise<void> {
    const { scope, key } = entry;
    let written = entry.lessons.length;
    try {
      for (let attempt = 0; attempt < MAX_FLUSH_ATTEMPTS; attempt++) {
        const text = encodeAgent(entry.agent);
        written = entry.lessons.length;
        const version = randomUUID();
        const writes = Promise.all([
          this.#store.swap(scope, key, entry.stored, text, AGENT_LIFETIME),
          this.#store.set(scope, keys.version(key), version, AGENT_LIFETIME),
        ]);
        if ((await within(BACKGROUND_DEADLINE_MS, writes))[0]) {
          entry.version = version;
          entry.stored = text;
          return;
        }
        this.#rebase(entry, (await within(BACKGROUND_DEADLINE_MS, this.#store.get(scope, [key])))[0]);
      }
    } finally {
      // Lessons that could not be written are dropped, so that a dead store cannot fill the memory.
      entry.lessons.splice(0, written);
      if (entry.lessons.length === 0) this.#unsaved.delete(scope + key);
      this.#parsed.set(scope + key, entry, { size: 3 * (entry.stored?.length ?? 0) + 2000 });
    }
  }
}
