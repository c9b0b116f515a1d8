import { dirname } from 'node:path';
import { ts } from 'ts-morph';
import { ConfigError } from '../../core/errors';
import { fileSystem } from './file-system';
import { findAbove, normalize, readText } from './files';

/** A parsed tsconfig. */
export interface Config extends ts.ParsedCommandLine {
  readonly path?: string;
  /** The text of the tsconfig and of those that it extends, by path. */
  readonly inputs: ReadonlyMap<string, string | undefined>;
}

const NO_CONFIG: Config = { options: {}, fileNames: [], errors: [], inputs: new Map() };
const configs = new Map<string, Config>();

/** Whether each file still has the given text. */
export function isCurrent(inputs: Iterable<readonly [string, string | undefined]>): boolean {
  return [...inputs].every(([file, text]) => readText(file) === text);
}

/** @param path A tsconfig, or a folder that holds `tsconfig.json`. */
export function readConfig(path: string, overrides?: ts.CompilerOptions): Config {
  const file = normalize(ts.sys.directoryExists(path) ? `${path}/tsconfig.json` : path);
  const inputs = new Map<string, string | undefined>();
  const parsed = ts.getParsedCommandLineOfConfigFile(file, overrides, {
    ...fileSystem,
    readFile(input) {
      inputs.set(input, readText(input));
      return fileSystem.readFile(input);
    },
    onUnRecoverableConfigFileDiagnostic({ messageText }) {
      throw new ConfigError(ts.flattenDiagnosticMessageText(messageText, ' '));
    },
  });
  return { ...parsed!, path: file, inputs };
}

/** As `readConfig`, but parsed again only when the tsconfig, or one that it extends, has changed. */
export function cachedConfig(path: string): Config {
  const known = configs.get(path);
  if (!known || !isCurrent(known.inputs)) configs.set(path, readConfig(path));
  return configs.get(path)!;
}

/** The config and every project in its `references`, recursively. */
export function withReferences(config: Config, read: (path: string) => Config = cachedConfig): Config[] {
  const found = new Map([[config.path, config]]);
  for (const { projectReferences = [] } of found.values()) {
    for (const path of projectReferences.map((reference) => ts.resolveProjectReferencePath(reference))) {
      if (!found.has(path)) found.set(path, read(path));
    }
  }
  return [...found.values()];
}

/** The config that lists the file: the preferred one, the nearest one, or a project that either refers to. */
export function configFor(file: string, preferred?: string): Config {
  const roots = [preferred, findAbove(file, 'tsconfig.json')].flatMap((path) => (path ? [cachedConfig(path)] : []));
  const lists = (config: Config): boolean => config.fileNames.includes(file);
  return roots.find(lists) ?? roots.flatMap((root) => withReferences(root)).find(lists) ?? roots[0] ?? NO_CONFIG;
}

/** Whether the file is a source of the same project, so that a relative path to it still holds after a build. */
export function isOwnSource(config: Config, source: ts.SourceFile): boolean {
  return !source.isDeclarationFile && source.fileName.startsWith(config.path ? `${dirname(config.path)}/` : '');
}

/** The tsconfig that is named, or else the nearest to the working directory. */
export function mainConfig(path?: string, overrides?: ts.CompilerOptions): Config {
  const found = path ?? findAbove(normalize('tsconfig.json'), 'tsconfig.json');
  if (found) return readConfig(found, overrides);
  throw new ConfigError('There is no tsconfig.json here or above. Name the files to read.');
}
