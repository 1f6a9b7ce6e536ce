import { hash } from 'node:crypto';
import type { PinFile } from '../pin-files/pin-file.ts';
import type { Config } from './config.ts';

export const FINGERPRINT = /^sha256:[0-9a-f]{32}$/;

/** Names a key in the config file without giving it away. */
export function keyFingerprint(key: string): string {
  return `sha256:${hash('sha256', key).slice(0, 32)}`;
}

/** The pin files that a caller may borrow from. */
export function pinFilesFor({ pinFiles }: Config, tenant: string | undefined, group: string | undefined): PinFile[] {
  const admits = (names: readonly string[] | undefined, name: string | undefined): boolean =>
    names === undefined || (name !== undefined && names.includes(name));
  return pinFiles
    .filter(({ groups, tenants }) => admits(groups, group) && admits(tenants, tenant))
    .map(({ file }) => file);
}
