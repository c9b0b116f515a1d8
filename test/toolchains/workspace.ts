import { spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { type Files, repository, write } from '../compiler/files';

/** The Node binaries to run on, listed like PATH, oldest first. */
export const nodes = (process.env.TOOLHAND_TEST_NODES ?? process.execPath).split(delimiter);
export const newestNode = nodes.at(-1)!;

const { NODE_ENV: _, JEST_WORKER_ID: __, ...inherited } = process.env;

/** The environment in which `node` is the given binary, and no tool reports its use or looks for updates. */
export const environmentOf = (node: string) => ({
  ...inherited,
  PATH: dirname(node) + delimiter + process.env.PATH,
  DO_NOT_TRACK: '1',
  DENO_NO_UPDATE_CHECK: '1',
  NO_COLOR: '1',
});

/** Gives what the program prints, or throws with all of its output. */
export function run(folder: string, program: string, args: string[], node = process.execPath): string {
  const options = { cwd: folder, env: environmentOf(node), encoding: 'utf8' } as const;
  const { status, stdout, stderr, error } = spawnSync(program, args, options);
  if (status !== 0) throw new Error(`${args.join(' ')} failed in ${folder}\n${error ?? stdout + stderr}`);
  return stdout;
}

/** A folder with the packed toolhand and these packages installed, for the tests of one file. Apps go in folders below it. */
export function createWorkspace(packages: string[], prefix = 'toolhand toolchains é') {
  const root = realpathSync(mkdtempSync(join(tmpdir(), prefix)));
  const pack = (folder: string) => {
    const printed = run(folder, 'npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', root]);
    return join(root, printed.trim().split('\n').at(-1)!);
  };
  const install = (...names: string[]) =>
    run(root, 'npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', '--prefer-offline', ...names]);
  const bin = (name: string) => join(root, 'node_modules/.bin', name);
  /** Arguments to Node. A first word that names a command in `node_modules/.bin` runs that command. */
  const argumentsOf = (command: string) => {
    const [first, ...rest] = command.split(' ') as [string, ...string[]];
    return [/^\w[\w-]*$/.test(first) ? bin(first) : first, ...rest];
  };
  const runNode = (folder: string, command: string, node = process.execPath) =>
    run(folder, node, argumentsOf(command), node);
  const createApp = (files: Files) => {
    const folder = mkdtempSync(join(root, 'app '));
    write(folder, files);
    return folder;
  };
  const workspace = { root, tarball: '', pack, install, bin, argumentsOf, runNode, createApp };

  beforeAll(() => {
    workspace.tarball = pack(repository);
    write(root, { 'package.json': { private: true } });
    install(workspace.tarball, ...packages);
  }, 600_000);
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  return workspace;
}
