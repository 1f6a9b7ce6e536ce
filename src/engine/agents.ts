import { LRUCache } from 'lru-cache';
import { decodeAgent, encodeAgent, learn, newAgent, type Agent, type Lesson } from '../ledger/agent.ts';
import type { Store } from '../store/store.ts';
import { BACKGROUND_DEADLINE_MS, within } from './deadline.ts';
import { AGENT_LIFETIME } from './keys.ts';

const FLUSH_DELAY_MS = 250;
const MAX_FLUSH_ATTEMPTS = 16;

/** An agent as stored, plus what this process has learnt since. */
export interface AgentEntry {
  readonly scope: string;
  readonly key: string;
  readonly api: string;
  agent: Agent;
  stored: string | undefined;
  lessons: Lesson[];
  flushing: Promise<void> | undefined;
}

/**
 * Agents change with every request, so lessons are gathered and written together, by compare-and-set.
 * Every request still reads the stored record: what is kept here only saves parsing it again.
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

  /** Whether a request has taught this agent something that the store may not have yet. */
  hasUnsaved(scope: string, key: string): boolean {
    return this.#unsaved.has(scope + key);
  }

  /** The agent, given the record just read from the store. */
  open(scope: string, key: string, api: string, stored: string | undefined): AgentEntry {
    const name = scope + key;
    let entry = this.#unsaved.get(name) ?? this.#parsed.get(name);
    if (!entry) entry = { scope, key, api, agent: newAgent(api), stored: undefined, lessons: [], flushing: undefined };
    else if (entry.stored === stored || entry.flushing) return entry;
    this.#rebase(entry, stored);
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
        if (await within(BACKGROUND_DEADLINE_MS, this.#store.swap(scope, key, entry.stored, text, AGENT_LIFETIME))) {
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
