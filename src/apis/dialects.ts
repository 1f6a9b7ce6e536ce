import type { Provider } from '../config/config.ts';
import { anthropic } from './anthropic/index.ts';
import type { Dialect } from './api.ts';
import { gemini } from './gemini/index.ts';
import { openai } from './openai/index.ts';

export const DIALECTS: Record<Provider, Dialect> = {
  openai,
  anthropic,
  gemini,
};
