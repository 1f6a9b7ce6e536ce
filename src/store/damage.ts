import { spawnSync } from 'node:child_process';
import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { SECOND } from '../base/clock.ts';
import { fileOptions } from './lmdb-file.ts';

const LMDB_MAGIC = Buffer.from(Uint32Array.of(0xbeefc0de).buffer);
/** Traffic waits for the start, so a file that takes longer to read is used as it is. */
const CHECK_MS = 5 * SECOND;
const COPY_MS = 15 * SECOND;
const CRASHES = new Set<unknown>(['SIGBUS', 'SIGSEGV', 'SIGABRT']);
const DAMAGE = /^Error: (?:MDB_(?:CORRUPTED|PAGE_NOTFOUND|INVALID|PROBLEM|BAD_TXN)|Invalid argument)/m;

/**
 * LMDB lists the live processes that have read a file, by locks that the kernel drops when one dies. A page that a power
 * cut left unwritten still holds older records, which shows in their order or count. Only a write reads the free list.
 */
const CHECK = `
const { open, ABORT } = require(process.argv[1]);
const [file, copyFile] = JSON.parse(process.argv[2]);
const db = open(file);
const inUse = /\\d/.test(db.readerList());
require('node:fs').writeSync(1, inUse ? 'in use\\n' : 'free\\n');

const copy = copyFile && !inUse && open(copyFile);
const batch = [];
const flush = () => copy.transactionSync(() => batch.splice(0).map(({ key, value }) => copy.putSync(key, value, { append: true })));
const transaction = db.useReadTransaction();
const { entryCount } = db.getStats();
let count = 0;
let last = Buffer.alloc(0);
for (const record of db.getRange({ start: Buffer.of(0), transaction })) {
  if (last.compare(record.key) >= 0 || !db.doesExist(record.key)) throw new Error('MDB_CORRUPTED');
  last = record.key;
  count++;
  if (copy && batch.push(record) === 500) flush();
}
if (count !== entryCount) throw new Error('MDB_CORRUPTED');
if (copy) flush();
else db.transactionSync(() => (db.putSync(Buffer.of(0), Buffer.of(0)), ABORT));
`;

export interface Findings {
  /** `unknown` if the check ran out of time or room. */
  state: 'sound' | 'damaged' | 'unknown';
  /** A running process has the file open. */
  inUse: boolean;
}

/** Whether a file is there, and does not start as LMDB's do. */
export function isForeignFile(path: string): boolean {
  if (!existsSync(path)) return false;
  const start = Buffer.alloc(64);
  const fd = openSync(path, 'r');
  try {
    return readSync(fd, start) > 0 && !start.includes(LMDB_MAGIC);
  } finally {
    closeSync(fd);
  }
}

/**
 * LMDB has no checksums, and a damaged page can kill its reader. So another process reads the whole file. It also
 * writes the records to `copyPath`, unless the file is in use.
 */
export function checkFile(path: string, copyPath?: string): Findings {
  if (!existsSync(path)) return { state: 'sound', inUse: false };
  if (isForeignFile(path)) return { state: 'damaged', inUse: false };
  const lmdb = createRequire(import.meta.url).resolve('lmdb');
  const files = [path, copyPath].map(
    (each) => each && { ...fileOptions(each), noSync: true, encoding: 'binary', keyEncoding: 'binary' },
  );
  const { status, signal, stdout, stderr } = spawnSync(
    process.execPath,
    ['--eval', CHECK, lmdb, JSON.stringify(files)],
    { env: { ...process.env, NODE_OPTIONS: '' }, encoding: 'utf8', timeout: copyPath ? COPY_MS : CHECK_MS },
  );
  const inUse = stdout?.startsWith('in use') === true;
  if (status === 0) return { state: 'sound', inUse };
  return { state: CRASHES.has(signal) || DAMAGE.test(stderr) ? 'damaged' : 'unknown', inUse };
}
