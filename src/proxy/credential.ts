import type { IncomingHttpHeaders } from 'node:http';
import type { Credentials } from '../config/config.ts';
import { keyFingerprint } from '../config/credentials.ts';
import { ProxyError } from './errors.ts';

/** A credential header as `name:value`, or a query parameter as `name=value`. */
const PROVIDER_KEY = /^(?:authorization:(?:bearer +)?|(?:x-|x-goog-)?api-key:|key=)(.*)$/i;
const ACCOUNT = /^[\w-]*(?:organization|project|account-id):/;

export interface Principal {
  /** All that tells this caller from another, to be hashed. */
  lines: readonly string[];
  group: string | undefined;
}

function vouchedIdentity(headers: IncomingHttpHeaders, { identity }: Credentials): string | undefined {
  const token = headers['x-toolpin-identity-token'];
  if (!identity || token === undefined) return undefined;
  if (!identity.token.matches(token))
    throw new ProxyError('bad_token', 'the x-toolpin-identity-token header is wrong.');
  return String(headers[identity.header] ?? '') || undefined;
}

/** Puts a group or a vouched identity in place of the keys. No header can hold the NUL that marks those. */
export function principalOf(
  lines: readonly string[],
  headers: IncomingHttpHeaders,
  credentials: Credentials,
): Principal {
  const identity = vouchedIdentity(headers, credentials);
  if (identity !== undefined) {
    const group = credentials.groupByIdentity.get(identity);
    const name = group === undefined ? `\0identity ${identity}` : `\0group ${group}`;
    const header = `${credentials.identity!.header}:`;
    return { lines: [name, ...lines.filter((line) => ACCOUNT.test(line) && !line.startsWith(header))], group };
  }
  if (credentials.groupByKey.size === 0) return { lines, group: undefined };
  const keys = lines.flatMap((line) => PROVIDER_KEY.exec(line)?.[1] ?? []);
  const [group, ...others] = keys.map((key) => credentials.groupByKey.get(keyFingerprint(key)));
  // A group's revoked key, sent beside a stranger's working one, must not open the group.
  if (group === undefined || others.some((other) => other !== group)) return { lines, group: undefined };
  return { lines: [`\0group ${group}`, ...lines.filter((line) => !PROVIDER_KEY.test(line))], group };
}
