import { existsSync, statSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { ts } from 'ts-morph';
import { ConfigError } from '../core/errors';
import { type Config, withReferences } from './project/config';
import { classesIn, type Extraction, extractAll } from './classes/extract';
import { readText } from './project/files';
import { applyEdits, type Edits, EXPORTED, removeEdits } from './codegen/print';
import type { Problem } from './project/problem';
import { Project } from './project/project';

/** What the project's own tsc did. */
export interface Compilation {
  readonly majorVersion: number;
  /** If so, it may have left some files as an earlier build made them. */
  readonly hasFailed: boolean;
}

/** Stamps all the JavaScript of a project, even what tsc skipped this time: a type that it uses may have changed. */
export function stampEmitted(config: Config, { majorVersion, hasFailed }: Compilation): Problem[] {
  const { options } = config;
  if (options.noEmit || options.emitDeclarationOnly) return [];
  if (options.outFile) throw new ConfigError(`${config.path} sets outFile, which cannot be stamped. Use outDir.`);
  const project = new Project(config);
  const foreign = new Set(withReferences(config).flatMap((other) => (other === config ? [] : other.fileNames)));
  const files = project
    .sourcesFrom(config.fileNames)
    .filter((file) => config.fileNames.includes(file) || !foreign.has(file));
  // Without rootDir, the output mirrors the tsconfig's folder since version 6, and that of the sources before.
  const isFixed = config.path && (options.composite || majorVersion >= 6);
  const rootDir = options.rootDir ?? commonFolder(isFixed ? [config.path] : files);
  return extractAll(project, files).flatMap((extraction) => {
    const { fileName } = extraction.source;
    const layout = { options: { ...options, rootDir }, fileNames: [fileName], errors: [] };
    const output = ts.getOutputFileNames(layout, fileName, false).find((name) => /\.[cm]?jsx?$/.test(name))!;
    if (hasFailed && !(existsSync(output) && statSync(output).mtimeMs >= statSync(fileName).mtimeMs)) return [];
    if (extraction.problems.every(({ severity }) => severity !== 'error')) stampFile(output, extraction);
    return extraction.problems;
  });
}

function commonFolder(files: readonly string[]): string {
  let folder = posix.dirname(files[0] ?? '/');
  while (folder !== posix.dirname(folder) && !files.every((file) => file.startsWith(`${folder}/`))) {
    folder = posix.dirname(folder);
  }
  return folder;
}

function stampFile(output: string, extraction: Extraction): void {
  const before = readText(output) ?? '';
  const text = removeEdits(before);
  const emitted = ts.createSourceFile(output, text, ts.ScriptTarget.Latest);
  const stamps = moveStamps(extraction, emitted);
  const imports = extraction.imports.map(({ from, path }) => ({
    from: from.replace(/^(\..*\.[cm]?)tsx?$/, '$1js'),
    path,
  }));
  const after = applyEdits(text, { stamps, imports }, ts.isExternalModule(emitted) ? 'module' : 'commonjs', false);
  if (after !== before) writeFileSync(output, after);
}

/** The stamps of a source file, at the places that their classes have in its compiled JavaScript. */
export function moveStamps({ source, stamps }: Extraction, compiled: ts.SourceFile | string): Edits['stamps'] {
  const emitted =
    typeof compiled === 'string' ? ts.createSourceFile('compiled.js', compiled, ts.ScriptTarget.Latest) : compiled;
  const positions = new Map([...identify(emitted)].map(([position, identity]) => [identity, position]));
  const identities = identify(source);
  return stamps.map(({ position, code }) => {
    const moved = positions.get(identities.get(position)!);
    if (moved !== undefined)
      return { position: moved, code: code.replaceAll(EXPORTED, ts.isExternalModule(emitted) ? '' : 'exports.') };
    throw new ConfigError(`The JavaScript of ${source.fileName} lacks a class. Build it afresh, for ES2015 or later.`);
  });
}

/** Each class's name and its number among those of that name, which compiling keeps, by its closing brace. */
function identify(source: ts.SourceFile): Map<number, string> {
  const counts = new Map<string, number>();
  return new Map(
    classesIn(source).map((node) => {
      const name = node.name?.text.replace(/^(?:default|class)_\d+$/, '') ?? '';
      counts.set(name, (counts.get(name) ?? 0) + 1);
      return [node.end - 1, `${name}#${counts.get(name)}`];
    }),
  );
}
