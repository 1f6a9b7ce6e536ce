import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Test } from 'tap';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const shipped = (path: string) => readFileSync(join(ROOT, path), 'utf8');

export function run(program: string, args: string[], env = process.env) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: ROOT, env, encoding: 'utf8' });
  return { ok: status === 0, stdout, output: stdout + stderr };
}

/** tap tears down in reverse, so a server that is started later has stopped before its folder goes. */
export function scratch(t: Test) {
  const folder = mkdtempSync(join(tmpdir(), 'toolpin-deploy-'));
  t.teardown(() => rmSync(folder, { recursive: true }));
  return folder;
}
