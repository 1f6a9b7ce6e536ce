import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Test } from 'tap';
import type { Env } from '../../src/config/load.ts';
import { localEnv } from './toolpin.ts';

type Owner = Pick<Test, 'teardown'>;

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** The built command, as users run it. It starts several times as fast as the source does. */
export const MAIN = path('../../dist/cli/main.js');
execFileSync(process.execPath, [path('../../scripts/setup.mjs')]);

export function tempFolder(t: Owner) {
  const folder = mkdtempSync(join(tmpdir(), 'toolpin-'));
  t.teardown(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Waits for something that happens by itself. The limit only keeps a failure from hanging. */
export async function until(condition: () => unknown) {
  const signal = AbortSignal.timeout(20_000);
  while (!(await condition())) {
    if (signal.aborted) throw new Error(`it never came true: ${String(condition)}`);
    await sleep(10);
  }
}

/** Runs a script in an empty folder, with no environment but `env`. It is killed when the test ends. */
export function spawnScript(t: Owner, script: string, args: string[], env: Env = {}) {
  const loader = script.endsWith('.ts') ? ['--import', import.meta.resolve('tsx')] : [];
  const child = spawn(process.execPath, [...loader, script, ...args], {
    env,
    cwd: tempFolder(t),
  });
  const lines: string[] = [];
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', (line) => lines.push(line));
  const closed = once(child, 'close');
  async function kill() {
    child.kill('SIGKILL');
    await closed;
  }
  t.teardown(kill);
  return { child, lines, closed, kill };
}

/** The real `toolpin serve` in a process of its own, with every upstream at the server of `openaiUrl`. */
export async function spawnToolpin(t: Owner, openaiUrl: string, env: Env = {}) {
  const spawned = spawnScript(t, MAIN, [], { ...localEnv(openaiUrl), ...env });
  const banner = () => spawned.lines.find((line) => line.includes('"adminUrl"'));
  let ended = false;
  void spawned.closed.then(() => (ended = true));
  await until(() => ended || banner());
  if (ended) throw new Error(spawned.lines.join('\n'));
  const { url, adminUrl } = JSON.parse(banner()!) as { url: string; adminUrl: string };
  const metrics = async () => (await fetch(`${adminUrl}/metrics`)).text();
  return { ...spawned, url, adminUrl, metrics };
}
