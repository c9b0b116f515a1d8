/* Installs the peers beside a copy of our build, and compiles the contenders as an app would be. */
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';
import { toolsetSource, type Variant } from './generate';

const root = join(__dirname, '../..');
const peers = join(__dirname, 'peers');
export const stage = join(peers, 'dist');
export const cli = join(peers, 'node_modules/toolhand/dist/cli/main.js');

const GENERATED: [Variant, number][] = [
  ['plain', 10],
  ['plain', 128],
  ['ctx', 10],
  ['persist', 10],
  ['approvals', 10],
  ['deferred', 100],
  ['deferred', 1000],
];

/** All that a measured process inherits: no keys, and each peer's telemetry off. */
const ENVIRONMENT = { OPENAI_AGENTS_DISABLE_TRACING: '1', LANGSMITH_TRACING: 'false', OTEL_SDK_DISABLED: 'true' };

export function write(file: string, text: string) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

/** @param needsSqlite Whether LangChain's SQLite saver is measured. */
export function setUpStage(needsSqlite = true) {
  const run = (command: string, args: string[], cwd: string) =>
    execFileSync(command, args, { cwd, stdio: ['ignore', 2, 2] });
  if (!existsSync(join(peers, 'node_modules'))) run('npm', ['ci', '--ignore-scripts'], peers);
  // LangChain's SQLite saver needs this driver, built for the Node that is running.
  if (needsSqlite && spawnSync(process.execPath, ['-e', "new (require('better-sqlite3'))()"], { cwd: peers }).status) {
    run('npm', ['rebuild', 'better-sqlite3'], peers);
  }
  const copy = join(peers, 'node_modules/toolhand');
  for (const folder of [copy, stage]) rmSync(folder, { recursive: true, force: true });
  for (const name of ['dist', 'package.json', 'tsconfig.base.json'])
    cpSync(join(root, name), join(copy, name), { recursive: true });

  const measured = ['contenders', 'probes', 'delay.ts', 'job.ts', 'measure.ts', 'mock.ts', 'sample.ts', 'workloads.ts'];
  for (const name of readdirSync(__dirname).filter((name) => measured.includes(name))) {
    cpSync(join(__dirname, name), join(stage, 'src', name), { recursive: true });
  }
  for (const [variant, count] of GENERATED) {
    write(join(stage, 'src/contenders/toolsets', `${variant}-${count}.ts`), toolsetSource(variant, count));
  }
  const compilerOptions = { noCheck: true, rootDir: 'src', outDir: 'out' };
  write(join(stage, 'package.json'), '{}');
  write(
    join(stage, 'tsconfig.json'),
    JSON.stringify({ extends: 'toolhand/tsconfig.base.json', compilerOptions, include: ['src'] }),
  );
  run(process.execPath, [cli, 'build'], stage);
}

/** Runs Node to its end, and gives its output and wall time. */
export function node(args: string[], { cwd = stage, input = '' } = {}) {
  const start = performance.now();
  const options = { cwd, input, env: ENVIRONMENT, encoding: 'utf8', timeout: 600_000, maxBuffer: 2 ** 26 } as const;
  // On Linux a child's peak memory starts at its parent's size, so a small shell stands between the two.
  const { status, stdout, stderr } = spawnSync(
    '/bin/sh',
    ['-c', '"$@"; exit', 'sh', process.execPath, ...args],
    options,
  );
  if (status !== 0)
    throw new Error(`${args.map((arg) => basename(arg)).join(' ')} failed (${status}):\n${stdout}${stderr}`);
  return { stdout, wallMs: performance.now() - start };
}

/** Runs a measuring script of the stage in a fresh process, and gives what it reports. */
export function measure<Result = { value: number }>(script: string, ...args: string[]) {
  const { stdout, wallMs } = node([
    '--expose-gc',
    join(stage, 'out', extname(script) ? script : `${script}.js`),
    ...args,
  ]);
  return { ...(JSON.parse(stdout.trimEnd().split('\n').at(-1)!) as Result & { peakMB: number }), wallMs };
}
