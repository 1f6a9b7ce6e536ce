import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { open, type RootDatabase } from 'lmdb';
import { type Backend, Batcher, PAGE_SIZE, type Waiting, type Write } from './backend.ts';
import { KEPT_FILE, prepareFolder, requireRoom, SCOPES_FILE } from './folder.ts';
import { CORRUPT, expiryOf, type Listing, listingOf, unwrapRecord } from './format.ts';
import { fileOptions } from './lmdb-file.ts';
import { type Claim, claimFolder, type RecoveryOptions } from './recovery.ts';
import { isEvictable, SCOPE_PREFIX, StoreUnavailable } from './store.ts';

type Database = RootDatabase<string, string>;

/** Keys are a name's UTF-8, written straight into lmdb's buffer. On a `RangeError` it comes back with a larger one. */
const NAMES = {
  writeKey(name: string, target: Buffer, start: number): number {
    if (start + 3 * name.length > target.length) throw new RangeError('no room for the key');
    return start + target.write(name, start);
  },
  readKey: (source: Buffer, start: number, end: number): string => source.toString('utf8', start, end),
};
const IF_ABSENT = { noOverwrite: true };

function apply(db: Database, write: Write): boolean {
  const { name } = write;
  if (write.kind === 'delete')
    return (write.expiresAt === undefined || expiryOf(db.get(name) ?? '') === write.expiresAt) && db.removeSync(name);
  if (write.kind === 'swap') {
    // lmdb's types lack the result.
    if (write.expected === undefined && (db.putSync(name, write.record, IF_ABSENT) as unknown)) return true;
    const current = unwrapRecord(db.get(name), write.now);
    if ((current === CORRUPT ? undefined : current) !== write.expected) return false;
  }
  db.putSync(name, write.record);
  return true;
}

const notOpen = (): Error => new StoreUnavailable('the store is not open');

/** One LMDB file, written in one synchronous transaction per turn of the event loop. */
class Table {
  readonly writes = new Batcher<Write, boolean>((batch) => this.#commit(batch));
  /** Why the last commit failed. LMDB prints a line for each failure, so no more are tried until this is cleared. */
  fault: Error | undefined;
  readonly #db: Database;

  constructor(path: string, noSync: boolean) {
    this.#db = open({ ...fileOptions(path), noSync, encoding: 'string', keyEncoder: NAMES });
    // From its first read on, LMDB lists this process among those that have the file open.
    this.#db.useReadTransaction().done();
  }

  read(names: string[]): (string | undefined)[] {
    // lmdb keeps a snapshot until a timer fires, which would hide another process's write.
    this.#db.resetReadTxn();
    return names.map((name) => this.#db.get(name));
  }

  /** The records under `prefix` that follow the one named `after`. */
  page(prefix: string, after: string | undefined): Listing[] {
    this.#db.resetReadTxn();
    const start = after === undefined ? prefix : `${after}\0`;
    const page: Listing[] = [];
    for (const { key, value } of this.#db.getRange({ start: start || '\0', limit: PAGE_SIZE })) {
      if (!key.startsWith(prefix)) break;
      page.push(listingOf(key, value, value.length));
    }
    return page;
  }

  close(): Promise<void> {
    this.writes.flush();
    return this.#db.close();
  }

  #commit(batch: Waiting<Write, boolean>[]): void {
    if (this.fault) throw this.fault;
    try {
      const results = this.#db.transactionSync(() => batch.map(({ job }) => apply(this.#db, job)));
      for (const [i, { resolve }] of batch.entries()) resolve(results[i]!);
    } catch (error) {
      throw (this.fault = new StoreUnavailable(`a write failed: ${(error as Error).message.split(':')[0]}`));
    }
  }
}

/**
 * Two files in a folder. Scopes are written by every request, so their commits are left to the operating system to
 * flush: they survive the process, though not always a power cut. All other spaces are flushed before a write resolves.
 */
export class LmdbBackend implements Backend {
  readonly expiresByItself = false;
  readonly #folder: string;
  readonly #options: RecoveryOptions;
  #startLock: RootDatabase | undefined;
  #scopes: Table | undefined;
  #kept: Table | undefined;
  #claim: Claim | undefined;
  /** The folder then stays marked, so that the next start looks for damage. */
  #hasFailed = false;
  #closed = false;

  constructor(folder: string, options: RecoveryOptions) {
    this.#folder = folder;
    this.#options = options;
  }

  async read(names: string[]): Promise<(string | undefined)[]> {
    return this.#openTableOf(names[0]!).read(names);
  }

  write(write: Write): Promise<boolean> {
    return this.#tableOf(write.name)?.writes.add(write) ?? Promise.reject(notOpen());
  }

  async *scan(prefix: string): AsyncGenerator<Listing[]> {
    const spansBoth = !isEvictable(prefix) && SCOPE_PREFIX.startsWith(prefix);
    for (const sample of spansBoth ? [SCOPE_PREFIX, prefix] : [prefix]) {
      let page: Listing[] = [];
      do {
        if (page.length > 0) await nextTurn();
        yield (page = this.#openTableOf(sample).page(prefix, page.at(-1)?.name));
      } while (page.length === PAGE_SIZE);
    }
  }

  async probe(): Promise<void> {
    // Any probe but the first follows a fault.
    this.#hasFailed = this.#claim !== undefined;
    const [scopes, kept] = [join(this.#folder, SCOPES_FILE), join(this.#folder, KEPT_FILE)];
    this.#startLock ??= prepareFolder(this.#folder);
    requireRoom(this.#folder);
    if (!this.#scopes && !this.#claim?.scopesAreDamaged) {
      this.#startLock.transactionSync(() => {
        this.#claim ??= claimFolder(this.#folder, this.#options);
        if (!this.#claim.scopesAreDamaged) this.#scopes = new Table(scopes, true);
      });
    }
    if (this.#scopes) this.#scopes.fault = undefined;
    const claim = this.#claim!;
    claim.keptIsDamaged &&= existsSync(kept);
    if (claim.keptIsDamaged) throw new StoreUnavailable(`${kept} is damaged: move it away`);
    this.#kept ??= new Table(kept, false);
    this.#kept.fault = undefined;
    if (!this.#scopes)
      throw new StoreUnavailable(`${scopes} is damaged: stop every toolpin on this folder, and start again`);
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await Promise.all([this.#scopes?.close(), this.#kept?.close(), this.#startLock?.close()]);
    if (!this.#hasFailed) this.#claim?.release();
  }

  #tableOf(name: string): Table | undefined {
    return this.#closed ? undefined : isEvictable(name) ? this.#scopes : this.#kept;
  }

  #openTableOf(name: string): Table {
    const table = this.#tableOf(name);
    if (!table) throw notOpen();
    return table;
  }
}
