import { spawnSync } from 'node:child_process';
import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { SECOND } from '../clock.ts';

const LMDB_MAGIC = Buffer.from(Uint32Array.of(0xbeefc0de).buffer);
/** Traffic waits for the start, so a file that takes longer to read is trusted. */
const TRIAL_MS = 5 * SECOND;
const CRASHES = new Set<unknown>(['SIGBUS', 'SIGSEGV', 'SIGABRT']);
const DAMAGE = /MDB_(?:CORRUPTED|PAGE_NOTFOUND|INVALID)|^Error: Invalid argument/m;

/** Only a write reads the list of free pages. */
const TRIAL = `
const { open, ABORT } = require(process.argv[1]);
const db = open({ path: process.argv[2], noSubdir: true, overlappingSync: false, encoding: 'binary', keyEncoding: 'binary' });
for (const record of db.getRange({ start: Buffer.of(0) }));
db.transactionSync(() => (db.putSync(Buffer.of(0), Buffer.of(0)), ABORT));
`;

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

/** LMDB has no checksums, and a damaged page can kill its reader. So another process reads the whole file. */
export function hasDamagedPages(path: string): boolean {
  if (!existsSync(path)) return false;
  const lmdb = createRequire(import.meta.url).resolve('lmdb');
  const { signal, stderr } = spawnSync(process.execPath, ['--eval', TRIAL, lmdb, path], {
    env: { ...process.env, NODE_OPTIONS: '' },
    encoding: 'utf8',
    timeout: TRIAL_MS,
  });
  return CRASHES.has(signal) || DAMAGE.test(stderr);
}
