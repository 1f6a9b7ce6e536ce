import { readdir, readFile } from 'node:fs/promises';
import { Marked } from 'marked';

const DOCS = new URL('../../../docs/', import.meta.url);

/** As GitHub makes them, so that one link works in both places. */
function anchorOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');
}

const markdown = new Marked({
  renderer: {
    heading({ depth, text, tokens }) {
      return `<h${depth} id="${anchorOf(text)}">${this.parser.parseInline(tokens)}</h${depth}>\n`;
    },
  },
});

/** One of the package's own pages in docs/, such as `runbooks.md`, as HTML. */
export async function renderManual(file: string): Promise<string | undefined> {
  if (!file.endsWith('.md') || !(await readdir(DOCS)).includes(file)) return undefined;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${file.slice(0, -'.md'.length)} · toolpin</title>
<link rel="icon" href="assets/icon.svg">
<link rel="stylesheet" href="assets/style.css">
<main class="manual">
<nav><a href="./">← toolpin status</a></nav>
${await markdown.parse(await readFile(new URL(file, DOCS), 'utf8'))}
</main>
</html>`;
}
