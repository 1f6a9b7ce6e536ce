import type { Format } from './format.ts';
import { chat, responses } from './openai.ts';

/** Every format here is held to the promises. */
export const FORMATS: Format[] = [responses, chat];
