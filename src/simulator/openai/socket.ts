import type { WebSocket } from 'ws';
import { parseBody } from '../http.ts';
import { invalid, isObject, type Json, member, oneOf } from '../shapes.ts';
import { asRefusal, type Refusal, type Reply } from '../types.ts';
import type { Item } from './items.ts';
import { type Responses, errorOf } from './responses.ts';

const LIFETIME_MS = 3_600_000;
const MAX_IN_FLIGHT = 16;
const MAX_LANES = 32;
const STREAM_ID = /^[\w.-]{1,256}$/;

type Frame = { raw: Buffer; body: unknown; lane: string | undefined };

export type SocketContext = {
  responses: Responses;
  account: string;
  now: () => number;
  record: (raw: Buffer, body: unknown, outcome: Pick<Reply, 'status' | 'generation'>) => void;
};

/** Serves Responses on one connection. Each lane is first in, first out, and the lanes' events interleave. */
export function serveSocket(socket: WebSocket, { responses, account, now, record }: SocketContext): void {
  const opened = now();
  const named = new Set<string>();
  /** The connection remembers each lane's last response, even with `store: false`. */
  const latest = new Map<Frame['lane'], { id: string; history: Item[] }>();
  const inFlight = new Map<Frame['lane'], string[]>();
  let waiting: Frame[] = [];
  let scheduled = false;

  function refused({ raw, body, lane }: Frame, refusal: Refusal): string {
    record(raw, body, { status: refusal.status });
    return JSON.stringify({ type: 'error', status: refusal.status, stream_id: lane, error: errorOf(refusal) });
  }

  function create(body: Json, lane: Frame['lane']): Reply {
    if (body.background === true) throw invalid('background', "'background' is not supported over WebSocket.");
    return responses.create(
      account,
      { ...body, stream: true },
      {
        warmUp: body.generate === false,
        find: (id) => [...latest.values()].find((held) => held.id === id)?.history,
        keep: (id, history) => latest.set(lane, { id, history }),
      },
    );
  }

  function run(frame: Frame): string[] {
    const { raw, body, lane } = frame;
    try {
      if (!isObject(body)) throw invalid(null, 'We could not parse the JSON of your event.', 'invalid_json');
      oneOf(body.type, 'type', ['response.create']);
      const reply = create(body, lane);
      record(raw, body, reply);
      const echo = lane === undefined ? '' : `,"stream_id":"${lane}"`;
      return ('events' in reply ? reply.events : []).map(({ data }) => `${data.slice(0, -1)}${echo}}`);
    } catch (error) {
      if (latest.get(lane)?.id === member(body, 'previous_response_id')) latest.delete(lane);
      return [refused(frame, asRefusal(error))];
    }
  }

  function step(): void {
    waiting = waiting.filter((frame) => {
      if (inFlight.size >= MAX_IN_FLIGHT || inFlight.has(frame.lane)) return true;
      inFlight.set(frame.lane, run(frame));
      return false;
    });
    for (const [lane, events] of inFlight) {
      socket.send(events.shift()!);
      if (events.length === 0) inFlight.delete(lane);
    }
    scheduled = socket.readyState === socket.OPEN && inFlight.size + waiting.length > 0;
    if (scheduled) setImmediate(step);
  }

  function receive(raw: Buffer): void {
    const body = parseBody(raw);
    const id = member(body, 'stream_id') ?? undefined;
    const lane = typeof id === 'string' && STREAM_ID.test(id) ? id : undefined;
    const frame = { raw, body, lane };
    const turnDown = (param: string | null, message: string, code: string): void =>
      socket.send(refused(frame, invalid(param, message, code)));
    if (now() - opened >= LIFETIME_MS) {
      turnDown(
        null,
        'Responses websocket connection limit reached (60 minutes).',
        'websocket_connection_limit_reached',
      );
      socket.close(1000);
    } else if (id !== lane) {
      turnDown('stream_id', `'stream_id' must match ${STREAM_ID.source}.`, 'invalid_stream_id');
    } else if (lane !== undefined && !named.has(lane) && named.size >= MAX_LANES) {
      turnDown('stream_id', `This connection already has ${MAX_LANES} stream ids.`, 'websocket_stream_limit_reached');
    } else {
      if (lane !== undefined) named.add(lane);
      waiting.push(frame);
      if (!scheduled) setImmediate(step);
      scheduled = true;
    }
  }

  socket.on('message', receive);
  socket.on('error', () => socket.terminate());
}
