import { statSync } from 'node:fs';
import { posix } from 'node:path';
import { ts } from 'ts-morph';
import { ConfigError } from '../core/errors';
import { classesIn, type Extraction, extractAll } from './classes/extract';
import { applyEdits, type Edits, EXPORTED, removeEdits } from './codegen/print';
import { type Config, withReferences } from './project/config';
import { parse, restoreComments } from './project/declarations';
import { type Format, readText, writeAtomically } from './project/files';
import type { Problem } from './project/problem';
import { Project } from './project/project';

/** What is known of the compiler that emitted the JavaScript. */
export interface Compilation {
  /** The major version of tsc, or `undefined` if another tool compiled the project. */
  readonly majorVersion?: number;
  /** After a failure, some output may be left from an earlier build. */
  readonly hasFailed: boolean;
}

/** Stamps all the JavaScript of a project, even what tsc skipped this time: a type that it uses may have changed. */
export function stampEmitted(config: Config, compilation: Compilation): Problem[] {
  const { options } = config;
  if (options.noEmit) return [];
  if (options.outFile && options.emitDeclarationOnly) return [];
  if (options.outFile) throw new ConfigError(`${config.path} sets outFile, which cannot be stamped. Use outDir.`);
  const project = new Project(config);
  const foreign = new Set(withReferences(config).flatMap((other) => (other === config ? [] : other.fileNames)));
  const files = project
    .sourcesFrom(config.fileNames)
    .filter((file) => config.fileNames.includes(file) || !foreign.has(file));
  const roots = possibleRoots(config, files, compilation);
  /** The file's output of this kind, unless it is missing or out of date. */
  const outputOf = (file: string, kind: RegExp): string | undefined =>
    roots
      .flatMap((rootDir) =>
        ts.getOutputFileNames({ options: { ...options, rootDir }, fileNames: [file], errors: [] }, file, false),
      )
      .filter((output) => kind.test(output) && modifiedAt(output) >= (compilation.hasFailed ? modifiedAt(file) : 0))
      .sort((one, other) => modifiedAt(other) - modifiedAt(one))[0];

  for (const file of options.removeComments ? files : []) {
    const output = outputOf(file, /\.d\.[cm]?ts$/);
    if (output) rewrite(output, (text) => restoreComments(text, parse(file, readText(file)!)));
  }
  if (options.emitDeclarationOnly) return [];
  return extractAll(project, files).flatMap((extraction): readonly Problem[] => {
    const { source, stamps, problems, configProblems } = extraction;
    if (configProblems.length > 0) return configProblems;
    const output = outputOf(source.fileName, /\.[cm]?jsx?$/);
    if (!output && (compilation.hasFailed || stamps.length === 0)) return [];
    const folder = options.outDir ?? 'its folder';
    if (!output) throw new ConfigError(`${source.fileName} has no JavaScript in ${folder}. Compile it first.`);
    if (problems.every(({ severity }) => severity !== 'error')) rewrite(output, (text) => stamp(text, extraction));
    return problems;
  });
}

/** The folders whose layout the output may mirror. For tsc there is just one. */
function possibleRoots({ path, options }: Config, files: readonly string[], { majorVersion }: Compilation): string[] {
  const ofSources = options.rootDir ?? commonFolder(files);
  if (!path) return [ofSources];
  const ofConfig = posix.dirname(path);
  if (majorVersion === undefined) return [ofSources, ofConfig, `${ofConfig}/src`];
  // Without rootDir, tsc mirrors the tsconfig's folder since version 6, and the sources' common folder before.
  return [!options.rootDir && (options.composite || majorVersion >= 6) ? ofConfig : ofSources];
}

function modifiedAt(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? -1;
}

/** Leaves the file alone if nothing changes, since a watcher would restart. */
function rewrite(file: string, change: (text: string) => string): void {
  const before = readText(file)!;
  const after = change(before);
  if (after !== before) writeAtomically(file, after);
}

function commonFolder(files: readonly string[]): string {
  let folder = posix.dirname(files[0] ?? '/');
  while (folder !== posix.dirname(folder) && !files.every((file) => file.startsWith(`${folder}/`))) {
    folder = posix.dirname(folder);
  }
  return folder;
}

function stamp(code: string, extraction: Extraction): string {
  const text = removeEdits(code);
  const { stamps, format } = moveStamps(extraction, text);
  const imports = extraction.imports.map(({ from, path }) => ({
    from: from.replace(/^(\..*\.[cm]?)tsx?$/, '$1js'),
    path,
  }));
  return applyEdits(text, { stamps, imports }, format, false);
}

/** The stamps of a source file, at the places that their classes have in its compiled JavaScript, and its format. */
export function moveStamps(
  { source, stamps }: Extraction,
  compiled: string,
): Pick<Edits, 'stamps'> & { format: Format } {
  const emitted = ts.createSourceFile('emitted.jsx', compiled, ts.ScriptTarget.Latest);
  const format = ts.isExternalModule(emitted) ? 'module' : 'commonjs';
  const positions = new Map([...classIdentities(emitted)].map(([position, identity]) => [identity, position]));
  const identities = classIdentities(source);
  const moved = stamps.map(({ position: original, code }) => {
    const position = positions.get(identities.get(original)!);
    if (position !== undefined)
      return { position, code: code.replaceAll(EXPORTED, format === 'module' ? '' : 'exports.') };
    throw new ConfigError(`The JavaScript of ${source.fileName} lacks a class. Build it afresh, for ES2015 or later.`);
  });
  return { stamps: moved, format };
}

/**
 * A name for each class that is the same before and after compiling, such as `Shop#1`, by the position of its closing
 * brace. The names that compilers invent for anonymous classes are left out.
 */
function classIdentities(source: ts.SourceFile): Map<number, string> {
  const counts = new Map<string, number>();
  return new Map(
    classesIn(source).map((node) => {
      const name = node.name?.text.replace(/^(?:(?:default|class)_\d+|_class\d*|_default)$/, '') ?? '';
      counts.set(name, (counts.get(name) ?? 0) + 1);
      return [node.end - 1, `${name}#${counts.get(name)}`];
    }),
  );
}
