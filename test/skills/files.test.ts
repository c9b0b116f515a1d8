import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { skills } from 'toolhand';
import { call } from 'toolhand/testing';
import { locateFile } from '../../src/skills/files';
import { folderOf, manifest, outputsOf, setUp } from './support';

const read = (path: string, offset?: number) => call('readSkillFile', { skill: 'forms', path, offset });

describe("a skill's files", () => {
  const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
  const folder = folderOf({
    'forms/SKILL.md': manifest('forms'),
    'forms/references/re\u0301sume\u0301 1.md': '\ufeffPrénom',
    'forms/references/long.md': `${'a'.repeat(19_800)}end`,
    'forms/scripts/fill.py': 'print(1)',
    'forms/assets/logo.png': Buffer.from(PNG, 'base64'),
    'forms/assets/data.zip': Buffer.from('504b03040a0000000000ff00fe8100000102', 'hex'),
    'forms/.env': 'KEY=private',
    'forms-private/notes.txt': 'private',
  });
  symlinkSync(join(folder, 'forms-private/notes.txt'), join(folder, 'forms/link.txt'));
  symlinkSync(join(folder, 'forms-private'), join(folder, 'forms/linked'));
  const library = skills(pathToFileURL(folder));

  it('are listed when it loads, without hidden ones or links that lead out', async () => {
    const [text] = await outputsOf([library], call('loadSkill', { name: 'forms' }));
    expect(/include: (.*)/.exec(text!)![1]!.normalize()).toBe(
      'assets/data.zip, assets/logo.png, references/long.md, references/résumé 1.md, scripts/fill.py',
    );
  });

  it('are read as text in slices, or shown as pictures', async () => {
    const paths = ['references\\résumé 1.md', './scripts/fill.py', 'assets/logo.png', 'assets/data.zip'];
    const calls = [...paths.map((path) => read(path)), read('references/long.md'), read('references/long.md', 19_800)];
    expect(await outputsOf([library], calls)).toEqual([
      'Prénom',
      'print(1)',
      '[Attached: "logo.png", image/png]',
      expect.stringContaining('not text'),
      expect.stringContaining('Continues at offset 19800 of 19803'),
      expect.stringMatching(/^end\n/),
    ]);
  });

  it('are all that a path can reach', async () => {
    const outside = join(folder, 'forms-private/notes.txt');
    const paths = ['../forms-private/notes.txt', outside, 'link.txt', 'linked/notes.txt', '.env', 'scripts', 'a\0', ''];
    const outputs = await outputsOf(
      [library],
      paths.map((path) => read(path)),
    );
    expect(outputs).toEqual(paths.map(() => expect.stringContaining('no such file')));

    const root = join(folder, 'forms');
    const step = fc.constantFrom('..', '.', 'forms', 'forms-private', 'linked', 'scripts', 'fill.py', 'notes.txt');
    const stays = (steps: string[]) =>
      [undefined, join(root, 'scripts/fill.py')].includes(locateFile(root, steps.join('/')));
    fc.assert(fc.property(fc.array(step, { maxLength: 4 }), stays), { seed: 7, numRuns: 2000 });
  });
});

it("says when the charset of a skill's file is a guess", async () => {
  const folder = folderOf({ 'forms/SKILL.md': manifest('forms'), 'forms/a.csv': Buffer.from('Crème', 'latin1') });
  expect(await outputsOf([skills(folder)], read('a.csv'))).toEqual([expect.stringContaining('which is a guess')]);
});

describe('SKILL.md', () => {
  const saved = manifest('menu', 'Café\n---\nMore.', '>\n  Crème\n  brûlée');
  it.each([
    ['a BOM and CRLF', `\ufeff${saved.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\ufeff${saved}`, 'utf16le')],
    ['fields of other products', saved.replace('\n', '\nmodel: any\nmetadata:\n  version: 1.0\n')],
  ])('may have %s', async (_, content) => {
    const library = skills(folderOf({ 'menu/SKILL.md': content }));
    const { Desk, runner, model } = setUp([library], [call('loadSkill', { name: 'menu' }), 'Done.']);
    expect((await runner.run(Desk, 'Go')).calls[0]!.output).toBe('<skill name="menu">\nCafé\n---\nMore.\n</skill>');
    expect(model.requests[0]!.instructions).toContain('- menu: Crème brûlée');
  });

  it.each<[Record<string, string | Buffer>, RegExp]>([
    [{ 'a/SKILL.md': Buffer.from(manifest('a', 'Crème brûlée'), 'latin1') }, /Save it as UTF-8/],
    [{ 'a/SKILL.md': '# No front matter' }, /a.SKILL\.md is not a valid skill\. It must start with/],
    [{ 'a/SKILL.md': '---\nname: a\n---\n' }, /needs a description/],
    [{ 'a/SKILL.md': manifest('a', '', 'Use when: asked') }, /not YAML: .*line 3/],
    [{ 'a/SKILL.md': manifest('a', '', 'x'.repeat(1025)) }, /1025 characters, and the limit is 1024/],
    [{ 'a/SKILL.md': manifest('a', 'x'.repeat(100_000)) }, /limit of 100 KB/],
    [{ 'a/SKILL.md': manifest('b') }, /same as its folder's/],
    [{ 'A/SKILL.md': manifest('A'), 'a--b/SKILL.md': manifest('a--b') }, /"A" must be lowercase[^]*"a--b" must be/],
    [{ 'x/a/SKILL.md': manifest('a'), 'y/a/SKILL.md': manifest('a') }, /have one name/],
    [{ 'notes.md': '' }, /has no skills/],
  ])('is refused before any request: %#', async (files, message) => {
    const { Desk, runner } = setUp([skills(folderOf(files))], []);
    await expect(runner.run(Desk, 'Go')).rejects.toThrow(message);
  });
});

it('names a missing folder, and a skill that has toolsets and does not exist', async () => {
  const folder = folderOf({ 'refunds/SKILL.md': manifest('refunds') });
  await expect(outputsOf([skills(join(folder, 'none'))], [])).rejects.toThrow(/There is no folder .*none/);
  await expect(outputsOf([skills(folder, { toolsets: { refund: [] } })], [])).rejects.toThrow(/nearest are: refunds/);
  expect(() => skills(folder, { toolsets: { refunds: [undefined!] } })).toThrow(/circular import/);
});
