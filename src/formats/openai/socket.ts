import { decodeBytes, encodeBytes, Json, watchedIn } from '../../base/json/scan.ts';
import { countOf, fieldsOf, textOf, type Fields } from '../../base/json/values.ts';
import { DEFAULT_LANE, type AppFrame, type SocketFormat, type SocketEvent, type Steering } from '../socket.ts';
import { errorFields } from './errors.ts';
import { ResponsesReply } from './responses-reply.ts';

const STREAM_ID = /^[\w.-]{1,256}$/;
/** The provider refuses a bad `stream_id` without echoing it, so all such requests share one lane. */
const BAD_LANE = ' ';
const ENVELOPE = ['type', 'stream_id', 'previous_response_id', 'response_id', 'store'];
const EVENT_ENVELOPE = ['type', 'stream_id', 'error', 'code', 'status', 'response_id', 'steer'];
const ID = ['id'];
/** Characters. A shorter event is parsed sooner than it is scanned. */
const LONG_EVENT = 1024;

const KINDS = new Map<unknown, SocketEvent['kind']>([
  ['response.queued', 'opening'],
  ['response.created', 'opening'],
  ['response.in_progress', 'opening'],
  ['response.completed', 'final'],
  ['response.incomplete', 'final'],
  ['response.failed', 'final'],
  ['content_part_buffer.created', 'aside'],
  ['content_part_buffer.appended', 'aside'],
  ['content_part_buffer.deleted', 'aside'],
]);
const INJECTION = new Set<unknown>(['response.inject.created', 'response.inject.failed']);
const STEERING = new Map<unknown, Steering['state']>([
  ['response.steer.accepted', 'accepted'],
  ['response.steer.pending', 'waiting'],
  ['response.steer.failed', 'failed'],
]);

function laneOf(id: unknown): string {
  if (id === undefined || id === null) return DEFAULT_LANE;
  return typeof id === 'string' && STREAM_ID.test(id) ? id : BAD_LANE;
}

function parse(text: string): Fields {
  try {
    return fieldsOf(JSON.parse(decodeBytes(text)));
  } catch {
    return {};
  }
}

/**
 * Reads only these members, since a frame or an event may repeat all the tools. One that the scanner turns down, as for
 * a repeated member, may still get a response, and so needs its lane.
 */
function membersOf(json: Json, keys: readonly string[]): Fields {
  try {
    const root = json.root(ID);
    const fields: Fields = { response: { id: json.parse(watchedIn(root.get('response'), 'id')) } };
    for (const key of keys) fields[key] = json.string(root.get(key)) ?? json.parse(root.get(key));
    return fields;
  } catch {
    return parse(json.text);
  }
}

function readFrame(bytes: Buffer): AppFrame {
  const { type, stream_id, previous_response_id, response_id, store } = membersOf(new Json(bytes), ENVELOPE);
  const parent = textOf(previous_response_id);
  if (type === 'response.steer') return { kind: 'steer', target: parent };
  if (type === 'response.inject') return { kind: 'inject', target: textOf(response_id) };
  const lane = laneOf(stream_id);
  if (type !== 'response.create') return { kind: 'other', lane };
  // A response takes its unstored parent's place in the connection's memory, and consumes its audio buffers.
  const usesUp = (parent !== undefined && store === false) || bytes.includes('"content_part_buffer_reference"');
  return { kind: 'create', lane, repeatable: !usesUp };
}

function readEvent(data: string): SocketEvent {
  const event = data.length < LONG_EVENT ? parse(data) : membersOf(new Json(data), EVENT_ENVELOPE);
  const lane = laneOf(event.stream_id);
  if (event.type === 'error') {
    const code = fieldsOf(event.error).code ?? event.code;
    return {
      kind: 'error',
      lane: code === 'invalid_stream_id' && lane === DEFAULT_LANE ? BAD_LANE : lane,
      status: countOf(event.status),
      parentLost: code === 'previous_response_not_found',
    };
  }
  if (INJECTION.has(event.type)) return { kind: 'aside', lane, injectedInto: textOf(event.response_id) };
  const state = STEERING.get(event.type);
  if (state) {
    const { id, previous_response_id } = fieldsOf(event.steer);
    return { kind: 'aside', lane, steering: { state, id: textOf(id), target: textOf(previous_response_id) } };
  }
  return { kind: KINDS.get(event.type) ?? 'output', lane, id: textOf(fieldsOf(event.response).id) };
}

export const responsesSocket: SocketFormat = {
  readFrame,
  readEvent,
  callsAny: (data, lent) => lent.size > 0 && new ResponsesReply({ lent, stored: false }).event(data) === undefined,
  inLane: (data, lane) =>
    lane === DEFAULT_LANE || lane === BAD_LANE ? data : `${data.slice(0, -1)},"stream_id":"${lane}"}`,
  refusal: (error) => encodeBytes(JSON.stringify({ type: 'error', status: error.status, error: errorFields(error) })),
};
