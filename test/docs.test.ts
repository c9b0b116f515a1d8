import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { filesOfPage } from './support/pages';
import { runScript } from './support/script';
import { root, typeErrors } from './support/type-check';

/*
 * The ts blocks of a page are joined into one module, which must compile, run, and print each `// => TEXT`.
 * On a page that awaits outside a function, each block sees those before it, and may declare their names again.
 * A block marked `file=NAME` is written beside that module, and runs only if it is imported.
 */

// Inside the package, so that 'toolhand' resolves to the build.
const scratch = join(root, 'test', '.docs');
const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
  .filter((page) => page.endsWith('.md'))
  .map((page) => {
    const text = readFileSync(join(root, page), 'utf8');
    const folder = join(scratch, basename(page, '.md'));
    const files = filesOfPage(text, folder);
    return { page, text, folder, files, main: join(folder, 'page.ts') };
  });

beforeAll(() => {
  for (const [file, code] of pages.flatMap(({ files }) => [...files])) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, code);
  }
});
afterAll(() => rmSync(scratch, { recursive: true }));

test('the code in the docs and the samples compiles', () => {
  const samples = readdirSync(join(root, 'samples')).filter((name) => name.endsWith('.ts'));
  const files = [
    ...pages.flatMap(({ files }) => [...files.keys()]),
    ...samples.map((name) => join(root, 'samples', name)),
  ];
  expect(typeErrors(files)).toEqual([]);
});

test.each(pages.filter(({ files, main }) => files.has(main)))(
  '$page runs as it says',
  async ({ files, folder, main }) => {
    const output = await runScript(main, { cwd: folder });
    const promised = [...files.get(main)!.matchAll(/\/\/ => (.*)/g)].map(([, line]) => line!.trim());
    expect(promised.filter((line) => !output.includes(line))).toEqual([]);
  },
);

test('every link between pages leads somewhere', () => {
  const anchorsOf = (file: string) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title!
        .trim()
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap(({ page, text }) =>
    [...text.replace(/^```[^]*?^```/gm, '').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(
      ([link, path, anchor]) => {
        const file = path ? join(root, dirname(page), path) : join(root, page);
        return existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)) ? [] : `${page}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

const textOf = (page: string) => pages.find((one) => one.page === page)!.text;
const sources = (readdirSync(join(root, 'src'), { recursive: true }) as string[]).filter((name) =>
  name.endsWith('.ts'),
);
const read = (name: string) => readFileSync(join(root, 'src', name), 'utf8');

test('the index has every public name, and no other', () => {
  const exported = sources
    .filter((name) => basename(name) === 'index.ts')
    .flatMap((name) => [...read(name).matchAll(/^export (?:type )?\{([^}]*)\}|^export function (\w+)/gm)])
    .flatMap(([, list, one]) => (list ?? one)!.match(/\w+(?=\s*(?:,|$))/g)!);
  expect([...textOf('docs/names.md').matchAll(/`(\w+)`[, ]/g)].map(([, name]) => name).sort()).toEqual(exported.sort());
});

test('every message under troubleshooting is one that the code has', () => {
  const code = sources.map(read).join();
  const messages = [...textOf('docs/troubleshooting.md').matchAll(/^\| `(.*?)` /gm)].map(([, message]) => message!);
  expect([messages.length > 20, messages.filter((message) => !code.includes(message))]).toEqual([true, []]);
});
