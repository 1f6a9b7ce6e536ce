import type { ApiName } from '../flags.ts';
import type { Driver } from './driver.ts';
import { chatDriver, responsesDriver } from './openai.ts';

export const DRIVERS: Record<ApiName, Driver> = { responses: responsesDriver, chat: chatDriver };
