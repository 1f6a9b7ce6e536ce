import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

type Files = Record<string, string>;

async function ownFiles(): Promise<Files> {
  if (import.meta.url.endsWith('.ts')) return (await import('./bundle.ts')).bundlePage();
  return JSON.parse(await readFile(new URL('bundle.json', import.meta.url), 'utf8')) as Files;
}

function uplotFile(name: string): Promise<string> {
  return readFile(createRequire(import.meta.url).resolve(`uplot/dist/${name}`), 'utf8');
}

async function load(): Promise<Map<string, string>> {
  const uplot = { 'uplot.js': await uplotFile('uPlot.esm.js'), 'uplot.css': await uplotFile('uPlot.min.css') };
  return new Map(Object.entries({ ...(await ownFiles()), ...uplot }));
}

let files: Promise<Map<string, string>> | undefined;

export async function readAsset(name: string): Promise<string | undefined> {
  return (await (files ??= load())).get(name);
}
