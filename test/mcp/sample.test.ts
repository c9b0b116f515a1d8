import { join } from 'node:path';
import { runScript } from '../support/script';

it('runs the sample, in which an agent uses a served toolset', async () => {
  const output = await runScript(join(__dirname, '../../samples/mcp.ts'), { cwd: __dirname });
  expect(output).toMatch(/^.*scripted[^]*! Only 1 left[^]*< Reserved 1 x teapot for the shop\.[^]*"teapot":0/);
});
