import type { AppFrame, SocketApi } from '../../apis/socket.ts';
import type { Exchange } from '../../engine/exchange.ts';
import type { Ending } from '../pipeline.ts';

export type Frame = AppFrame & {
  bytes: Buffer;
  binary: boolean;
  /** It came after toolpin began to shut down. */
  late: boolean;
};

export type CreateFrame = Extract<Frame, { kind: 'create' }>;

/** What a lane and its responses need of their connection. Events hold one byte per character. */
export interface Link {
  readonly socket: SocketApi;
  newExchange(): Exchange;
  /** Plans a request. Throws a `ProxyError` if it may not be sent. */
  prepare(exchange: Exchange, frame: CreateFrame): Promise<void>;
  toUpstream(bytes: Buffer, binary: boolean): void;
  toApp(data: string): void;
  /** The frame is no longer held in memory. */
  release(frame: Frame): void;
  /** From now on, no event is trusted to belong to the request that it seems to answer. */
  loseTrack(): void;
  report(ending: Pick<Ending, 'exchange' | 'status' | 'trace' | 'readAt' | 'sentAt'>): void;
  /** A lane moved on by itself, with no frame or event to prompt it. */
  changed(): void;
}
