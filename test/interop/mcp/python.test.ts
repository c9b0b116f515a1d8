import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { mcpTools } from 'toolhand/mcp';
import { serve } from '../../mcp/support';
import { python } from './peers';
import { Orders } from './server';

it.each([
  ['stdio', 'auto', 'Remboursé.'],
  ['stdio', 'legacy', 'Remboursé.'],
  ['HTTP', 'auto', 'Remboursé.'],
  ['HTTP', 'legacy', "refund did not run: it needs a person's approval."],
])('serves the Python client over %s in %s mode', async (transport, mode, refund) => {
  const target =
    transport === 'HTTP'
      ? [(await serve({ toolsets: [Orders] })).url]
      : [process.execPath, require.resolve('ts-node/dist/bin'), '-T', join(__dirname, 'server.ts')];
  const { stdout } = await promisify(execFile)(python(), [join(__dirname, 'client.py'), mode, ...target]);
  const orders = [{ id: 2, placed: '1970-01-01T00:00:00.000Z' }];
  expect(JSON.parse(stdout)).toMatchObject({
    version: mode === 'auto' ? '2026-07-28' : '2025-11-25',
    tools: [{ name: 'list', description: 'List orders.', annotations: { readOnlyHint: true } }, {}, {}],
    list: { structuredContent: mode === 'auto' ? orders : { result: orders } },
    crash: { isError: true },
    refund: { content: [{ text: refund }] },
  });
  expect(stdout).not.toContain('hunter2');
});

it('uses the tools of a Python server', async () => {
  await using source = mcpTools({ command: python(), args: [join(__dirname, 'server.py')], stderr: 'ignore' });
  const [words] = await source.listTools();
  expect(await words!.invoke('{"text":"un café noir","limit":"2"}')).toBe('un\ncafé');
});
