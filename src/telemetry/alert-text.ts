import type { Alert } from './collapse.ts';

type Quote = (usersText: string) => string;

/** Slack reads `<…>` as a link or a mention, and formats everything outside a code span. */
export const slackQuote: Quote = (text) =>
  `\`${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('`', "'")}\``;

export function alertText(alert: Alert, quote: Quote = (text) => text): string {
  const tenant = alert.tenant === undefined ? 'no tenant' : `tenant ${quote(alert.tenant)}`;
  const path = `${quote(alert.model)} on ${quote(alert.upstream)} (${tenant})`;
  const tally = `${alert.collapsed} of the last ${alert.window} warm requests missed it`;
  if (alert.status === 'resolved') return `toolpin resolved: the prompt cache works again for ${path}: ${tally}.`;

  const state = alert.severity === 'critical' ? 'has collapsed' : 'has not been seen to work';
  const place = alert.place ? ` at ${quote(alert.place)}` : '';
  const cause = alert.cause ? ` Cause: ${quote(alert.cause)}${place}.` : '';
  return `toolpin ${alert.severity}: the prompt cache ${state} for ${path}: ${tally}, since ${alert.since}.${cause}`;
}
