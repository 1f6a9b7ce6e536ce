// The HTTP driver of the pipeline. A path that calls no model is only forwarded.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { ProxyError } from '../base/errors.ts';
import { describeFault } from '../base/fault.ts';
import type { Caller } from '../domain/caller.ts';
import type { Config } from '../domain/config.ts';
import type { Endpoint } from '../domain/endpoint.ts';
import { unwrapCount } from '../formats/converse/count.ts';
import type { Format } from '../formats/format.ts';
import { FORMATS } from '../formats/index.ts';
import type { Ending, Transport } from '../pipeline/contract.ts';
import { handleRequest, type WarmedPipeline } from '../pipeline/pipeline.ts';
import { plainReport, publish } from '../pipeline/report.ts';
import { fetchStoredReply } from '../pipeline/stored-reply.ts';
import { headersToSign } from '../providers/bedrock/signing.ts';
import { HOSTS } from '../providers/hosts.ts';
import { modelCallAt } from '../providers/unread.ts';
import { BodyCopy, decodeBody, NO_ROOM, readBody, streamBody } from './body.ts';
import { MAX_BUFFERED_FOR_REQUESTS, Share } from './buffers.ts';
import type { Connections } from './connections.ts';
import { encodingOf } from './decoders.ts';
import { asksForWebSocket, headersForUpstream } from './headers.ts';
import { identify, route, upstreamPath } from './identify.ts';
import { joinOthers } from './lockstep.ts';
import { failedWith, type Held, relay, type Trace } from './relay.ts';
import { sendError } from './send-error.ts';
import type { Call } from './send.ts';
import { signed } from './signed.ts';
import { withSlab } from './slabs.ts';

export interface Proxy extends WarmedPipeline {
  readonly config: () => Config;
  readonly connections: Connections;
}

/** A WebSocket handshake that was admitted. */
export interface Upgrade {
  endpoint: Endpoint;
  call: Call;
  caller: Caller;
  /** The caller under the config now in force. Throws if that would turn it away. */
  readmit(): Caller;
}

/** Says whether the connection became a WebSocket. If not, the app has had the upstream's answer. */
export type Join = (upgrade: Upgrade) => Promise<boolean>;

/** One request of an app's, and its reply. */
interface Context {
  proxy: Proxy;
  request: IncomingMessage;
  app: ServerResponse;
  /** The format in which the app expects errors. */
  format: Format;
  trace: Trace;
  requestShare: Share;
  replyShare: Share;
}

function asProxyError({ log }: Proxy, error: unknown): ProxyError {
  if (error instanceof ProxyError) return error;
  log.error(describeFault(error), 'toolpin hit a bug of its own');
  return new ProxyError('internal_error', 'the request could not be forwarded.');
}

function endingOf({ trace, app }: Context): Ending {
  const { error, requestId, firstByteAt } = trace;
  return { status: error?.status === 499 ? 499 : app.statusCode, error, requestId, firstByteAt };
}

const NOT_ENCODED = { 'content-encoding': undefined };

/** Relays each attempt, with the app's own body where it has none. */
function transportOf(context: Context, call: Call, body: Call['body']): Transport {
  const { proxy, app, trace, replyShare: share } = context;
  return async (attempt) => {
    const { pieces, headers } = attempt;
    let isSent = false;
    // Node 20 gives each `{ ...call, newKey }` a hidden class of its own, which slows all code that reads it.
    const sending: Call = Object.assign({}, call, {
      body: pieces ?? body,
      headers: pieces ? Object.assign({}, call.headers, NOT_ENCODED, headers) : call.headers,
      onSending: () => (isSent = true),
    });
    const relayed = (ready: Call): Promise<Held> => relay({ call: ready, app, attempt, trace, share });
    const held = await (call.isSigned ? signed(sending).then(relayed) : relayed(sending)).catch((error: unknown) =>
      failedWith(asProxyError(proxy, error)),
    );
    async function finish(): Promise<Ending> {
      try {
        await held.finish();
      } catch (thrown) {
        const error = asProxyError(proxy, thrown);
        sendError(context, isSent ? attempt.errorFor(error, held.kind === 'failed') : error, attempt.reply);
      }
      return endingOf(context);
    }
    return { ...held, finish };
  };
}

async function callModel(context: Context, call: Call, caller: Caller, outer: Endpoint): Promise<void> {
  const { proxy, request, requestShare } = context;
  const { headers } = request;
  await withSlab(Number(headers['content-length'] ?? 0), async (append) => {
    const raw = await readBody(request, requestShare, append);
    const encoding = encodingOf(headers['content-encoding']);
    const plain = !Buffer.isBuffer(raw) ? NO_ROOM : encoding ? await decodeBody(raw, encoding, requestShare) : raw;
    call.headers['accept-encoding'] = 'identity';
    const inner = outer.isWrapped && Buffer.isBuffer(plain) ? unwrapCount(plain, outer) : undefined;
    const { endpoint, body } = inner ?? { endpoint: outer, body: plain };
    const send = transportOf(context, call, Buffer.isBuffer(raw) ? [raw] : raw);
    const transport: Transport = inner
      ? (attempt) => send({ ...attempt, pieces: attempt.pieces && inner.wrap(attempt.pieces) })
      : send;
    const format = FORMATS[endpoint.format];
    await joinOthers();
    await handleRequest(proxy, { caller, endpoint, format, headers, body, forwarded: call }, transport);
  });
}

async function forward(context: Context, call: Call, caller: Caller, storedId: string | undefined): Promise<void> {
  const { proxy, request, app, format, trace, requestShare, replyShare: share } = context;
  if (call.isSigned) {
    const body = await readBody(request, requestShare);
    const ready = await signed({ ...call, body: Buffer.isBuffer(body) ? [body] : body });
    return (await relay({ call: ready, app, attempt: undefined, trace, share })).finish();
  }
  const attempt = storedId === undefined ? undefined : await fetchStoredReply(proxy, caller, format, storedId);
  if (request.headers['transfer-encoding'] ?? Number(request.headers['content-length'])) {
    call.body = streamBody(request);
    call.bodyCopy = new BodyCopy(request, requestShare);
  }
  try {
    if (!attempt) return await (await relay({ call, app, attempt, trace, share })).finish();
    call.headers['accept-encoding'] = 'identity';
    await (await transportOf(context, call, call.body)(attempt)).finish();
  } finally {
    call.bodyCopy?.drop();
  }
}

export async function handle(proxy: Proxy, request: IncomingMessage, app: ServerResponse, join?: Join): Promise<void> {
  const config = proxy.config();
  const to = route(request.url ?? '', config);
  const host = HOSTS[to.upstream?.provider ?? 'openai'];
  const endpoint = request.method === 'POST' && to.upstream ? host.endpointFor(to.path, to.upstream) : undefined;
  const [requestShare, replyShare] = [new Share(MAX_BUFFERED_FOR_REQUESTS), new Share()];
  const trace: Trace = {};
  const format = FORMATS[host.formatAt?.(to.path) ?? host.format];
  const context: Context = { proxy, request, app, format, trace, requestShare, replyShare };
  const startedAt = performance.now();
  let caller: Caller | undefined;
  let isReported = false;

  try {
    caller = identify(request, to, config);
    const headers = headersForUpstream(request.headers, config.credentials.identity?.header);
    const call: Call = {
      connections: proxy.connections,
      upstream: caller.upstream,
      method: request.method ?? 'GET',
      path: upstreamPath(caller.upstream, to),
      headers: caller.isSigned ? headersToSign(headers) : headers,
      body: undefined,
      from: { request, route: to },
      callsModel: endpoint !== undefined,
      isSigned: caller.isSigned,
    };
    if (asksForWebSocket(request.headers)) {
      const socket = host.socketFor?.(to.path, caller.upstream);
      if (!socket || !join) throw new ProxyError('no_websocket', 'WebSocket is not served on this path. Use HTTP.');
      // The socket stays with its upstream, wherever a reloaded config points that name.
      const readmit = (): Caller => identify(request, to, proxy.config());
      // Each request on the socket has a report of its own.
      if (await join({ endpoint: socket, call, caller, readmit })) return;
    } else if (endpoint) {
      await callModel(context, call, caller, endpoint);
      isReported = true;
    } else await forward(context, call, caller, host.storedReplyFor?.(call.method, to.path));
  } catch (error) {
    sendError(context, asProxyError(proxy, error));
  }

  requestShare.release();
  // A reply stays in memory until a slow app has read it.
  if (replyShare.bytes > 0 && app.writableLength > 0 && !app.destroyed) app.once('close', () => replyShare.release());
  else replyShare.release();
  // Many clients read no reply until they have sent their whole body.
  if (!request.readableEnded) request.unpipe().resume();
  if (isReported) return;

  const who = {
    upstream: to.upstream?.name ?? '',
    api: endpoint?.api ?? 'other',
    tenant: caller?.tenant,
    labels: caller?.labels,
    policy: config.policy,
    headers: request.headers,
  };
  const reason = endpoint && caller ? 'unreadable' : 'unknown-api';
  const report = plainReport(proxy.state.now(), who, reason, endingOf(context));
  const firstByteMs = trace.firstByteAt && trace.firstByteAt - startedAt;
  const unread = request.method === 'POST' && report.status < 300 ? modelCallAt(to.path) : undefined;
  publish(proxy, { ...report, firstByteMs, unread }, { headers: request.headers, at: startedAt });
}
