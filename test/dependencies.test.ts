import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(__dirname, '..');

/** One that another package happens to bring along would pass every other test, and be missing for users. */
test('every package that src loads is a dependency or a peer', () => {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const declared = ['toolhand', ...Object.keys({ ...dependencies, ...peerDependencies })];
  const files = (readdirSync(join(root, 'src'), { recursive: true }) as string[]).filter(
    // The build bundles the inspector's page and tokenizer.
    (name) => name.endsWith('.ts') && !/^inspector.(page|tokenizer)/.test(name),
  );
  const loaded = files.flatMap((name) => {
    const source = readFileSync(join(root, 'src', name), 'utf8');
    const matches = source.matchAll(/(?:^import (?!type )[^;]*?from |\brequire\()'((?:@[\w-]+\/)?\w[\w.-]*)['/]/gm);
    return [...matches].map(([, name]) => name!);
  });
  expect(loaded).toContain('ts-morph');
  expect(loaded.filter((name) => !declared.includes(name))).toEqual([]);
});
