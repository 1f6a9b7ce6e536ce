import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Owner } from '../owner.ts';

interface Gate {
  url: string;
  /** Names the simulator. */
  lead: (url: string) => void;
  /** No reply passes until this many are waiting. */
  hold: (count: number) => void;
}

/** A relay before the simulator, which answers at once. It can hold replies, so that requests truly overlap. */
export async function startGate(owner: Owner): Promise<Gate> {
  const held = new Map<Socket, Buffer[]>();
  let wanted = 0;
  let port = 0;

  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    near.pipe(far);
    near.on('error', () => far.destroy()).on('close', () => far.destroy());
    far.on('error', () => near.destroy()).on('close', () => near.destroy());
    far.on('data', (chunk: Buffer) => {
      held.set(near, [...(held.get(near) ?? []), chunk]);
      if (held.size < wanted) return;
      for (const [socket, chunks] of held) socket.write(Buffer.concat(chunks));
      held.clear();
      wanted = 0;
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  owner.teardown(() => void server.close());

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    lead: (url: string): void => void (port = Number(new URL(url).port)),
    hold: (count: number): void => void (wanted = count),
  };
}
