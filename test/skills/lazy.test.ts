import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

function loadedBy(code: string): string[] {
  const list = `${code}; console.log(Object.keys(require.cache).join('\\n'))`;
  const files = execFileSync(process.execPath, ['-e', list], { cwd: join(__dirname, '../..'), encoding: 'utf8' });
  return [
    ...new Set(files.match(/(?<=dist\/)(skills|mcp|ai-sdk)\b|(?<=node_modules\/)(yaml|ai|@modelcontextprotocol)\b/g)),
  ];
}

it('loads skills, MCP and the AI SDK only when they are used', () => {
  // A tool host loads the small file that recognises skills, in order to refuse them.
  expect({
    root: loadedBy(`require('toolhand').skills('unread')`),
    mcp: loadedBy(`require('toolhand/mcp').mcpTools({ command: 'unstarted' })`).filter((name) => name !== 'skills'),
    aiSdk: loadedBy(`require('toolhand/ai-sdk')`).filter((name) => name !== 'skills'),
  }).toEqual({ root: [], mcp: ['mcp'], aiSdk: ['ai-sdk'] });
});
