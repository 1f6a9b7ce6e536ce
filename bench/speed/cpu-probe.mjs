// Loaded into each measured process, so that its CPU time and memory can be asked for from outside.
import { existsSync, readFileSync } from 'node:fs';

const STATUS = '/proc/self/status';

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  // Only the memory benchmark exposes the collector.
  globalThis.gc?.();
  const { rss, heapUsed } = process.memoryUsage();
  const anonymous = existsSync(STATUS) ? 1024 * Number(/RssAnon:\s*(\d+)/.exec(readFileSync(STATUS, 'utf8'))[1]) : rss;
  process.send({ cpuMicros: user + system, rss, anonymous, heap: heapUsed });
});
process.on('disconnect', () => process.exit());
