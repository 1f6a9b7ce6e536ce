import { readdirSync, readFileSync } from 'node:fs';
import { lexer, type Token, type Tokens, walkTokens } from 'marked';

export const read = (path: string) => readFileSync(path, 'utf8');

export function filesIn(folder: string, extension: string) {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return names.filter((name) => name.endsWith(extension)).map((name) => `${folder}/${name}`);
}

export const PAGES = ['README.md', 'CHANGELOG.md', ...filesIn('docs', '.md')];

/** The first group of each match. */
export const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, group]) => group!);

/** Sorted, without repeats. */
export const setOf = (names: Iterable<string>) => [...new Set(names)].sort();

/** Those of `names` that `known` lacks. */
export const strangers = (names: readonly string[], known: readonly string[]) =>
  setOf(names.filter((name) => !known.includes(name)));

/** Every token of a page, nested ones included. */
export function tokensOf(page: string) {
  const tokens: Token[] = [];
  void walkTokens(lexer(read(page)), (token) => void tokens.push(token));
  return tokens;
}

/** The code spans and blocks of all pages, one to a line or more. */
export const CODE = PAGES.flatMap(tokensOf)
  .flatMap((token) => (token.type === 'code' || token.type === 'codespan' ? [token.text as string] : []))
  .join('\n');

/** The tables between a heading and the next, as rows of cells. */
export function tablesUnder(page: string, heading: string) {
  const tables: string[][][] = [];
  let current = '';
  for (const token of lexer(read(page))) {
    if (token.type === 'heading') current = token.text;
    if (token.type === 'table' && current === heading) {
      tables.push((token as Tokens.Table).rows.map((row) => row.map(({ text }) => text)));
    }
  }
  return tables;
}

/** The names in the first column. */
export const namesIn = (rows: string[][]) => setOf(rows.flatMap(([first]) => captures(first!, /`([^`]+)`/g)));

export const namesUnder = (page: string, heading: string) => namesIn(tablesUnder(page, heading).flat());
