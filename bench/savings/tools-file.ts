import { readFileSync } from 'node:fs';
import { InvalidArgumentError } from 'commander';
import { z } from 'zod';
import type { Tools } from './traffic.ts';

const FILE = z
  .array(z.object({ name: z.string(), description: z.string(), parameters: z.looseObject({}) }))
  .min(30)
  .refine((tools) => new Set(tools.map(({ name }) => name)).size === tools.length, 'Two tools have one name');

export function readTools(path: string): Tools {
  try {
    return FILE.parse(JSON.parse(new TextDecoder().decode(readFileSync(path)))) as unknown as Tools;
  } catch (error) {
    throw new InvalidArgumentError(error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message);
  }
}
