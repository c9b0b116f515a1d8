import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { ts } from 'ts-morph';
import { messageOf } from '../core/errors';
import { loadPeer } from '../core/peers';
import { type Compilation, stampEmitted } from './emitted';
import { type Config, mainConfig, readConfig, withReferences } from './project/config';
import { normalize } from './project/files';
import { throwErrors } from './project/problem';

/** Skips tsc, and stamps the output of another tool, such as `nest build`. */
const NO_COMPILE = '--no-compile';
/** With any of these, tsc compiles nothing. */
const NO_OUTPUT = ['help', 'all', 'version', 'init', 'showConfig', 'listFilesOnly', 'clean', 'dry'];

/**
 * Runs the working directory's own tsc with these arguments, then stamps its output. With `--watch`, it does so after
 * each compile. Resolves to tsc's exit code, and throws a `ConfigError` that lists the signatures it cannot read.
 */
export async function build(args: readonly string[] = []): Promise<number> {
  if (args.includes(NO_COMPILE)) {
    const others = args.filter((arg) => arg !== NO_COMPILE);
    stampOutput(others, { hasFailed: false });
    return 0;
  }
  const { command, majorVersion } = findCompiler();
  const isWatching = args.some((arg) => /^(?:-w|--watch)$/i.test(arg));
  // In watch mode, only tsc's English messages say when a compile has ended.
  const extra = isWatching ? ['--locale', 'en'] : [];
  const stdout = isWatching ? 'pipe' : 'inherit';
  const tsc = spawn(process.execPath, [command, ...args, ...extra], { stdio: ['inherit', stdout, 'inherit'] });
  if (tsc.stdout) {
    process.once('SIGTERM', () => tsc.kill());
    createInterface(tsc.stdout).on('line', (line) => {
      try {
        if (line.includes('Watching for file changes'))
          stampOutput(args, { majorVersion, hasFailed: !line.includes('Found 0 errors') });
      } catch (error) {
        console.error(messageOf(error));
      }
      console.log(line);
    });
  }
  const [code] = (await once(tsc, 'close')) as [number | null];
  if (!isWatching) stampOutput(args, { majorVersion, hasFailed: code !== 0 });
  return code ?? 1;
}

function stampOutput(args: readonly string[], compilation: Compilation): void {
  throwErrors(configsOf(args).flatMap((config) => stampEmitted(config, compilation)));
}

function findCompiler(): { command: string; majorVersion: number } {
  const local = createRequire(resolve('package.json'));
  const manifest = loadPeer('typescript', 'toolhand build', () => local.resolve('typescript/package.json'));
  const { bin, version } = local(manifest) as { bin: { tsc: string }; version: string };
  return { command: join(dirname(manifest), bin.tsc), majorVersion: Number.parseInt(version) };
}

/** The projects that tsc compiles when given these arguments. */
function configsOf(args: readonly string[]): Config[] {
  if (/^(?:-b|--build)$/i.test(args[0] ?? '')) {
    const { projects, buildOptions } = ts.parseBuildCommand(args.slice(1));
    if (NO_OUTPUT.some((name) => buildOptions[name])) return [];
    const read = (path: string): Config => readConfig(path, buildOptions);
    const configs = projects.flatMap((path) => withReferences(read(path), read));
    return [...new Map(configs.map((config) => [config.path, config])).values()];
  }
  const { options, fileNames } = ts.parseCommandLine(args);
  if (NO_OUTPUT.some((name) => options[name])) return [];
  for (const name of ['outDir', 'rootDir'] as const) if (options[name]) options[name] = normalize(options[name]);
  if (fileNames.length > 0) return [{ options, fileNames: fileNames.map(normalize), errors: [], inputs: new Map() }];
  return [mainConfig(options.project, options)];
}
