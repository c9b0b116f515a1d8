import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { TARGETS } from '../providers/targets';

const ROOT = join(__dirname, '../..');
const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');

/** The names in one union type of a vendor's SDK. */
function listed(path: string, type: string): string[] {
  const union = new RegExp(`type ${type} = (.*)`).exec(read(`node_modules/${path}`))![1]!;
  return union.match(/(?<=['"])[\w.-]+(?=['"])/g)!;
}

const CURRENT = [
  ...listed('@anthropic-ai/sdk/resources/messages/messages.d.ts', 'Model'),
  ...listed('@google/genai/dist/genai.d.ts', 'Model_\\d'),
  ...listed('openai-7/resources/shared.d.ts', 'ChatModel'),
];

const namesIn = (text: string) => text.match(/\b(claude-[a-z]+|gemini|gpt)-\d(\.?[a-z\d-])*/g) ?? [];
const filesIn = (folder: string) => readdirSync(join(ROOT, folder)).map((name) => `${folder}/${name}`);

it("names only models that their vendors' SDKs still list", () => {
  const files = [
    'README.md',
    ...filesIn('docs'),
    ...filesIn('samples'),
    'src/providers/openai/openai.ts',
    'src/providers/choose.ts',
  ];
  const named = files
    .filter((path) => /\.(md|ts)$/.test(path))
    .flatMap((path) => namesIn(read(path)).map((name) => ({ path, name })));
  expect(named.length).toBeGreaterThan(10);
  expect(named.filter(({ name }) => !CURRENT.includes(name))).toEqual([]);
});

it("tests requests on models that their vendors' SDKs still list", () => {
  const own = TARGETS.filter(({ title }) => /^(anthropic|google|openai) /.test(title));
  expect(own.map(({ name }) => name).filter((name) => !CURRENT.includes(name))).toEqual([]);
});
