import { LRUCache } from 'lru-cache';
import { MINUTE, type Clock } from '../clock.ts';
import { listCache, toolCache } from '../pins/caches.ts';
import { NO_TOOLS, toolList, type Tool, type ToolList } from '../pins/tools.ts';
import type { Store } from '../store/store.ts';
import { DEFINITION_LIFETIME, keys } from './keys.ts';

const RENEW_AFTER = 10 * MINUTE;

/** Immutable records: tools, lists and the like. Each is named by its content, so a cached one is never stale. */
export class Definitions {
  readonly #store: Store;
  readonly #now: Clock;
  readonly #tools = toolCache();
  readonly #lists = listCache();
  readonly #savedAt = new LRUCache<string, number>({ max: 50_000 });

  constructor(store: Store, now: Clock) {
    this.#store = store;
    this.#now = now;
  }

  /** Those of the tools that are still on record, in order. */
  async tools(scope: string, spellings: readonly string[]): Promise<Tool[]> {
    const cached = spellings.map((spelling) => this.#tools.get(spelling));
    if (cached.every((tool) => tool !== undefined)) return cached;
    const missing = spellings.filter((_, index) => !cached[index]);
    for (const record of await this.#store.get(scope, missing.map(keys.tool))) {
      const tool = record === undefined ? undefined : (JSON.parse(record) as Tool);
      if (tool) this.#tools.set(tool.spelling, tool);
    }
    return spellings.flatMap((spelling) => this.#tools.get(spelling) ?? []);
  }

  async list(scope: string, id: string): Promise<ToolList | undefined> {
    const cached = id === NO_TOOLS.id ? NO_TOOLS : this.#lists.get(id);
    if (cached) return cached;
    const [record] = await this.#store.get(scope, [keys.list(id)]);
    if (record === undefined) return undefined;
    const list = toolList(await this.tools(scope, record.split(' ')));
    if (list.id !== id) return undefined;
    this.#lists.set(id, list);
    return list;
  }

  /** After a purge, nothing may be taken to be on record. */
  forget(): void {
    for (const cache of [this.#tools, this.#lists, this.#savedAt]) cache.clear();
  }

  /** `unsure`: the store may have lost what this process saved, as after a purge. */
  saveList(scope: string, list: ToolList, unsure: boolean): Promise<unknown>[] {
    if (list.tools.length === 0) return [];
    const spellings = (): string => list.tools.map(({ spelling }) => spelling).join(' ');
    const writes = this.save(scope, keys.list(list.id), spellings, unsure);
    if (writes.length === 0) return writes;
    this.#lists.set(list.id, list);
    return [...writes, ...this.saveTools(scope, list.tools, unsure)];
  }

  saveTools(scope: string, tools: readonly Tool[], unsure: boolean): Promise<unknown>[] {
    this.remember(tools);
    return tools.flatMap((tool) => this.save(scope, keys.tool(tool.spelling), () => JSON.stringify(tool), unsure));
  }

  /** Makes definitions that came in another record known to this process. */
  remember(tools: readonly Tool[], list?: ToolList): void {
    for (const tool of tools) this.#tools.set(tool.spelling, tool);
    if (list) this.#lists.set(list.id, list);
  }

  /** Writes a record unless this process did so a short while ago. */
  save(scope: string, key: string, value: () => string, unsure: boolean): Promise<unknown>[] {
    const name = scope + key;
    const now = this.#now();
    if (!unsure && now - (this.#savedAt.get(name) ?? -Infinity) < RENEW_AFTER) return [];
    this.#savedAt.set(name, now);
    return [
      this.#store.set(scope, key, value(), DEFINITION_LIFETIME).catch((error: unknown) => {
        this.#savedAt.delete(name);
        throw error;
      }),
    ];
  }
}
