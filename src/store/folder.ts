import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { SECOND } from '../clock.ts';
import { ConfigError } from '../config/error.ts';
import { StoreFault } from './backend.ts';
import { hasDamagedPages, isForeignFile } from './damage.ts';
import { FORMAT, formatError } from './format.ts';

export const FILE_MODE = 0o600;
export const SCOPES_FILE = 'scopes.mdb';
export const KEPT_FILE = 'kept.mdb';
const FORMAT_FILE = 'toolpin-format';
const WRITER_PREFIX = 'toolpin-writer-';
const MIN_FREE_BYTES = 256 * 1024;
const UNUSABLE = new Set(['EACCES', 'EPERM', 'EROFS', 'ENOTDIR', 'EEXIST', 'ENOENT', 'ENAMETOOLONG']);

/** LMDB maps its lock file into memory, and on a full disk touching that kills the process. */
export function requireRoom(folder: string): void {
  const { bavail, bsize, blocks } = fs.statfsSync(folder);
  // A file system with no limit reports no blocks at all.
  if (blocks > 0 && bavail * bsize < MIN_FREE_BYTES) throw new StoreFault('the disk is full');
}

function checkFormat(folder: string): void {
  const path = join(folder, FORMAT_FILE);
  const found = fs.existsSync(path) ? fs.readFileSync(path, 'utf8').trim() : '';
  if (found !== '' && found !== String(FORMAT)) throw formatError(found);
  requireRoom(folder);
  if (found === '') fs.writeFileSync(path, `${FORMAT}\n`, { mode: FILE_MODE, flush: true });
}

function writerMarks(folder: string): string[] {
  const names = fs.readdirSync(folder).filter((name) => name.startsWith(WRITER_PREFIX));
  return names.map((name) => join(folder, name));
}

/** A writer's mark from before the last boot means that the machine went down with pages of this file unwritten. */
function discardDamagedScopes(folder: string, marks: readonly string[]): void {
  const bootedAt = Date.now() - uptime() * SECOND;
  const scopes = join(folder, SCOPES_FILE);
  const stale = marks.filter((path) => (fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < bootedAt);
  if (stale.length > 0 || isForeignFile(scopes) || (marks.length > 0 && hasDamagedPages(scopes))) {
    for (const path of [scopes, `${scopes}-lock`, ...stale]) fs.rmSync(path, { force: true });
  }
}

function flush(path: string): void {
  const fd = fs.openSync(path, 'r+');
  try {
    fs.fsyncSync(fd);
  } finally {
    fs.closeSync(fd);
  }
}

export interface Claim {
  /** That file holds grants and the journal, so only the operator may discard it. */
  keptIsDamaged: boolean;
  /** Call it once the databases are closed. */
  release: () => void;
}

/** Readies a folder for this process to write in. Its files are read through first if a writer has left its mark. */
export function claimFolder(folder: string): Claim {
  const mark = join(folder, WRITER_PREFIX + randomUUID());
  const release = (): void => {
    try {
      flush(join(folder, SCOPES_FILE));
      fs.rmSync(mark, { force: true });
    } catch {
      // The mark stays, so the file is not trusted after the next boot.
    }
  };
  try {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    checkFormat(folder);
    const marks = writerMarks(folder);
    discardDamagedScopes(folder, marks);
    const kept = join(folder, KEPT_FILE);
    const keptIsDamaged = isForeignFile(kept) || (marks.length > 0 && hasDamagedPages(kept));
    fs.writeFileSync(mark, '', { mode: FILE_MODE, flush: true });
    return { keptIsDamaged, release };
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (!UNUSABLE.has(code)) throw error;
    throw new ConfigError(
      `cannot keep state in ${folder} (${code}): set TOOLPIN_STORE to a writable folder, or to memory`,
    );
  }
}
