import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import type { Reply, StreamEvent } from '../apis/api.ts';
import { Json } from '../json/scan.ts';
import { splice } from '../json/splice.ts';
import type { Plan } from '../pins/plan.ts';
import { decoderFor, isEncoded, join } from './body.ts';
import { PIECE_BYTES, type Share } from './buffers.ts';
import { maskIgnored, overloaded, ProxyError } from './errors.ts';
import { headersForApp } from './headers.ts';
import { ArrayFilter, isUnclosed } from './json-array.ts';
import { send, type Call, type Sink } from './send.ts';
import { EventFilter, type Framing } from './sse.ts';

const MAX_REPLY_BYTES = 128 * 2 ** 20;
const EVENT_STREAM = 'text/event-stream';
const JSON_TYPE = 'application/json';
const FIRST_EVENT = /^[\r\n]*(?:event|data)?:/;

/** What the relay needs to know of the request that it answers. An `Exchange` is one. */
export interface Watch {
  readonly plan: Pick<Plan, 'name' | 'reason'> & { lent: readonly unknown[] };
  /** Absent when the reply is only to be passed on. */
  readonly reply: Reply | undefined;
  readonly kinds: readonly unknown[];
  readonly mayRepeat: boolean;
  refusedRewrite(status: number, text: string): boolean;
  repeatAsOwn(): void;
  answered(): Promise<unknown>;
  /** What the app is told of a withheld call, if not that a retry will mend it. */
  withheldError?: () => ProxyError;
}

/** What the upstream's side of a request came to, for the report. */
export interface Trace {
  firstByteAt: number | undefined;
  requestId: string | undefined;
  /** An error that ended a stream after its status had gone out. */
  error: ProxyError | undefined;
}

interface Head {
  status: number;
  headers: IncomingHttpHeaders;
}

/** A sink that is told how the upstream's reply ended. `again` means that the app's own request is to be sent. */
interface Delivery extends Sink {
  conclude(failure: ProxyError | undefined): Promise<'again' | 'done'> | 'done';
}

/** `flushHeaders` would encode the headers' bytes a second time, as UTF-8. */
function sendHead(app: ServerResponse): void {
  app.write('', 'latin1');
}

function endedEarly(what: string): ProxyError {
  return new ProxyError('upstream_cut', `the upstream ended its ${what} early.`);
}

function passOn(app: ServerResponse, { status, headers }: Head): Delivery {
  app.writeHead(status, headers);
  if (headers['content-length'] === undefined) sendHead(app);
  return {
    write: (chunk) => void app.write(chunk),
    conclude(failure) {
      if (failure) throw failure;
      app.end();
      return 'done';
    },
  };
}

function gather(app: ServerResponse, { status, headers }: Head, watch: Watch, reply: Reply, share: Share): Delivery {
  const chunks: Buffer[] = [];
  let size = 0;
  return {
    write(chunk) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_REPLY_BYTES)
        throw new ProxyError('reply_too_large', `the reply is over ${MAX_REPLY_BYTES / 2 ** 20} MB.`);
      if (!share.resize(size + chunks.length * PIECE_BYTES)) throw overloaded();
    },
    async conclude(failure) {
      if (failure) throw failure;
      let body = join(chunks);
      if (status >= 400) {
        if (watch.refusedRewrite(status, body.toString('latin1'))) return 'again';
      } else {
        const edits = reply.body(new Json(body));
        // Half a reply may name a lent tool only because it echoes the list, which is no reason to run it again.
        if (reply.blockedCalls > 0 && isUnclosed(body.toString('latin1'))) throw endedEarly('reply');
        if (reply.blockedCalls > 0 && watch.mayRepeat) {
          watch.repeatAsOwn();
          return 'again';
        }
        await watch.answered();
        if (reply.blockedCalls > 0) throw (watch.withheldError ?? maskIgnored)();
        if (edits.length > 0) body = Buffer.concat(splice(body, edits));
      }
      headers['content-length'] = String(body.length);
      app.writeHead(status, headers).end(body);
      return 'done';
    },
  };
}

/** How a reply of this content type is cut into events, if it is a stream. */
function framingOf(type: string, reply: Reply): Framing | undefined {
  const filter = (data: string): string | undefined => reply.event(data);
  if (type.startsWith(EVENT_STREAM)) return new EventFilter(filter, reply.streamsJson);
  return reply.streamsJson && type.startsWith(JSON_TYPE) ? new ArrayFilter(filter) : undefined;
}

/** Tells a reply's type by its first bytes. The ChatGPT plan's backend, for one, streams with no content type. */
function sniffing(deliver: (type: string) => Delivery): Delivery {
  let chosen: Delivery | undefined;
  return {
    write(chunk) {
      chosen ??= deliver(FIRST_EVENT.test(chunk.toString('latin1', 0, 16)) ? EVENT_STREAM : '');
      chosen.write(chunk);
    },
    conclude: (failure) => (chosen ?? deliver('')).conclude(failure),
  };
}

function stream(
  app: ServerResponse,
  { status, headers }: Head,
  events: Framing,
  watch: Watch,
  reply: Reply,
  trace: Trace,
  share: Share,
): Delivery {
  let queued = '';
  let concluding = false;
  const begin = (): ServerResponse => (app.headersSent ? app : app.writeHead(status, headers));
  const willRepeat = (): boolean => reply.blockedCalls > 0 && watch.mayRepeat && !app.headersSent && !app.destroyed;
  const flush = (): void => {
    if (concluding || !queued || willRepeat()) return;
    // The last event waits until the turn is on record, since the app may answer it at once.
    if (reply.finished) void watch.answered().then(write);
    else write();
  };
  const write = (): void => {
    if (concluding || !queued) return;
    begin().write(queued, 'latin1');
    queued = '';
  };

  delete headers['content-length'];
  if (!watch.mayRepeat) queueMicrotask(() => app.headersSent || concluding || queued || sendHead(begin()));
  return {
    write(chunk) {
      // Events that came in one read of the socket go out in one write.
      if (!queued) queueMicrotask(flush);
      queued += events.push(chunk.toString('latin1'));
      // An event is held on the heap, and copied there when it ends, so it counts twice.
      if (!share.resize(2 * events.heldBytes + queued.length + app.writableLength)) throw overloaded();
    },
    async conclude(failure) {
      concluding = true;
      const finished = reply.finished;
      queued += events.flush(() => !finished && reply.finished);
      if (willRepeat()) {
        watch.repeatAsOwn();
        return 'again';
      }
      await watch.answered();
      let ending: StreamEvent[] = [];
      if (!reply.finished || reply.blockedCalls > 0) {
        const error =
          reply.blockedCalls > 0 ? (watch.withheldError ?? maskIgnored)() : (failure ?? endedEarly('stream'));
        const providerFailed = reply.failed && reply.blockedCalls === 0;
        ending = reply.end(error);
        if (reply.failed && !providerFailed) trace.error = error;
      }
      begin().end(queued + events.close(ending), 'latin1');
      return 'done';
    },
  };
}

function deliveryFor(app: ServerResponse, head: Head, watch: Watch, trace: Trace, share: Share): Delivery {
  const { status, headers } = head;
  const { reply } = watch;
  const worthReading = status < 300 || (status >= 400 && watch.kinds.length > 0);
  if (!reply || !worthReading) return passOn(app, head);

  const encoding = headers['content-encoding'];
  const decoder = isEncoded(encoding) ? decoderFor(encoding) : undefined;
  if (isEncoded(encoding) && !decoder) {
    if (status >= 400 || watch.plan.lent.length === 0) return passOn(app, head);
    throw new ProxyError(
      'reply_unreadable',
      'the reply has a content-encoding that cannot be checked against the mask.',
    );
  }
  if (decoder) delete headers['content-encoding'];
  const deliver = (type: string): Delivery => {
    const events = status < 300 && framingOf(type, reply);
    return events ? stream(app, head, events, watch, reply, trace, share) : gather(app, head, watch, reply, share);
  };
  const type = String(headers['content-type']).toLowerCase();
  const delivery = type.startsWith(EVENT_STREAM) || type.startsWith(JSON_TYPE) ? deliver(type) : sniffing(deliver);
  delivery.decoder = decoder;
  return delivery;
}

/** Sends one request and relays its reply. Throws a `ProxyError` that the app has not been told of. */
export async function relay(
  call: Call,
  app: ServerResponse,
  watch: Watch,
  trace: Trace,
  share: Share,
): Promise<'again' | 'done'> {
  let delivery: Delivery | undefined;
  let failure: ProxyError | undefined;
  try {
    await send(call, app, (status, headers) => {
      trace.firstByteAt = performance.now();
      trace.requestId = (headers['x-request-id'] ?? headers['request-id'] ?? headers['apim-request-id'])?.toString();
      return (delivery = deliveryFor(
        app,
        { status, headers: headersForApp(headers, watch.plan) },
        watch,
        trace,
        share,
      ));
    });
  } catch (error) {
    if (!delivery) throw error;
    failure = error instanceof ProxyError ? error : new ProxyError('internal_error', 'the reply could not be relayed.');
  }
  return delivery!.conclude(failure);
}
