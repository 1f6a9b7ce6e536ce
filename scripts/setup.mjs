// Makes a clone ready to run, and does only what is missing. With --tests it also prepares tap.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function run(doing, command) {
  console.error(`toolpin: ${doing}`);
  const { status, stdout, stderr } = spawnSync(command, { shell: true, encoding: 'utf8', maxBuffer: Infinity });
  if (status === 0) return;
  console.error(`${stdout}${stderr}toolpin: \`${command}\` failed`);
  process.exit(1);
}

function read(path) {
  return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
}

/** Runs `step` unless `stamp` shows that it already succeeded for this `state`. */
function unlessDone(stamp, state, step) {
  if (read(stamp) === state) return;
  step();
  mkdirSync(dirname(stamp), { recursive: true });
  writeFileSync(stamp, state);
}

function dependenciesMatchLockfile() {
  const installed = JSON.parse(read('node_modules/.package-lock.json') ?? '{}').packages ?? {};
  return Object.entries(JSON.parse(read('package-lock.json')).packages).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

function sourceState() {
  const sources = readdirSync('src', { recursive: true }).map((path) => join('src', path));
  const inputs = ['tsconfig.json', 'package-lock.json', ...sources];
  return inputs.map((path) => `${path} ${statSync(path).mtimeMs}`).join('\n');
}

if (!dependenciesMatchLockfile()) {
  const install = existsSync('node_modules') ? 'install --no-save' : 'ci';
  run('installing dependencies', `npm ${install} --include=dev --ignore-scripts --no-audit --no-fund`);
}

const BUILD_STAMP = 'node_modules/.cache/toolpin-build';
if (!existsSync('dist/cli/main.js')) rmSync(BUILD_STAMP, { force: true });
unlessDone(BUILD_STAMP, sourceState(), () => {
  rmSync('dist', { recursive: true, force: true });
  run('building', 'npm run build');
});

// tap compiles its plugins into its own package, so the stamp goes when that package is replaced.
if (process.argv.includes('--tests')) {
  unlessDone('node_modules/@tapjs/test/.toolpin-build', read('.taprc'), () => run('preparing tap', 'npx tap build'));
}
