import { defineTool } from 'toolhand';
import { mcpHandler, mcpTools, serveMcp } from 'toolhand/mcp';
import { z } from 'zod';
import { hold, serve } from './support';

const pay = defineTool({
  name: 'pay',
  description: 'Pay.',
  parameters: z.strictObject({ euros: z.number() }),
  execute: () => 'Paid.',
});
const ping = defineTool({ name: 'ping', description: 'Ping.', execute: () => 'pong' });
const tools = [pay, ping];

describe('a server', () => {
  it.each([
    [{ contex: () => undefined }, 'has no option contex'],
    [{ needsApproval: true }, 'has no option needsApproval'],
    [{ context: null }, 'context of an MCP server must be a function'],
    [{ approve: false }, 'approve of an MCP server must be a function'],
  ])('does not start with %j', async (wrong, message) => {
    await expect(serve({ tools, ...(wrong as object) })).rejects.toThrow(message);
    expect(() => mcpHandler({ tools, ...(wrong as object) })).toThrow(message);
  });

  it('refuses the options of another transport', async () => {
    expect(() => mcpHandler({ tools, port: 0 } as object)).toThrow('mcpHandler has no option port');
    await expect(serveMcp({ tools: [], prot: 0 } as object)).rejects.toThrow('serveMcp has no option prot');
  });
});

describe('a client', () => {
  it.each([
    [{ needApproval: true }, 'has no option needApproval'],
    [{ env: {} }, 'has no option env'],
    [{ overrides: { pay: { needApproval: true } } }, 'The override of pay has no option needApproval'],
    [{ overrides: () => ({ enable: () => false }) }, 'The override of pay has no option enable'],
    [{ overrides: async () => ({ needsApproval: true }) }, 'overrides of mcpTools gave a promise'],
    [{ include: async () => false }, 'include of mcpTools gave a promise'],
  ])('offers no tools with %j', async (wrong, message) => {
    const { url } = await serve({ tools });
    await expect(async () => hold(mcpTools({ url, ...(wrong as object) })).listTools()).rejects.toThrow(message);
  });

  it('takes one approval rule for tools with different arguments', async () => {
    const { url } = await serve({ tools });
    const [paying, pinging] = await hold(mcpTools({ url, needsApproval: ({ euros }) => euros > 10 })).listTools();
    expect(await paying!.invoke('{"euros":11}')).toContain('approval');
    expect(await pinging!.invoke('{}')).toBe('pong');
  });
});
