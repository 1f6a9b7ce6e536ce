import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { SECOND } from '../clock.ts';
import { ConfigError } from '../config/error.ts';
import { StoreFault } from './backend.ts';
import { FORMAT, formatError } from './format.ts';

export const FILE_MODE = 0o600;
export const SCOPES_FILE = 'scopes.mdb';
export const KEPT_FILE = 'kept.mdb';
const FORMAT_FILE = 'toolpin-format';
const WRITER_PREFIX = 'toolpin-writer-';
const MIN_FREE_BYTES = 256 * 1024;
const LMDB_MAGIC = Buffer.from(Uint32Array.of(0xbeefc0de).buffer);
const UNUSABLE = new Set(['EACCES', 'EPERM', 'EROFS', 'ENOTDIR', 'EEXIST', 'ENOENT', 'ENAMETOOLONG']);

/** LMDB maps its lock file into memory, and on a full disk touching that kills the process. */
export function requireRoom(folder: string): void {
  const { bavail, bsize, blocks } = fs.statfsSync(folder);
  // A file system with no limit reports no blocks at all.
  if (blocks > 0 && bavail * bsize < MIN_FREE_BYTES) throw new StoreFault('the disk is full');
}

function withFile<T>(path: string, flags: string, use: (fd: number) => T): T {
  const fd = fs.openSync(path, flags);
  try {
    return use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** Whether a file is there, and does not start as LMDB's do. */
export function isDamaged(path: string): boolean {
  if (!fs.existsSync(path)) return false;
  const start = Buffer.alloc(64);
  return withFile(path, 'r', (fd) => fs.readSync(fd, start)) > 0 && !start.includes(LMDB_MAGIC);
}

function checkFormat(folder: string): void {
  const path = join(folder, FORMAT_FILE);
  const found = fs.existsSync(path) ? fs.readFileSync(path, 'utf8').trim() : '';
  if (found !== '' && found !== String(FORMAT)) throw formatError(found);
  requireRoom(folder);
  if (found === '') fs.writeFileSync(path, `${FORMAT}\n`, { mode: FILE_MODE, flush: true });
}

/** A writer's mark from before the last boot means that the machine went down with pages of this file unwritten. */
function discardTornScopes(folder: string): void {
  const bootedAt = Date.now() - uptime() * SECOND;
  const scopes = join(folder, SCOPES_FILE);
  const staleMarks = fs
    .readdirSync(folder)
    .filter((name) => name.startsWith(WRITER_PREFIX))
    .map((name) => join(folder, name))
    .filter((path) => (fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < bootedAt);
  if (staleMarks.length === 0 && !isDamaged(scopes)) return;
  for (const path of [scopes, `${scopes}-lock`, ...staleMarks]) fs.rmSync(path, { force: true });
}

/** Readies a folder for this process to write in. Call what it returns once the databases are closed. */
export function claimFolder(folder: string): () => void {
  const mark = join(folder, WRITER_PREFIX + randomUUID());
  try {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    checkFormat(folder);
    discardTornScopes(folder);
    fs.writeFileSync(mark, '', { mode: FILE_MODE, flush: true });
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (!UNUSABLE.has(code)) throw error;
    throw new ConfigError(
      `cannot keep state in ${folder} (${code}): set TOOLPIN_STORE to a writable folder, or to memory`,
    );
  }
  return () => {
    try {
      withFile(join(folder, SCOPES_FILE), 'r+', fs.fsyncSync);
      fs.rmSync(mark, { force: true });
    } catch {
      // The mark stays, so the file is not trusted after the next boot.
    }
  };
}
