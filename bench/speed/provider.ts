import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { WebSocketServer } from 'ws';
import type { Answer, Format } from './formats.ts';
import { SERIAL } from './traffic.ts';

export const CALL_HEADER = 'x-bench-call';

export interface Provider {
  url: string;
  /** Sets what every request is answered with from now on. */
  answerWith(format: Format, answer: Answer, stream: boolean): void;
  close(): void;
}

/**
 * A provider that reads nothing and answers at once, so that the proxy in front of it is all that there is to measure.
 * `paced`: each event leaves in a packet of its own, where otherwise the socket joins them.
 */
export async function startProvider(paced: boolean): Promise<Provider> {
  let pieces: string[] = [];
  let streams = false;

  async function answer(response: ServerResponse, id: string): Promise<void> {
    response.setHeader('content-type', streams ? 'text/event-stream' : 'application/json');
    for (const piece of pieces.slice(0, -1)) {
      response.write(piece.replaceAll(SERIAL, id));
      if (paced) await nextTurn();
    }
    response.end(pieces.at(-1)!.replaceAll(SERIAL, id));
  }

  const server = createServer((request, response) => {
    request.resume().on('end', () => void answer(response, String(request.headers[CALL_HEADER] ?? 'call_1')));
  });
  new WebSocketServer({ server }).on('connection', (socket) =>
    socket.on('message', (frame: Buffer) => {
      const [, id = ''] = /"call":"(.*?)"/.exec(frame.toString('latin1', 0, 200)) ?? [];
      for (const piece of pieces) socket.send(piece.slice(piece.indexOf('{'), -2).replaceAll(SERIAL, id));
    }),
  );
  server.keepAliveTimeout = 60_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    answerWith(format, content, stream) {
      pieces = stream || format.socket ? format.events(content) : [JSON.stringify(format.reply(content))];
      streams = stream;
    },
    close: () => server.close().closeAllConnections(),
  };
}
