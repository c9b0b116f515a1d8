import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { repository, write } from '../compiler/files';

/** The Node binaries to run on, listed like PATH. */
const nodes = (process.env.TOOLHAND_TEST_NODES ?? process.execPath).split(delimiter);
const root = realpathSync(mkdtempSync(join(tmpdir(), 'toolhand-install-')));
const registry = run(root, 'npm', ['config', 'get', 'registry']).trim();

/** Each may run install scripts, so that one that needs a compiler fails. pnpm must be told to, and not to reuse an earlier run. */
const installers = [
  { name: 'npm', program: '.bin/npm', args: ['install', '--no-audit', '--no-fund'] },
  {
    name: 'pnpm',
    program: '.bin/pnpm',
    args: ['add', '--config.dangerously-allow-all-builds=true', '--config.side-effects-cache=false'],
  },
  {
    name: 'yarn 1',
    program: 'yarn/bin/yarn.js',
    args: ['add', '--non-interactive', '--cache-folder', join(root, 'yarn')],
  },
];
type Installer = (typeof installers)[number];

/** Says its argument in one lasting session, and prints the conversation so far. */
const TALK = `
import { Agent, BaseAgent, Runner } from 'toolhand';
import { scriptedModel } from 'toolhand/testing';

@Agent()
class Host extends BaseAgent {}

new Runner({ model: scriptedModel(['Noted.']) })
  .run(Host, process.argv[2], { session: { id: 'table-4', userId: 'sam' } })
  .then((result) => console.log(JSON.stringify(result.toInputList().map(({ content }) => content))));
`;

const START = ['--import', 'toolhand/register', 'talk.ts'];

/** Loaded into each Node process of an install. It notes the package whose script started that process. */
const WATCH = `
const { npm_lifecycle_event, npm_package_name, SCRIPTS_LOG } = process.env;
if (npm_lifecycle_event) require('node:fs').appendFileSync(SCRIPTS_LOG, npm_package_name + '\\n');
`;

function run(folder: string, program: string, args: string[], env = process.env): string {
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd: folder, env, encoding: 'utf8' });
  if (status !== 0) throw new Error(`${args.join(' ')} failed in ${folder}\n${error ?? stdout + stderr}`);
  return stdout;
}

/** Installs into a new app. PATH has only Node and a few shell tools, so a script cannot start a compiler. */
function install(node: string, { program, args }: Installer, tarball: string): { app: string; scripts: string } {
  const app = mkdtempSync(join(root, 'app-'));
  const [bin, log] = [join(app, 'bin'), join(app, 'scripts.log')];
  write(app, { 'package.json': { private: true }, 'bin/watch.js': WATCH, 'scripts.log': '' });
  symlinkSync(node, join(bin, 'node'));
  // pnpm's wrappers for commands need the last three.
  for (const name of ['sh', 'sed', 'dirname', 'uname']) symlinkSync(`/bin/${name}`, join(bin, name));
  // Under `npm run`, the npm_ variables describe this repository and its script.
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('npm_')));
  const env = { ...inherited, PATH: bin, NODE_OPTIONS: `--require "${join(bin, 'watch.js')}"`, SCRIPTS_LOG: log };
  run(
    app,
    node,
    [join(root, 'node_modules', program), ...args, '--prefer-offline', `--registry=${registry}`, tarball],
    env,
  );
  return { app, scripts: readFileSync(log, 'utf8') };
}

function pack(folder: string): string {
  const printed = run(folder, 'npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', root]);
  return join(root, printed.trim().split('\n').at(-1)!);
}

let tarball: string;

beforeAll(() => {
  tarball = pack(repository);
  write(root, { 'package.json': { private: true } });
  const packages = ['npm@11', 'pnpm@10', 'yarn@1', 'yarn4@npm:@yarnpkg/cli-dist@4'];
  run(root, 'npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline', ...packages]);
}, 600_000);

afterAll(() => rmSync(root, { recursive: true, force: true }));

describe.each(nodes.map((node) => [run(root, node, ['--version']).trim(), node]))('on Node %s', (_, node) => {
  test.each(installers)('$name installs it with no compiler, and it keeps a conversation', (installer) => {
    const { app, scripts } = install(node, installer, tarball);
    write(app, { 'talk.ts': TALK, 'tsconfig.json': { extends: 'toolhand/tsconfig.base.json' } });
    const say = (text: string): unknown => JSON.parse(run(app, node, [...START, text]));
    expect(say('I am Sam.')).toEqual(['I am Sam.', 'Noted.']);
    expect(say('Who am I?')).toEqual(['I am Sam.', 'Noted.', 'Who am I?', 'Noted.']);
    expect(existsSync(join(app, '.toolhand'))).toBe(true);
    // The driver's script only checks that its prebuilt binary loads.
    expect(new Set(scripts.trim().split('\n'))).toEqual(new Set(['@photostructure/sqlite']));
  });
});

describe("under Yarn's Plug'n'Play", () => {
  const app = join(root, 'pnp');
  const yarn = (node: string, ...args: string[]) =>
    run(app, node, [join(root, 'node_modules/yarn4/bin/yarn.js'), ...args]);

  beforeAll(() => {
    write(app, {
      'package.json': { private: true, dependencies: { toolhand: `file:${tarball}` } },
      'yarn.lock': '',
      '.yarnrc.yml': {
        npmRegistryServer: registry,
        unsafeHttpWhitelist: [new URL(registry).hostname],
        globalFolder: join(root, 'yarn4'),
        enableTelemetry: false,
        enableImmutableInstalls: false,
      },
      'talk.ts': TALK,
      'tsconfig.json': { extends: 'toolhand/tsconfig.base.json' },
    });
    yarn(process.execPath, 'install');
  }, 600_000);

  test.each(nodes)('it keeps a conversation on %s', (node) => {
    rmSync(join(app, '.toolhand'), { recursive: true, force: true });
    yarn(node, 'node', ...START, 'I am Sam.');
    expect(JSON.parse(yarn(node, 'node', ...START, 'Who am I?'))).toEqual([
      'I am Sam.',
      'Noted.',
      'Who am I?',
      'Noted.',
    ]);
  });
});
