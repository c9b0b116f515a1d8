import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ConfigError } from 'toolhand';
import type { System } from './system';

const pythonOf = (folder: string) => join(folder, process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python');

/** Makes a virtual environment for the pinned packages, unless one is cached, and gives its interpreter. */
function interpreter(): string {
  const requirements = join(__dirname, 'requirements.txt');
  const hash = createHash('sha256').update(readFileSync(requirements)).digest('hex').slice(0, 12);
  const folder = join(__dirname, '../../../node_modules/.cache', `toolhand-python-${hash}`);
  if (existsSync(folder)) return pythonOf(folder);
  // Built aside, so that neither a failed install nor a second test file leaves half of one in the cache.
  const draft = `${folder}-${process.pid}`;
  try {
    execFileSync(process.env.PYTHON ?? 'python3', ['-m', 'venv', draft]);
    execFileSync(pythonOf(draft), ['-m', 'pip', 'install', '--quiet', '-r', requirements], { stdio: 'pipe' });
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return pythonOf(folder);
}

/** Runs a Python module for as long as the calling test file. It gets none of our environment, and so no keys. */
export function inPython(module: 'in_openai_agents' | 'in_adk'): System {
  const child = spawn(interpreter(), ['-B', join(__dirname, 'serve.py'), module], {
    env: { SYSTEMROOT: process.env.SYSTEMROOT, OPENAI_AGENTS_DISABLE_TRACING: '1', OTEL_SDK_DISABLED: 'true' },
  });
  const closed = once(child, 'close');
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  child.stdin.on('error', (error) => (log += error.message));
  afterAll(() => (child.stdin.end(), closed));

  async function ask(...request: unknown[]) {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    const { done, value } = await answers.next();
    if (!done) return JSON.parse(value);
    await closed;
    throw new ConfigError(`${module}.py ended:\n${log.slice(-4000)}`);
  }
  return { play: (turns) => ask('play', turns), schemas: (...strict) => ask('schemas', ...strict) };
}
