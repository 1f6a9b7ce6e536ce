import type { IncomingMessage } from 'node:http';
import type { Transform } from 'node:stream';
import zlib from 'node:zlib';
import { ProxyError } from './errors.ts';

export const MAX_BODY_BYTES = 64 * 2 ** 20;

/** Node has zstd from 22.15. */
const DECODERS = new Map<string, (() => Transform) | undefined>([
  ['gzip', zlib.createGunzip],
  ['x-gzip', zlib.createGunzip],
  ['deflate', zlib.createInflate],
  ['br', zlib.createBrotliDecompress],
  ['zstd', (zlib as { createZstdDecompress?: () => Transform }).createZstdDecompress],
]);

export function isEncoded(encoding: unknown): encoding is string {
  return encoding !== undefined && encoding !== '' && encoding !== 'identity';
}

export function decoderFor(encoding: string): Transform | undefined {
  return DECODERS.get(String(encoding).toLowerCase())?.();
}

function tooLarge(): ProxyError {
  return new ProxyError('body_too_large', `the request body is over the limit of ${MAX_BODY_BYTES / 2 ** 20} MB.`);
}

function collect(source: IncomingMessage | Transform): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let chunks: Buffer[] = [];
    let size = 0;
    const take = (chunk: Buffer): void => {
      size += chunk.length;
      chunks.push(chunk);
      if (size <= MAX_BODY_BYTES) return;
      chunks = [];
      source.off('data', take);
      reject(tooLarge());
    };
    source.on('data', take);
    source.on('end', () => resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks.splice(0))));
    source.on('error', () => reject(new ProxyError('client_closed', 'the request body was cut short.')));
  });
}

export function readBody(request: IncomingMessage): Promise<Buffer> {
  return Number(request.headers['content-length']) > MAX_BODY_BYTES ? Promise.reject(tooLarge()) : collect(request);
}

/** The bytes that a compressed body stands for, if this runtime can get them within the limit. */
export async function decodeBody(body: Buffer, encoding: string): Promise<Buffer | undefined> {
  const decoder = decoderFor(encoding);
  if (!decoder) return undefined;
  try {
    return await collect(decoder.end(body));
  } catch {
    decoder.destroy();
    return undefined;
  }
}
