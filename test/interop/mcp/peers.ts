import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/* Other people's MCP software, at fixed versions. Each is installed on first use, outside git. */

const cache = join(__dirname, '../../../node_modules/.cache/toolhand-interop');

function installed(spec: string, install: (folder: string) => void): string {
  const folder = join(cache, spec.replace(/\W+/g, '-'));
  if (!existsSync(join(folder, 'done'))) {
    mkdirSync(folder, { recursive: true });
    install(folder);
    writeFileSync(join(folder, 'done'), '');
  }
  return folder;
}

function script(name: string, version: string): string {
  const spec = `@modelcontextprotocol/${name}@${version}`;
  const folder = installed(spec, (to) => execFileSync('npm', ['install', '--ignore-scripts', '--prefix', to, spec]));
  return join(folder, 'node_modules/@modelcontextprotocol', name, 'dist/index.js');
}

export const conformanceSuite = () => script('conformance', '0.1.13');
export const everythingServer = () => script('server-everything', '2026.8.31');

export function python(): string {
  const spec = 'mcp==2.4.1';
  const folder = installed(spec, (to) => {
    execFileSync('python3', ['-m', 'venv', to]);
    execFileSync(join(to, 'bin/python'), ['-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', spec]);
  });
  return join(folder, 'bin/python');
}
