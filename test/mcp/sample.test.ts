import { join } from 'node:path';
import { runScript } from '../support/script';

it('runs the sample, in which an agent uses a served toolset', async () => {
  const output = await runScript(join(__dirname, '../../samples/mcp.ts'), { cwd: __dirname });
  expect(output).toMatch(/^.*scripted[^]*! Only 1 left[^]*< Reserved 1 x teapot for the shop\.[^]*"teapot":0/);
});

it('runs the sample that follows a skill on a remote server', async () => {
  const output = await runScript(join(__dirname, '../../samples/skills.ts'), { cwd: __dirname });
  expect(output).toMatch(/^.*scripted[^]*< Order mugs by the six[^]*< Reserved 6 x mug for ann\.[^]*< Noted: 6 x mug/);
});
