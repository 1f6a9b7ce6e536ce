import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import type { Test } from 'tap';
import { findProgram } from './programs.ts';

export const { path: chromiumPath, skip } = findProgram(['chromium', 'chromium-browser'], 'CHROMIUM');

export function launchBrowser() {
  return chromium.launch({ executablePath: chromiumPath, args: ['--disable-gpu', '--disable-quic'] });
}

/** Opens `url` in a new profile, and records what the page asks for and complains of. */
export async function openPage(
  t: Pick<Test, 'teardown'>,
  browser: Browser,
  url: string,
  options?: BrowserContextOptions,
) {
  const page = await browser.newPage(options);
  t.teardown(() => page.close());
  const requests: string[] = [];
  const errors: string[] = [];
  page.on('request', (request) => requests.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  await page.goto(url);
  const region = (name: string) => page.getByRole('region', { name, exact: true });
  const scrollsSideways = () => page.evaluate('document.documentElement.scrollWidth > innerWidth');
  return { page, requests, errors, region, scrollsSideways };
}
