import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { runScript } from '../support/script';
import { root, typeErrors } from '../support/type-check';

/* A program that follows the docs of a release must keep working. These are that release's pages and samples. */

const RELEASED = 'fc6bfc9';
const git = (...args: string[]) => execFileSync('git', args, { cwd: root, encoding: 'utf8' });
const scratch = join(root, 'test', '.docs', RELEASED);
const files = new Map<string, string>();
for (const path of git('ls-tree', '-r', '--name-only', RELEASED, 'README.md', 'docs', 'samples').trim().split('\n')) {
  if (path.startsWith('samples/')) files.set(join(scratch, path), git('show', `${RELEASED}:${path}`));
  if (!path.endsWith('.md')) continue;
  for (const [, name = 'page.ts', code] of git('show', `${RELEASED}:${path}`).matchAll(
    /^```ts(?: file=(\S+))?\n([^]*?)^```/gm,
  )) {
    const file = join(scratch, basename(path, '.md'), name);
    files.set(file, (files.get(file) ?? '') + code);
  }
}
const sources = [...files.keys()].filter((file) => file.endsWith('.ts'));
// The workers sample needs a Temporal server.
const programs = sources
  .filter((file) => /\/page\.ts$|\/samples\/(?!workers)[^/]+$/.test(file))
  .map((file) => file.slice(scratch.length + 1));

beforeAll(() => {
  for (const [file, text] of files) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
});
afterAll(() => rmSync(scratch, { recursive: true }));

test('the released programs compile', () => {
  expect([programs.length, typeErrors(sources)]).toEqual([23, []]);
});

test.each(programs)('%s still runs as it said', async (program) => {
  const file = join(scratch, program);
  const output = await runScript(file, { cwd: dirname(file) });
  const promised = [...files.get(file)!.matchAll(/\/\/ => (.*)/g)].map(([, line]) => line!.trim());
  expect(promised.filter((line) => !output.includes(line))).toEqual([]);
});
