import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { DESK, project, start } from './command';

const folder = project({
  'noisy.ts': `
    import { execFileSync } from 'node:child_process';
    import { writeSync } from 'node:fs';
    import { Ctx, Tool, ToolContext, Toolset } from 'toolhand';
    console.log('one');
    writeSync(1, 'two\\n');
    @Toolset() export class Noisy {
      /** Greet. */
      @Tool() greet(@Ctx() ctx: ToolContext<{ name: string }>): string {
        process.stdout.write('three\\n');
        execFileSync(process.execPath, ['-p', '"four"'], { stdio: ['ignore', 'inherit', 'inherit'] });
        return 'Hello, ' + ctx.context.name;
      }
    }
    export const context = { name: 'Sam' };`,
});

describe('toolhand mcp', () => {
  it('writes nothing but the protocol to stdout, and ends when the client hangs up', async () => {
    const { child, waitFor, ended } = start(folder, 'mcp', 'noisy.ts');
    const send = (message: object) => child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
    const clientInfo = { name: 'test', version: '1' };
    send({ id: 1, method: 'initialize', params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo } });
    await waitFor(/"id":1/);
    send({ method: 'notifications/initialized' });
    send({ id: 2, method: 'tools/call', params: { name: 'greet' } });
    await waitFor(/Hello, Sam/);
    child.stdin.end();

    const { code, stdout, stderr } = await ended;
    expect(code).toBe(0);
    expect(
      stdout
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line).id),
    ).toEqual([1, 2]);
    expect(stderr).toMatch(/one\ntwo\n[^]*three\nfour\n/);
  });

  it("serves HTTP with the file's providers and context, where enabled and needsApproval hold", async () => {
    const { child, waitFor, ended } = start(folder, 'mcp', DESK, '--http', '0');
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(new StreamableHTTPClientTransport(new URL(await waitFor(/http:\S+(?=\n)/, 'stderr'))));

    expect((await client.listTools()).tools.map(({ name }) => name)).not.toContain('eraseOrders');
    const order = await client.callTool({ name: 'lookUpOrder', arguments: { orderId: 'A-1001' } });
    expect(order.content).toEqual([{ type: 'text', text: expect.stringContaining('teapot') }]);
    const refund = await client.callTool({ name: 'refund', arguments: { orderId: 'A-1001', euros: 1 } });
    expect(refund).toMatchObject({ isError: true, content: [{ text: expect.stringContaining('approval') }] });

    await client.close();
    child.kill();
    expect((await ended).code).toBe(0);
  });
});
