import { setFlagsFromString } from 'node:v8';
import closeWithGrace from 'close-with-grace';
import type { Logger } from 'pino';
import { MINUTE, SECOND } from '../base/clock.ts';
import { describeFault } from '../base/fault.ts';
import { isLoopback } from '../base/origin.ts';
import { withEnvFile } from '../config/env-file.ts';
import { loadConfig } from '../config/load.ts';
import type { Config } from '../domain/config.ts';
import { createLogger, flushLog } from '../reporting/logger.ts';
import { describeLocation } from '../store/location.ts';
import { startToolpin, type Toolpin } from './toolpin.ts';

/** A reasoning model can stream for a long time. A supervisor that waits less sends SIGKILL. */
const GRACE_MS = 30 * MINUTE;

/** After a real fault a listener never runs, and the faulting instruction does for ever. The process must die instead. */
const FAULTS = ['SIGSEGV', 'SIGBUS', 'SIGFPE', 'SIGILL', 'SIGTRAP', 'SIGABRT'] as const;

/**
 * The room that V8 gives a busy heap between full collections. After a quiet spell it gives so little that the chunks of
 * large bodies set one off every 20 requests, which doubles their CPU.
 */
const HEAP_GROWTH = '--heap-growing-percent=300';

function greeting({ url, adminUrl }: Toolpin, { tenant, policy, store }: Config): string[] {
  const base = `${url}/t/${tenant ?? 'my-app'}`;
  return [
    `toolpin is listening on ${url}, in ${policy.mode} mode. Set your app's base URL to:`,
    '',
    `    OPENAI_BASE_URL=${base}/v1`,
    `    ANTHROPIC_BASE_URL=${base}/anthropic`,
    `    GOOGLE_GEMINI_BASE_URL=${base}/gemini`,
    '',
    'The name after /t/ is a tenant of your choice.',
    "Requests with the same key and tenant may see each other's tool definitions, and so share a cache.",
    tenant === undefined
      ? `With no tenant (${url}/v1), a conversation only ever sees tools that it declared itself.`
      : `Requests that name none (${url}/v1) belong to ${tenant}.`,
    '',
    `State: ${describeLocation(store)}`,
    `Status page: ${adminUrl}/`,
    `Metrics: ${adminUrl}/metrics`,
    '',
  ];
}

function announce(toolpin: Toolpin, config: Config, log: Logger): void {
  const lines = greeting(toolpin, config);
  if (process.stdout.isTTY) console.log(lines.join('\n'));
  else log.info({ url: toolpin.url, adminUrl: toolpin.adminUrl }, lines.join(' ').replace(/ +/g, ' ').trim());
  if (!isLoopback(config.host) && !config.proxyToken) {
    log.warn('TOOLPIN_HOST is not loopback and TOOLPIN_PROXY_TOKEN is unset: anyone who reaches the port can use it');
  }
}

function stopGracefully(toolpin: Toolpin, log: Logger): void {
  let stoppingSince: number | undefined;
  const failed = (error: unknown): void => log.fatal(describeFault(error), 'toolpin failed');
  const options: closeWithGrace.Options = {
    delay: GRACE_MS,
    logger: log,
    skip: ['SIGINT', 'SIGHUP', 'unhandledRejection', ...FAULTS],
    onSecondError: failed,
  };
  const closer = closeWithGrace(options, async ({ err }) => {
    stoppingSince = Date.now();
    if (err) failed(err);
    log.info('stopping once open requests have finished; a second signal stops at once');
    await toolpin.close();
    await flushLog(log);
  });

  // It can have harmed only the work that nobody waited for. Stopping would turn away every app.
  process.on('unhandledRejection', (error) => log.error(describeFault(error), 'toolpin hit a bug of its own'));

  // Under `npm start` one Ctrl-C arrives twice, from the terminal and from npm.
  process.on('SIGINT', () => {
    if (stoppingSince === undefined) closer.close();
    else if (Date.now() - stoppingSince > SECOND / 2) process.exit(130);
  });
}

export async function serve(): Promise<void> {
  const load = (): Config => loadConfig(withEnvFile(process.env));
  const config = load();
  const log = createLogger({ audited: config.grantTokens !== undefined });
  const toolpin = await startToolpin({ config, log, traces: true });
  setFlagsFromString(HEAP_GROWTH);
  stopGracefully(toolpin, log);
  // A terminal that closes sends SIGHUP too, and with no file to reload that can only mean stop.
  if (config.path !== undefined || !process.stdout.isTTY) process.on('SIGHUP', () => toolpin.reload(load));
  announce(toolpin, config, log);
}
