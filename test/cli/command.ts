import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

const ROOT = join(__dirname, '../..');
export const MAIN = join(ROOT, 'dist/cli/main.js');
export const DESK = join(__dirname, 'fixtures/desk.ts');
export const LAB = join(__dirname, 'fixtures/lab.ts');
export const REFUND_REQUEST = 'My teapot arrived cracked. Can I have my money back?';

const cleanUps: (() => unknown)[] = [];
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

/** A project in a temporary folder, with toolhand and the packages that tests import installed. */
export function project(files: Record<string, string> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'toolhand clï ')));
  cleanUps.push(() => rmSync(folder, { recursive: true, force: true }));
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/toolhand'), 'junction');
  for (const name of ['@nestjs', 'class-transformer', 'zod', 'ai', 'ai-6'])
    symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name), 'junction');
  const tsconfig = JSON.stringify({ extends: 'toolhand/tsconfig.base.json' });
  for (const [name, text] of Object.entries({ 'tsconfig.json': tsconfig, ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Starts the built command, with no model configured. */
export function start(cwd: string, ...args: string[]) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('OPENAI_')));
  const child = spawn(process.execPath, [MAIN, ...args], { cwd, env });
  const printed = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const)
    child[name].setEncoding('utf8').on('data', (text) => (printed[name] += text));
  const ended = once(child, 'close').then(([code]) => ({ code: code as number, ...printed }));
  cleanUps.push(() => (child.kill(), ended));
  const waitFor = async (pattern: RegExp, name: keyof typeof printed = 'stdout') => {
    while (!pattern.test(printed[name])) {
      const news = await Promise.race([once(child[name], 'data'), ended]);
      if ('code' in news && !pattern.test(printed[name])) throw new Error(`It ended with ${JSON.stringify(news)}`);
    }
    return pattern.exec(printed[name])![0];
  };
  return { child, ended, waitFor };
}

export function run(cwd: string, args: string[], input = '') {
  const { child, ended } = start(cwd, ...args);
  child.stdin.end(input);
  return ended;
}
