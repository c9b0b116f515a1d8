import { execFileSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { repository, write } from '../compiler/files';
import { sources } from './packages-fixture';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'toolhand-packages-')));

const PACKAGES =
  `typescript@~5.9 ts-node@10 @types/node@20 reflect-metadata@0.2 class-validator@0.15 class-transformer@0.5
  prisma@7 @prisma/client@7 drizzle-orm@0.45 drizzle-zod@0.8 zod@4 openapi-typescript@7 arktype@3 typebox@1
  @nestjs/common@11 @nestjs/core@11 @nestjs/swagger@11 @nestjs/mapped-types@2 rxjs@7
  @octokit/types dayjs@1 big.js@7 @types/big.js bignumber.js`.split(/\s+/);

// Prisma would report its use, and download an engine that generating does not need.
const env = { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
const run = (program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd: root, env, encoding: 'utf8', stdio: 'pipe' });
const bin = (name: string, ...args: string[]) => run(join(root, 'node_modules/.bin', name), ...args);

beforeAll(() => {
  write(root, sources);
  const tarball = run('npm', 'pack', '--ignore-scripts', '--silent', repository).trim().split('\n').at(-1)!;
  run(
    'npm',
    'install',
    '--ignore-scripts',
    '--no-audit',
    '--no-fund',
    '--prefer-offline',
    '--legacy-peer-deps',
    tarball,
    ...PACKAGES,
  );
  bin('prisma', 'generate', '--schema', 'schema.prisma');
  bin('openapi-typescript', 'openapi.json', '-o', 'api.ts');
}, 600_000);
afterAll(() => rmSync(root, { recursive: true, force: true }));

type Call = [tool: string, args: object, expected: unknown];

/** Makes the calls, and gives the schemas. A pattern is matched against the output, and anything else against its JSON. */
function check(file: string, ...calls: Call[]): Record<string, { properties: object }> {
  const { schemas, outputs } = JSON.parse(bin('ts-node', '-T', 'main.ts', file, JSON.stringify(calls)));
  const got = (outputs as string[]).map((output): unknown => (/^[[{]/.test(output) ? JSON.parse(output) : output));
  expect(got).toEqual(
    calls.map(([, , expected]) => (expected instanceof RegExp ? expect.stringMatching(expected) : expected)),
  );
  return schemas;
}

const at = '2030-06-01T00:00:00.000Z';
const email = 'jo@example.com';

test('Prisma', () => {
  const post = { title: 'A', price: '9.99', meta: { a: [1, [null]] }, tags: ['x'], at };
  const where = { OR: [{ price: { gt: 5 } }, { author: { email: { contains: 'jo' } } }] };
  const nested = { ...post, author: { connect: { email } } };
  check(
    'prisma',
    ['create', { ...post, authorId: 1 }, { ...post, authorId: 1 }],
    ['create', post, /authorId: is required/],
    ['nested', nested, nested],
    ['find', where, where],
    ['find', { titel: 'A' }, /did you mean title/],
    ['update', { price: { increment: 1 } }, { price: { increment: 1 } }],
    ['row', { price: '0.1', meta: [1], at }, ['1.1', [1], 2030]],
  );
});

test('Drizzle', () => {
  const { insert } = check(
    'drizzle',
    ['insert', { name: 'Jo', since: at, settings: { a: 1 } }, ['Jo', 2030]],
    ['insert', { name: 'Jo', role: 'boss' }, /role: expected "admin" or "member"/],
    ['checked', { name: 'Jo', since: at, settings: { a: [1] } }, ['Jo', 2030]],
    ['checked', { name: 'Josephine' }, /name: /],
    ['patch', { age: 3 }, { age: 3 }],
    ['patch', { age: 3.5 }, /age: /],
  );
  expect(insert!.properties).toMatchObject({ name: { type: 'string' }, role: { enum: ['admin', 'member'] } });
});

test('openapi-typescript', () => {
  const { add } = check(
    'openapi',
    ['add', { name: 'Rex' }, { name: 'Rex', status: 'available' }],
    ['add', { name: 'Rex', id: 1.5, owner: 'x' }, /id: [^]*owner: /],
  );
  expect(add!.properties).toEqual({
    id: { type: 'integer' },
    name: { type: 'string', description: 'What it answers to' },
    status: { type: 'string', enum: ['available', 'sold'], default: 'available' },
    owner: { type: 'string', format: 'email', description: 'Who to call' },
  });
});

test("Nest's mapped types and @ApiProperty", () => {
  const { create, patch, swaggerPatch } = check(
    'nest',
    ['create', { title: 'Hi' }, { title: 'Hi', status: 'draft', views: 0 }],
    ['create', { title: 'Too long' }, /title: expected at most 5/],
    ['patch', { title: 'Hi' }, { title: 'Hi' }],
    ['patch', { status: 'gone' }, /status: /],
    ['swaggerPatch', {}, {}],
    ['mixed', {}, { page: 1, own: 2 }],
    ['picked', {}, { status: 'draft' }],
  );
  for (const { properties } of [create!, swaggerPatch!]) {
    expect(properties).toMatchObject({ title: { description: 'Shown in lists', minLength: 2, maxLength: 5 } });
  }
  expect(JSON.stringify(patch)).not.toMatch(/"default"|"required"/);
});

test('ArkType and TypeBox 1', () => {
  const { ark } = check(
    'libraries',
    ['ark', { email, code: 'abc', at }, [100, 3, 2030]],
    ['ark', { email: 'nope', cents: 0, code: 'a' }, /email: [^]*cents: |cents: [^]*email: /],
    ['ark', { email, code: 'x' }, /code: /],
    ['arkPatch', { code: 'ab' }, { code: 2 }],
    ['arkPatch', { cents: 0 }, /cents: /],
    ['arkPick', {}, { cents: 100 }],
    ['arkItem', { to: 'nope' }, /to: /],
    ['box', { email }, { email, cents: 100 }],
    ['box', { email: 'nope' }, /email: /],
    ['boxPatch', {}, {}],
    ['boxPatch', { cents: 0 }, /cents: /],
  );
  expect(ark!.properties).toMatchObject({ email: { description: 'Who to tell' }, cents: { minimum: 1, default: 100 } });
});

test('decimals, Day.js and Octokit', () => {
  const issue = { owner: 'o', repo: 'r', title: 'A bug' };
  check('values', ['sum', { big: '0.1', number: '0.2', day: at }, ['1.1', '1.2', 2030]], ['issue', issue, issue]);
});
