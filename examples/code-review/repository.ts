import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';

export const BRANCH = 'fix/total';

export type Repository = Record<'root' | 'checkout' | 'worktree' | 'remote', string>;

const SOURCE = 'export const total = (prices) => prices.reduce((sum, price) => sum - price, 0);\n';
const TEST = `import assert from 'node:assert';
import { total } from './total.mjs';
assert.equal(total([2, 3]), 5);
`;

/** Reads none of the user's git settings, so no hook or signing key of theirs is used. */
export function git(cwd: string, ...args: string[]): string {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1' };
  const author = ['-c', 'user.name=reviewer', '-c', 'user.email=reviewer@example.com'];
  return execFileSync('git', [...author, ...args], { cwd, env, encoding: 'utf8', stdio: 'pipe' }).trim();
}

/** A checkout with a failing test, a worktree to repair it in, and a bare remote. */
export function createRepository(root: string): Repository {
  const [checkout, worktree, remote] = [join(root, 'checkout'), join(root, 'worktree'), join(root, 'remote.git')];
  mkdirSync(checkout);
  writeFileSync(join(checkout, 'total.mjs'), SOURCE);
  writeFileSync(join(checkout, 'total.test.mjs'), TEST);
  git(checkout, 'init', '--initial-branch', 'main');
  git(checkout, 'add', '.');
  git(checkout, 'commit', '--message', 'Add total');
  git(root, 'clone', '--bare', checkout, remote);
  git(checkout, 'worktree', 'add', '-b', BRANCH, worktree);
  return { root, checkout, worktree, remote };
}
