import { writeFileSync } from 'node:fs';
import { bundlePage } from '../src/admin/page/bundle.ts';

writeFileSync(new URL('../dist/admin/page/bundle.json', import.meta.url), JSON.stringify(await bundlePage()));
