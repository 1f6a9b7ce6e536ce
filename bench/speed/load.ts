import { Client } from 'undici';
import type { Contender } from './contenders.ts';
import type { Format } from './formats.ts';
import { CALL_HEADER } from './provider.ts';
import { SERIAL, type Traffic } from './traffic.ts';

export interface Load {
  format: Format;
  traffic: Traffic;
  stream: boolean;
  connections: number;
  seconds: number;
}

export interface Run {
  requests: number;
  latenciesMs: number[];
  /** How many replies carried each `x-toolpin-plan`. */
  plans: Map<string, number>;
}

let conversations = 0;

/** Keeps each connection busy for a while. A conversation that has begun is finished. */
export async function drive(
  target: Omit<Contender, 'usage'>,
  { format, traffic, stream, connections, seconds }: Load,
): Promise<Run> {
  const run: Run = { requests: 0, latenciesMs: [], plans: new Map() };
  const path = target.prefix(format) + format.path(stream);
  const common = { ...target.headers(format), authorization: 'Bearer sk-bench', 'content-type': 'application/json' };
  const end = performance.now() + seconds * 1000;

  async function converse(client: Client): Promise<void> {
    const serial = String(++conversations).padStart(SERIAL.length, '0');
    for (const turn of traffic.conversations[conversations % traffic.conversations.length]!) {
      const body = turn.serialsAt.length > 0 ? Buffer.from(turn.body) : turn.body;
      for (const at of turn.serialsAt) body.write(serial, at, 'latin1');
      const headers = { ...common, [CALL_HEADER]: turn.callId.replace(SERIAL, serial) };
      const start = performance.now();
      const reply = await client.request({ method: 'POST', path, headers, body });
      const text = await reply.body.text();
      if (reply.statusCode !== 200 || !text.includes(traffic.answer.call.name)) {
        throw new Error(`${target.url}${path} answered ${reply.statusCode}: ${text.slice(0, 300)}`);
      }
      run.requests++;
      run.latenciesMs.push(performance.now() - start);
      const plan = String(reply.headers['x-toolpin-plan']);
      run.plans.set(plan, (run.plans.get(plan) ?? 0) + 1);
    }
  }

  await Promise.all(
    Array.from({ length: connections }, async () => {
      const client = new Client(target.url);
      while (performance.now() < end) await converse(client);
      await client.close();
    }),
  );
  return run;
}

/** CPU time of the whole process, user and system, per request. */
export async function cpuPerRequest(contender: Contender, load: Load): Promise<{ micros: number; run: Run }> {
  const before = await contender.usage();
  const run = await drive(contender, load);
  return { micros: ((await contender.usage()).cpuMicros - before.cpuMicros) / run.requests, run };
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1]!;
}
