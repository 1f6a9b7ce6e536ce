// The app's side of a trial.
import { once } from 'node:events';
import { request, type Agent, type IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { until } from '../../test/support/process.ts';
import { TRIAL_HEADER, type Trial } from './trial.ts';

/** Past this, a request counts as lost. */
const PATIENCE_MS = 30_000;
const LINGER_MS = 30;

const leaves = ({ fault }: Trial): boolean => fault.startsWith('app gone');
const lingerAfterSending = (trial: Trial): Promise<void> =>
  until(() => trial.sent.length > 0).then(() => sleep(LINGER_MS));

async function overHttp(trial: Trial, url: string, headers: Record<string, string>, agent: Agent): Promise<void> {
  const { body, fault } = trial;
  const outgoing = request(url, { method: 'POST', headers, agent, timeout: PATIENCE_MS });
  outgoing.on('error', () => undefined).on('timeout', () => outgoing.destroy());
  if (fault === 'upload abandoned' || leaves(trial)) {
    if (leaves(trial)) outgoing.end(body);
    else outgoing.write(body.slice(0, 1 + body.length * trial.place * 0.9));
    await (leaves(trial) ? lingerAfterSending(trial) : sleep(LINGER_MS));
    return void outgoing.destroy();
  }
  const reply = (trial.reply = { status: 0, type: '', text: '', broken: true });
  try {
    const [incoming] = (await once(outgoing.end(body), 'response')) as [IncomingMessage];
    reply.status = incoming.statusCode!;
    reply.type = incoming.headers['content-type'] ?? '';
    if (fault === 'slow reader') await sleep(100);
    let text = '';
    for await (const piece of incoming.setEncoding('utf8')) {
      text += piece;
      if (fault === 'slow reader') await sleep(1);
    }
    // A copy, so that the padding is not kept.
    reply.text = Buffer.from(text.replace(/^:? +$|^ +/gm, '').replace(/^\n+/, '')).toString();
    reply.broken = false;
  } catch {
    // The audit reports it.
  }
}

async function overSocket(trial: Trial, url: string, headers: Record<string, string>): Promise<void> {
  const socket = new WebSocket(url, { headers }).on('error', () => undefined);
  const reply = { status: 200, type: 'text/event-stream', text: '' };
  const patience = setTimeout(() => socket.terminate(), PATIENCE_MS);
  socket.on('open', () => socket.send(trial.body));
  socket.on('message', (bytes: Buffer) => {
    const event = JSON.parse(String(bytes));
    // A request that never began ends in one error with a status.
    if (event.status) Object.assign(reply, { status: event.status, type: 'application/json', text: String(bytes) });
    else reply.text += `data: ${String(bytes)}\n\n`;
    if (event.status || trial.endpoint.isTerminal(event)) socket.close();
  });
  if (leaves(trial)) void lingerAfterSending(trial).then(() => socket.terminate());
  await new Promise((closed) => socket.on('close', closed));
  clearTimeout(patience);
  if (!leaves(trial)) trial.reply = reply;
}

export function ask(trial: Trial, origin: string, agent: Agent): Promise<void> {
  const { endpoint, tenant, body, key, id } = trial;
  const url = `${origin}/t/${tenant}${endpoint.format.base ?? ''}${endpoint.path(body)}`;
  const headers = { ...endpoint.headers(key), 'content-type': 'application/json', [TRIAL_HEADER]: String(id) };
  return trial.overSocket ? overSocket(trial, url, headers) : overHttp(trial, url, headers, agent);
}
