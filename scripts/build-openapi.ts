import { writeFileSync } from 'node:fs';
import { openApi } from '../src/grants/openapi.ts';

writeFileSync(new URL('../docs/openapi.json', import.meta.url), `${JSON.stringify(openApi(), undefined, 2)}\n`);
