import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pino from 'pino';
import { DAY } from '../src/clock.ts';
import { Journal } from '../src/journal/journal.ts';
import { KEPT_FILE } from '../src/store/folder.ts';
import { openStore } from '../src/store/open.ts';
import { collapse, hit } from '../test/support/report.ts';
import { MAIN } from '../test/support/process.ts';

const TENANTS = 10_000;
const DAYS = 31;

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const path = mkdtempSync(join(tmpdir(), 'toolpin-bench-'));
const store = await openStore({ kind: 'folder', path }, { now: Date.now, log: pino({ enabled: false }) });
const journal = new Journal({ store, now: Date.now });

async function measure(title: string, tenants: number, atOf: (round: number) => number): Promise<void> {
  let [recording, flushing] = [0, 0];
  for (let round = 0; round < DAYS; round++) {
    const reports = Array.from({ length: TENANTS }, (_, i) =>
      (i % 20 === 0 ? collapse : hit)({ at: atOf(round), tenant: `tenant-${i % tenants}` }),
    );
    const start = cpuMs();
    for (const report of reports) journal.record(report);
    const recorded = cpuMs();
    await journal.flush();
    recording += recorded - start;
    flushing += cpuMs() - recorded;
  }
  const each = ((1000 * recording) / DAYS / TENANTS).toFixed(1);
  console.log(`${title}: ${each} µs of CPU a request, ${(flushing / DAYS).toFixed(0)} ms a flush of ${TENANTS}`);
}

await measure('10 tenants', 10, () => Date.UTC(2026, 0, 1));
await measure(`${TENANTS} tenants`, TENANTS, (day) => Date.UTC(2026, 0, 1) + day * DAY);
await journal.close();
await store.close();
console.log(`store: ${(statSync(join(path, KEPT_FILE)).size / 1e6).toFixed(0)} MB`);

for (const format of ['table', 'csv']) {
  const start = performance.now();
  const args = [MAIN, 'report', '--month', '2026-01', '--format', format];
  const { stdout } = spawnSync(process.execPath, args, { env: { TOOLPIN_STORE: path }, maxBuffer: 1e8 });
  const lines = stdout.toString().split('\n').length;
  console.log(`report as ${format}: ${lines} lines in ${((performance.now() - start) / 1000).toFixed(1)} s`);
}
rmSync(path, { recursive: true });
