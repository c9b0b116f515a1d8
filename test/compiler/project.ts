import { spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Files, link, repository, write } from './files';

const folders: string[] = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A user's project in a path with a space and an accent, with this checkout as its toolhand. */
export function createProject(files: Files) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'toolhand café ')));
  folders.push(folder);
  write(folder, { 'package.json': {}, 'tsconfig.json': { extends: 'toolhand/tsconfig.base.json' }, ...files });
  link(folder, 'toolhand', repository);
  for (const name of ['typescript', '@types/node', 'class-validator', 'zod']) {
    link(folder, name, join(repository, 'node_modules', name));
  }
  return folder;
}

export function node(folder: string, ...args: string[]) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: folder, encoding: 'utf8' });
  return { status, output: (stdout + stderr).trim() };
}

/** Code that loads a module of the built compiler. */
export const compiler = (name: string) => `require(${JSON.stringify(join(repository, 'dist/compiler', name))})`;

/** What a script prints as JSON in a fresh process, given the exports of `main.ts` as `main`. */
export function evaluate(folder: string, expression: string) {
  const script = `const main = ${compiler('load')}.loadFile('main.ts'), { toolsOf } = require('toolhand');
    Promise.resolve(${expression}).then((value) => console.log(JSON.stringify(value)));`;
  const { status, output } = node(folder, '-e', script);
  if (status !== 0) throw new Error(output);
  return JSON.parse(output);
}
