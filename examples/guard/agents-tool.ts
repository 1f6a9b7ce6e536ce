// A tool of the OpenAI Agents SDK. The run's token comes from the SDK's context, which the model cannot write.
import { readFile } from 'node:fs/promises';
import { type RunContext, type Tool, tool } from '@openai/agents';
import { Denied, type Guard } from 'toolpin/guard';
import { z } from 'zod';

export interface Context {
  runToken: string;
}

export function readFileTool(guard: Guard): Tool<Context> {
  return tool({
    name: 'read_file',
    description: 'Return the text of a file.',
    parameters: z.object({ path: z.string() }),
    // The SDK's own message would tell the model to try again.
    errorFunction: (_run, error) => (error instanceof Denied ? error.message : 'The file could not be read.'),
    execute: guard.wrap(
      { tool: 'read_file', runToken: (_input, run) => run?.context.runToken, resource: ({ path }) => path },
      ({ path }: { path: string }, _run?: RunContext<Context>) => readFile(path, 'utf8'),
    ),
  });
}
