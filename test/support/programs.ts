import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, statSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Test } from 'tap';

const START_MS = 60_000;
const STOP_MS = 5000;

function isExecutable(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * The program that `variable` names, or else the first of `names` on PATH. Pass `skip` to tap, as in
 * `t.test(title, { skip }, …)`. A missing program throws when CI is set, and so does a variable that names none.
 */
export function findProgram(names: string | string[], variable: string, env = process.env) {
  const named = env[variable];
  if (named && !isExecutable(named)) throw new Error(`${variable} is ${named}, which is not a program`);
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  const wanted = [names].flat();
  const path = named || wanted.flatMap((name) => folders.map((folder) => join(folder, name))).find(isExecutable);
  if (path) return { path, skip: false as const };

  const reason = `${wanted.join(' or ')} is not on PATH, and ${variable} is not set`;
  if (env.CI) throw new Error(`${reason}. With CI set, its tests may not be skipped.`);
  console.error(`SKIPPED: ${reason}`);
  return { path: '', skip: reason };
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export interface ProgramOptions {
  args: (port: number) => string[];
  /** An HTTP path that answers 2xx once the program serves, or a pattern in its output that says so. */
  ready: string | RegExp;
  /** A free one by default. Give it to restart a server where it was. */
  port?: number;
}

/** Starts a server on loopback and waits until it is ready. It stops when the test ends, or on `stop`. */
export async function startProgram(t: Pick<Test, 'teardown'>, path: string, options: ProgramOptions) {
  const { args, ready, port = await freePort() } = options;
  const url = `http://127.0.0.1:${port}`;
  const child = spawn(path, args(port), { stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  await once(child, 'spawn');

  const kill = () => void child.kill('SIGKILL');
  process.once('exit', kill);
  const exited = once(child, 'exit').then(() => process.off('exit', kill));
  async function stop() {
    child.kill('SIGTERM');
    const deadline = setTimeout(kill, STOP_MS);
    await exited;
    clearTimeout(deadline);
  }
  t.teardown(stop);

  const signal = AbortSignal.timeout(START_MS);
  async function isReady() {
    if (typeof ready !== 'string') return ready.test(output);
    const reply = await fetch(url + ready, { signal }).catch(() => undefined);
    await reply?.body?.cancel();
    return reply?.ok;
  }
  while (!(await isReady())) {
    const ended = child.exitCode ?? child.signalCode;
    if (ended !== null || signal.aborted) {
      throw new Error(`${path} did not start (${ended ?? 'timeout'}):\n${output.slice(-4000)}`);
    }
    await sleep(25);
  }
  return { port, url, pid: child.pid!, output: () => output, stop };
}
