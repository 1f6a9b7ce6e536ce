import { createRequire } from 'node:module';

const PACKAGE = '@pydantic/genai-prices';
const require = createRequire(import.meta.url);
// The package does not export its package.json.
const { version } = require(`${require.resolve(PACKAGE)}/../../package.json`) as { version: string };

/** The price list in use. It records when some prices start, but not when it was compiled. */
export const PRICE_SOURCE = `${PACKAGE} ${version}`;
