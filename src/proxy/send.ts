import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import type { Duplex, Readable, Transform } from 'node:stream';
import type { Dispatcher } from 'undici';
import type { Upstream } from '../config/config.ts';
import type { Connections } from './connections.ts';
import { ProxyError } from './errors.ts';

/** A socket queues up to this much and lets its writer go on. Below it, one copy also costs less than several writes. */
const SOCKET_QUEUE_BYTES = 64 * 1024;

export interface Call {
  connections: Connections;
  upstream: Upstream;
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer[] | Readable | undefined;
  /** Asks for a WebSocket, and takes the connection if the upstream agrees. */
  upgraded?: (headers: IncomingHttpHeaders, socket: Duplex) => void;
}

/** Where a reply's bytes go. */
export interface Sink {
  /** Runs the bytes through this first. */
  decoder?: Transform | undefined;
  write(chunk: Buffer): void;
}

function* joinSmall(pieces: readonly Buffer[]): Iterable<Buffer> {
  const small: Buffer[] = [];
  for (const piece of pieces) {
    if (piece.length < SOCKET_QUEUE_BYTES) small.push(piece);
    else {
      if (small.length > 0) yield Buffer.concat(small.splice(0));
      yield piece;
    }
  }
  if (small.length > 0) yield Buffer.concat(small);
}

function bodyOf({ body, headers }: Call): Dispatcher.DispatchOptions['body'] {
  if (!Array.isArray(body)) return body;
  const length = body.reduce((sum, piece) => sum + piece.length, 0);
  headers['content-length'] = String(length);
  if (length < SOCKET_QUEUE_BYTES) return body.length === 1 ? body[0] : Buffer.concat(body, length);
  // Given an iterable (which its types omit), undici waits for each large piece to leave, and drops the connection if
  // the reply ends first. With the small pieces copied, no socket refers to the body's slab once the reply has ended.
  return joinSmall(body) as unknown as Buffer;
}

/**
 * Sends one request, once, and pours its reply into the sink that `open` gives, no faster than the app reads.
 * Rejects with a `ProxyError` if the upstream fails or the app hangs up.
 */
export function send(
  call: Call,
  app: ServerResponse,
  open: (status: number, headers: IncomingHttpHeaders) => Sink,
): Promise<void> {
  return new Promise((resolve, reject) => {
    let control: Dispatcher.DispatchController | undefined;
    let sink: Sink | undefined;
    let failure: Error | undefined;

    const finish = (error?: Error): void => {
      app.off('close', hangUp).off('drain', resume);
      if (!error) return resolve();
      failure ??= error;
      reject(failure);
      sink?.decoder?.destroy();
      control?.abort(failure);
    };
    const hangUp = (): void => finish(new ProxyError('client_closed', 'the app hung up.'));
    const resume = (): void => void (sink?.decoder ?? control)?.resume();
    const pour = (chunk: Buffer): void => {
      try {
        sink?.write(chunk);
        if (app.writableNeedDrain) (sink?.decoder ?? control)?.pause();
      } catch (error) {
        finish(error as Error);
      }
    };
    const upstreamFailed = (error: NodeJS.ErrnoException): void => {
      const what = `upstream "${call.upstream.name}"`;
      const why = error.code ?? error.name;
      finish(
        failure ??
          (sink
            ? new ProxyError('upstream_cut', `${what} broke off its reply (${why}).`)
            : new ProxyError('upstream_unreachable', `no reply from ${what} (${why}).`)),
      );
    };

    if (app.destroyed) return hangUp();
    app.on('close', hangUp).on('drain', resume);
    const body = bodyOf(call);
    const upgrade = call.upgraded && 'websocket';
    const { origin } = call.upstream.url;
    call.connections.to(origin).dispatch(
      { origin, path: call.path, method: call.method, headers: call.headers, body, upgrade },
      {
        onRequestStart(controller) {
          control = controller;
          if (failure) controller.abort(failure);
        },
        onRequestUpgrade(_controller, _status, headers, socket) {
          call.upgraded?.(headers, socket);
          finish();
        },
        onResponseStart(controller, status, headers) {
          // These slices would keep a whole read of the socket alive for as long as the stream lasts.
          controller.rawHeaders = null;
          if (status < 200) return;
          call.connections.learn(origin, headers);
          try {
            sink = open(status, headers);
          } catch (error) {
            return finish(error as Error);
          }
          sink.decoder
            ?.on('data', pour)
            .on('drain', () => controller.resume())
            .on('error', upstreamFailed)
            .on('end', finish);
        },
        onResponseData(controller, chunk) {
          if (!sink?.decoder) pour(chunk);
          else if (!sink.decoder.write(chunk)) controller.pause();
        },
        onResponseEnd() {
          if (sink?.decoder) sink.decoder.end();
          else finish(failure);
        },
        onResponseError: (_, error) => upstreamFailed(error),
      },
    );
  });
}
