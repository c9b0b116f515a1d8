import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { link, repository, write } from '../compiler/files';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'toolhand-runners-')));

/** One evaluation that passes and one that fails. `same(a, b)` is the runner's own assertion. */
const spec = (preamble: string) => `
  import { Agent, BaseAgent } from 'toolhand';
  import { evaluate, scriptedModel } from 'toolhand/testing';
  ${preamble}

  @Agent()
  class Counter extends BaseAgent<{ shelf: string }, { product: string; place: string; count: number }> {}

  const counting = (counts: number[]) =>
    evaluate(Counter, {
      cases: [{ name: 'mugs', input: 'Count the mugs', context: { shelf: 'top' }, count: 3 }],
      repeat: 5,
      model: () => scriptedModel([JSON.stringify({ product: 'mug', place: 'top', count: counts.pop() })]),
      check({ finalOutput, context, case: { count } }) {
        finalOutput.count satisfies number;
        // @ts-expect-error The context is typed from the agent.
        context.aisle;
        same(finalOutput, { product: 'mug', place: context.shelf, count });
      },
    });
  // @ts-expect-error A case must have the agent's context.
  const unused = () => evaluate(Counter, { cases: [{ input: 'Count' }], check() {} });

  test('steady', async () => void (await counting([3, 3, 3, 3, 3])));
  test('shaky', async () => void (await counting([3, 3, 47, 3, 3])));`;
const withExpect = 'const same = (a: unknown, b: unknown) => expect(a).toEqual(b);';

beforeAll(() => {
  write(root, {
    'package.json': { private: true },
    'tsconfig.json': { extends: 'toolhand/tsconfig.base.json', compilerOptions: { types: ['node', 'jest'] } },
    'vitest.config.mjs': `import toolhand from 'toolhand/unplugin'; export default { plugins: [toolhand.vite()] };`,
    'in-jest.test.ts': spec(withExpect),
    'in-vitest.test.ts': spec(`import { expect, test } from 'vitest'; ${withExpect}`),
    'in-node.test.ts': spec(`import { deepStrictEqual as same } from 'node:assert'; import { test } from 'node:test';`),
  });
  execFileSync('npm', ['install', '--ignore-scripts', '--no-audit', '--prefer-offline', 'vitest@4'], { cwd: root });
  link(root, 'toolhand', repository);
  for (const name of ['jest', 'ts-jest', 'ts-node', 'typescript', '@types/node', '@types/jest'])
    link(root, name, realpathSync(join(repository, 'node_modules', name)));
}, 600_000);

afterAll(() => rmSync(root, { recursive: true, force: true }));

function node(command: string) {
  const { status, stdout, stderr } = spawnSync(process.execPath, command.split(' '), { cwd: root, encoding: 'utf8' });
  return { status, output: stripVTControlCharacters(stdout + stderr) };
}

test.each([
  ['jest', 'node_modules/jest/bin/jest.js --preset toolhand --cacheDirectory .jest in-jest', /1 failed, 1 passed/],
  ['Vitest', 'node_modules/vitest/vitest.mjs run in-vitest', /1 failed \| 1 passed/],
  ['node:test', '-r ts-node/register/transpile-only --test --test-reporter spec in-node.test.ts', /pass 1\s+. fail 1/],
])('under %s, a failure has its case, its rate and the diff', (_, command, counts) => {
  const { status, output } = node(command);
  expect(output).toMatch(counts);
  expect(output).toMatch(/"mugs": 4 of 5 trials passed[^]*\+ +"?count"?: 47[^]*--store .toolhand\/trials.db --run/);
  expect(status).toBe(1);
});

test('the answer, the context and the case are typed', () => {
  write(root, { 'types.json': { extends: './tsconfig.json', files: ['in-node.test.ts'] } });
  expect(node('node_modules/typescript/bin/tsc --noEmit -p types.json')).toEqual({ status: 0, output: '' });
});
