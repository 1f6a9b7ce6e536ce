import { crc32 } from 'node:zlib';
import { ConfigError } from '../config/error.ts';

/** Covers names, the envelope and what the engine puts in it. Raise it when an older toolpin would misread any. */
export const FORMAT = 1;

export function formatError(found: string): ConfigError {
  const format = /^\d{1,9}$/.test(found) ? `format ${found}` : 'an unknown format';
  return new ConfigError(
    `the store is in ${format} and this toolpin reads format ${FORMAT}: upgrade toolpin, or set TOOLPIN_STORE to another place`,
  );
}

/** Escaped so that the first colon of a name ends its space. A prefix stays a prefix. */
export function escapeSpace(space: string): string {
  return /[%:]/.test(space) ? space.replaceAll('%', '%25').replaceAll(':', '%3A') : space;
}

/** What the name of every record in a space starts with. */
export function spacePrefix(space: string): string {
  return `${escapeSpace(space)}:`;
}

export function spaceOf(name: string): string {
  return name.slice(0, name.indexOf(':')).replaceAll('%3A', ':').replaceAll('%25', '%');
}

/** A record is `<expiry>:<CRC-32 of the value>:<value>`. The script in redis-script.ts reads this too. */
export function seal(value: string, expiresAt: number): string {
  return `${expiresAt}:${crc32(value)}:${value}`;
}

/** Needs only the start of a record. One with no readable expiry has expired. */
export function expiryOf(record: string): number {
  return Number.parseInt(record, 10) || 0;
}

export const CORRUPT = Symbol('corrupt');

export function unseal(record: string | undefined, now: number): string | undefined | typeof CORRUPT {
  if (record === undefined || expiryOf(record) <= now) return undefined;
  const checksumAt = record.indexOf(':') + 1;
  const valueAt = record.indexOf(':', checksumAt) + 1;
  const value = record.slice(valueAt);
  return valueAt > 0 && Number(record.slice(checksumAt, valueAt - 1)) === crc32(value) ? value : CORRUPT;
}
