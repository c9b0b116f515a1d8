/* An MCP server over stdio, ours or the bare SDK's. Its tool answers with the server's own CPU time so far. */
import { cpuMs } from '../measure';

const execute = async () => String(cpuMs());

if (process.argv[2] === 'toolhand') {
  const { Work } = require('../contenders/toolsets/work');
  const toolsets = [require('../contenders/toolsets/rows').Tools];
  void require('toolhand/mcp').serveMcp({ toolsets, providers: [{ provide: Work, useValue: { execute } }] });
} else {
  const { McpServer } = require('@modelcontextprotocol/server');
  const { z } = require('zod');
  const row = z.object({
    id: z.number(),
    name: z.string(),
    tags: z.array(z.string()),
    at: z.object({ x: z.number(), y: z.number() }),
  });
  require('@modelcontextprotocol/server/stdio').serveStdio(() => {
    const server = new McpServer({ name: 'bare', version: '1' });
    server.registerTool('tool_0', { inputSchema: z.object({ rows: z.array(row) }) }, async () => ({
      content: [{ type: 'text', text: await execute() }],
    }));
    return server;
  });
}
