import type { Logger } from 'pino';
import type { Clock } from '../clock.ts';
import type { Config } from '../config/config.ts';
import type { Report } from '../ledger/report.ts';
import { alertText, slackQuote } from './alert-text.ts';
import { type Alert, CollapseDetector } from './collapse.ts';
import { Metrics } from './metrics.ts';
import { logRequest } from './request-log.ts';
import { Webhook } from './webhook.ts';

export interface Telemetry {
  metrics: Metrics;
  record: (report: Report) => void;
  close: () => Promise<void>;
}

const LOG_LEVELS = { critical: 'error', warning: 'warn' } as const;

/** Everything that is made from reports: metrics, the request log and alerts. */
export function createTelemetry({ config, now, log }: { config: () => Config; now: Clock; log: Logger }): Telemetry {
  const metrics = new Metrics(now);
  const detector = new CollapseDetector();
  const webhook = new Webhook(log);

  function announce(alert: Alert): void {
    log[alert.status === 'resolved' ? 'info' : LOG_LEVELS[alert.severity]]({ alert }, alertText(alert));
    const url = config().alertWebhook;
    if (url) webhook.send(url, { text: alertText(alert, slackQuote), ...alert });
  }

  return {
    metrics,
    record(report) {
      metrics.record(report);
      logRequest(log, report);
      const alert = detector.observe(report);
      if (alert) announce(alert);
    },
    close: () => webhook.close(),
  };
}
