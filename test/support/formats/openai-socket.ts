import { on, once } from 'node:events';
import { WebSocket } from 'ws';
import type { Format } from './format.ts';
import { responses, responsesAnswer } from './openai.ts';

const FINAL = /^response\.(completed|incomplete|failed)$/;

/** Each request has a connection of its own, so the provider holds a history only by storing it. */
export const responsesSocket: Format = {
  ...responses,
  name: 'responses over WebSocket',
  build: (ask) => responses.build({ ...ask, stream: undefined, extra: { type: 'response.create', ...ask.extra } }),
  async send({ origin, tenant, key }, body) {
    const socket = new WebSocket(`${origin}${tenant ? `/t/${tenant}` : ''}/v1/responses`, {
      headers: { authorization: `Bearer ${key}` },
    });
    await once(socket, 'open');
    socket.send(body);
    const documents: any[] = [];
    let raw = '';
    for await (const [bytes] of on(socket, 'message', { close: ['close'] })) {
      const event = JSON.parse(String(bytes));
      documents.push(event);
      raw += `${bytes}\n`;
      if (event.status || FINAL.test(event.type)) break;
    }
    socket.close();
    return responsesAnswer({ ok: true, raw, documents });
  },
};
