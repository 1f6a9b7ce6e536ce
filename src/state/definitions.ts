import { LRUCache } from 'lru-cache';
import { MINUTE, type Clock } from '../base/clock.ts';
import { estimateTokens } from '../domain/tokens.ts';
import { listCache, toolCache } from '../domain/tool-caches.ts';
import { NO_TOOLS, toolList, type Tool, type ToolList } from '../domain/tool.ts';
import type { Blocks } from '../domain/turn.ts';
import type { Store } from '../store/store.ts';
import type { Packed } from './blocks.ts';
import { DEFINITION_LIFETIME, keys, LASTING_LIFETIME } from './keys.ts';

const RENEW_AFTER = 10 * MINUTE;
const MAX_SAVED = 50_000;

/** A tool as format 1 has it. */
interface StoredTool extends Pick<Tool, 'id' | 'name' | 'text' | 'maskEntry'> {
  shape: string;
  spelling: string;
  weight: number;
  size: number;
}

function encodeTool({ id, name, text, maskEntry, propertyOrderHash, byteHash, hash, bytes }: Tool): string {
  const stored: StoredTool = {
    id,
    name,
    text,
    maskEntry,
    shape: propertyOrderHash,
    spelling: byteHash,
    weight: hash,
    size: bytes,
  };
  return JSON.stringify(stored);
}

function decodeTool(record: string): Tool {
  const { id, name, text, maskEntry, shape, spelling, weight, size } = JSON.parse(record) as StoredTool;
  const tokens = text === undefined ? size / 4 : estimateTokens(Buffer.from(text, 'latin1'));
  return { id, hash: weight, propertyOrderHash: shape, byteHash: spelling, name, bytes: size, tokens, text, maskEntry };
}

/** Where and how one request saves its records. */
export interface Saving {
  readonly scope: string;
  /** The store may have lost what this process saved, as after a purge. */
  readonly mayBeLost: boolean;
  /** The records must outlive a long pause. */
  readonly lasting: boolean;
  /** Gathers the writes. */
  readonly writes: Promise<unknown>[];
}

/** Immutable records: tools, lists, blocks and the like. Each is named by its content, so a cached one is never stale. */
export class Definitions {
  readonly #store: Store;
  readonly #now: Clock;
  readonly #tools = toolCache();
  readonly #lists = listCache();
  readonly #blocks = new LRUCache<string, string>({
    maxSize: 8 * 2 ** 20,
    sizeCalculation: (text) => text.length + 100,
  });
  /** What this process has written since `#savedSince`: the ids in each scope, for records of either lifetime. */
  readonly #saved = new Map<string, Record<'usual' | 'lasting', Set<string>>>();
  #savedCount = 0;
  #savedSince = 0;

  constructor(store: Store, now: Clock) {
    this.#store = store;
    this.#now = now;
  }

  /** Those of the tools that are still on record, in order. */
  async tools(scope: string, byteHashes: readonly string[]): Promise<Tool[]> {
    const known = byteHashes.map((byteHash) => this.#tools.get(byteHash));
    if (known.every((tool) => tool !== undefined)) return known;
    const missing = byteHashes.filter((_, index) => !known[index]);
    for (const record of await this.#read(scope, missing.map(keys.tool))) {
      if (record !== undefined) this.#remember(decodeTool(record));
    }
    return byteHashes.flatMap((byteHash) => this.#tools.get(byteHash) ?? []);
  }

  async list(scope: string, id: string): Promise<ToolList | undefined> {
    return this.#known(id) ?? this.#loadList(scope, id);
  }

  /** The list for each id that is given and still on record. `own` is the request's, which needs no record. */
  async lists(scope: string, ids: readonly (string | undefined)[], own: ToolList): Promise<(ToolList | undefined)[]> {
    const lists = ids.map((id) => (!id ? undefined : id === own.id ? own : this.#known(id)));
    if (lists.every((list, index) => list || !ids[index])) return lists;
    const missing = [...new Set(ids.flatMap((id, index) => (id && !lists[index] ? id : [])))];
    const loaded = await Promise.all(missing.map((id) => this.#loadList(scope, id)));
    return lists.map((list, index) => list ?? loaded[missing.indexOf(ids[index]!)]);
  }

  /** The text of each block and of the tail, if all are still on record. */
  async blocks(scope: string, blocks: Blocks): Promise<string[] | undefined> {
    const ids = blocks.slice(0, -1);
    const missing = ids.filter((id) => !this.#blocks.has(id));
    for (const [index, text] of (await this.#read(scope, missing.map(keys.block))).entries()) {
      this.#blocks.set(missing[index]!, text);
    }
    const texts = [...ids.map((id) => this.#blocks.get(id)), blocks.at(-1)];
    return texts.every((text) => text !== undefined) ? texts : undefined;
  }

  /** Call it after a purge, so that every record is read and written again. */
  forget(): void {
    for (const cache of [this.#tools, this.#lists, this.#blocks, this.#saved]) cache.clear();
  }

  saveList(saving: Saving, list: ToolList): void {
    const byteHashes = (): string => list.tools.map(({ byteHash }) => byteHash).join(' ');
    if (list.tools.length === 0) return;
    if (!this.#lists.get(list.id)) this.#lists.set(list.id, list);
    if (this.save(saving, keys.list(list.id), byteHashes, list.id)) this.saveTools(saving, list.tools);
  }

  saveTools(saving: Saving, tools: Iterable<Tool>): void {
    for (const tool of tools)
      if (this.save(saving, keys.tool(tool.byteHash), () => encodeTool(tool), tool.byteHash)) this.#remember(tool);
  }

  saveBlocks(saving: Saving, { texts }: Packed): void {
    for (const [id, text] of texts) if (this.save(saving, keys.block(id), () => text)) this.#blocks.set(id, text);
  }

  /** Writes a record unless this process did so a short while ago, and says whether it did. `id` stands for its key. */
  save(saving: Saving, key: string, value: () => string, id = key): boolean {
    const { scope, mayBeLost, lasting, writes } = saving;
    const saved = this.#savedIn(saving);
    if (saved.has(id) && !mayBeLost) return false;
    saved.add(id);
    this.#savedCount++;
    const written = lasting
      ? this.#store.set(scope, keys.lasting(key), value(), LASTING_LIFETIME + RENEW_AFTER)
      : this.#store.set(scope, key, value(), DEFINITION_LIFETIME);
    written.catch(() => saved.delete(id));
    writes.push(written);
    return true;
  }

  #savedIn({ scope, lasting }: Saving): Set<string> {
    const now = this.#now();
    if (Math.abs(now - this.#savedSince) >= RENEW_AFTER || this.#savedCount >= MAX_SAVED) {
      this.#saved.clear();
      [this.#savedCount, this.#savedSince] = [0, now];
    }
    let saved = this.#saved.get(scope);
    if (!saved) this.#saved.set(scope, (saved = { usual: new Set(), lasting: new Set() }));
    return lasting ? saved.lasting : saved.usual;
  }

  #known(id: string): ToolList | undefined {
    return id === NO_TOOLS.id ? NO_TOOLS : this.#lists.get(id);
  }

  #remember(tool: Tool): void {
    this.#tools.set(tool.byteHash, tool);
  }

  async #read(scope: string, wanted: readonly string[]): Promise<(string | undefined)[]> {
    if (wanted.length === 0) return [];
    const records = await this.#store.get(scope, [...wanted, ...wanted.map(keys.lasting)]);
    return wanted.map((_, index) => records[index] ?? records[wanted.length + index]);
  }

  async #loadList(scope: string, id: string): Promise<ToolList | undefined> {
    const [record] = await this.#read(scope, [keys.list(id)]);
    const list = record === undefined ? undefined : toolList(await this.tools(scope, record.split(' ')));
    if (list?.id !== id) return undefined;
    this.#lists.set(id, list);
    return list;
  }
}
