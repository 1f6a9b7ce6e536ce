// An MCP server on stdio. The host puts the run's token in each call's `_meta`, which the model cannot write.
import { readFile } from 'node:fs/promises';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { createGuard } from 'toolpin/guard';
import { z } from 'zod';

const guard = createGuard({ url: process.env.ADMIN_URL!, token: process.env.TOOLPIN_EXECUTOR_TOKEN! });
const server = new McpServer({ name: 'files', version: '1.0.0' });

server.registerTool(
  'read_file',
  { description: 'Return the text of a file.', inputSchema: { path: z.string() } },
  // The SDK turns a thrown `Denied` into a result with `isError`.
  guard.wrap(
    {
      tool: 'read_file',
      runToken: (_input, { _meta }) => _meta?.['toolpin/run'] as string | undefined,
      resource: ({ path }) => path,
    },
    async ({ path }: { path: string }, _extra: { _meta?: Record<string, unknown> }) => ({
      content: [{ type: 'text' as const, text: await readFile(path, 'utf8') }],
    }),
  ),
);
await server.connect(new StdioServerTransport());
