import type { RootDatabaseOptionsWithPath } from 'lmdb';

export const FILE_MODE = 0o600;
/** Address space only. lmdb maps a file that outgrows it again, and keeps the old map, so its pages count twice. */
const MAP_BYTES = 2 ** 31;

/** `useWritemap` takes half the CPU, but turns a full disk into SIGBUS. lmdb's types lack `permissionsMode`. */
export function fileOptions(path: string): RootDatabaseOptionsWithPath & { permissionsMode: number } {
  return {
    path,
    noSubdir: true,
    overlappingSync: false,
    permissionsMode: FILE_MODE,
    mapSize: MAP_BYTES,
  };
}
