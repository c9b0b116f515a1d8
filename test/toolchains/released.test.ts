import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { filesOfPage } from '../support/pages';
import { runScript } from '../support/script';
import { root, typeErrors } from '../support/type-check';

/* A program that follows the docs of a release must keep working. These are that release's pages and samples. */

const RELEASED = 'f7b9451';
const git = (...args: string[]) => execFileSync('git', args, { cwd: root, encoding: 'utf8' });
const scratch = join(root, 'test', '.docs', RELEASED);
const files = new Map<string, string>();
for (const path of git('ls-tree', '-r', '--name-only', RELEASED, 'README.md', 'docs', 'samples').trim().split('\n')) {
  if (path.startsWith('samples/')) files.set(join(scratch, path), git('show', `${RELEASED}:${path}`));
  if (!path.endsWith('.md')) continue;
  for (const [file, code] of filesOfPage(git('show', `${RELEASED}:${path}`), join(scratch, basename(path, '.md'))))
    files.set(file, code);
}
const sources = [...files.keys()].filter((file) => file.endsWith('.ts'));
// The workers sample needs a Temporal server, and the web sample serves until it is stopped.
const programs = sources
  .filter((file) => /\/page\.ts$|\/samples\/(?!workers|web)[^/]+$/.test(file))
  .map((file) => file.slice(scratch.length + 1));

beforeAll(() => {
  for (const [file, text] of files) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
});
afterAll(() => rmSync(scratch, { recursive: true }));

test('the released programs compile', () => {
  expect(programs.length).toBeGreaterThan(30);
  expect(typeErrors(sources)).toEqual([]);
});

/** These share a toolset that changes its own fields between users. That is now refused, as the changelog says. */
const NEED_A_LIFETIME = ['samples/evaluations.ts', 'samples/mcp.ts'];

test.each(NEED_A_LIFETIME)('%s is told how to upgrade', async (program) => {
  const file = join(scratch, program);
  await expect(runScript(file, { cwd: dirname(file) })).rejects.toThrow("write @Toolset({ lifetime: 'run' })");
});

test.each(programs.filter((program) => !NEED_A_LIFETIME.includes(program)))(
  '%s still runs as it said',
  async (program) => {
    const file = join(scratch, program);
    const output = await runScript(file, { cwd: dirname(file) });
    const promised = [...files.get(file)!.matchAll(/\/\/ => (.*)/g)].map(([, line]) => line!.trim());
    expect(promised.filter((line) => !output.includes(line))).toEqual([]);
  },
);
