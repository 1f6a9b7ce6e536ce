import { spawnSync } from 'node:child_process';
import t from 'tap';

const LOGGER = new URL('../../src/reporting/logger.ts', import.meta.url).href;

await t.test('lines that wait in a batch are written when the process exits', async (t) => {
  // With its one thread kept busy, Node's pool cannot take a write before the exit.
  const script = `
    import { pbkdf2 } from 'node:crypto';
    import { createLogger } from '${LOGGER}';
    const log = createLogger();
    pbkdf2('', '', 300_000, 64, 'sha512', () => {});
    log.info('first');
    log.info('last');
    process.on('exit', () => process.kill(process.pid, 'SIGKILL'));
    process.exit();`;
  const { stdout } = spawnSync(process.execPath, ['--import', 'tsx', '--input-type=module', '--eval', script], {
    encoding: 'utf8',
    env: { UV_THREADPOOL_SIZE: '1' },
  });
  t.same(stdout.match(/first|last/g), ['first', 'last']);
});
