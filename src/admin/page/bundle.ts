import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** The browser's files, by name. It needs the sources and esbuild, so an installed package reads the build's copy. */
export async function bundlePage(): Promise<Record<string, string>> {
  const folder = fileURLToPath(new URL('browser', import.meta.url));
  const { outputFiles } = await build({
    absWorkingDir: folder,
    entryPoints: ['main.ts', 'style.css', 'index.html', 'icon.svg'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    alias: { uplot: './uplot.js' },
    external: ['./uplot.js'],
    bundle: true,
    format: 'esm',
    target: 'es2022',
    outdir: folder,
    write: false,
  });
  return Object.fromEntries(outputFiles.map(({ path, text }) => [path.slice(folder.length + 1), text]));
}
