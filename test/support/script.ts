import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs a file with ts-node and no model configured, as a user would, and gives what it prints. */
export async function runScript(file: string, { cwd = process.cwd(), args = [] as string[], env = {} } = {}) {
  const clean = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('OPENAI_')));
  const command = [require.resolve('ts-node/dist/bin'), '--transpileOnly', file, ...args];
  return (await promisify(execFile)(process.execPath, command, { cwd, env: { ...clean, ...env }, timeout: 100_000 }))
    .stdout;
}
