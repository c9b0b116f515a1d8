/* The server's CPU time for one call: node mcp-client.js toolhand|bare ROWS */
import assert from 'node:assert';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { times } from '../job';
import { report } from '../measure';

const CALLS = 3000;
const [server, size] = process.argv.slice(2);

report(async () => {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [`${__dirname}/mcp.js`, server!] }));
  const rows = times(Number(size), (id) => ({ id, name: `row ${id}`, tags: ['a', 'b'], at: { x: id, y: 1 } }));
  const clock: number[] = [];
  for (let call = 0; call <= 2 * CALLS; call++) {
    const { content, isError } = await client.callTool({ name: 'tool_0', arguments: { rows } });
    assert(!isError && content[0]?.type === 'text');
    clock.push(Number(content[0].text));
  }
  await client.close();
  return { value: ((clock.at(-1)! - clock[CALLS]!) * 1000) / CALLS };
});
