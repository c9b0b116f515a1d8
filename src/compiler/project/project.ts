import { Project as MorphProject, ts } from 'ts-morph';
import { type Config, isCurrent } from './config';
import { findStrippedSource, parse, restoreComments } from './declarations';
import { fileSystem } from './file-system';
import { isInstalled, isTypeScript, mayHaveDecorators, normalize, readText } from './files';

/** Where ts-morph keeps its copy of the standard library, in memory. */
const LIB_FOLDER = '/node_modules/typescript/lib';
const libraries = new MorphProject().getModuleResolutionHost();
const parsedLibraries = new Map<string, ts.SourceFile>();
/** After this many files have been opened one by one, all the project's decorated files are added in one go. */
const MAX_FILES_ADDED_SINGLY = 2;

/**
 * A TypeScript program that holds only what the signatures need. It starts without installed packages, global
 * types and the DOM, which take seconds to load, and `loadMissing` adds whatever turns out to be needed.
 */
export class Project {
  /** The package.json files that module resolution read, with their text. */
  private readonly manifests = new Map<string, string | undefined>();
  /** The file behind each package name that is in the program. */
  readonly packages = new Map<string, string>();
  private readonly options: ts.CompilerOptions;
  private readonly sources = new Map<string, ts.SourceFile>();
  /** For each declaration file whose comments were restored, the files that were read to do so, with their text. */
  private readonly restored = new Map<string, Config['inputs']>();
  private readonly roots: Set<string>;
  /** The installed packages to load, and those whose imports have been left unresolved. */
  private readonly wanted = new Set(['toolhand']);
  private readonly skipped = new Set<string>();
  private readonly resolutions: ts.ModuleResolutionCache;
  private readonly host = this.createHost();
  private hasGlobals = false;
  private hasDefaultLibraries = false;
  private filesOpened = 0;
  private current?: ts.Program;

  constructor(readonly config: Config) {
    // Without strictNullChecks the checker would drop `null` from unions.
    this.options = { ...config.options, strictNullChecks: true, noLib: false, libReplacement: false, noEmit: true };
    this.roots = new Set(config.fileNames.filter((file) => /\.d\.[cm]?ts$/.test(file)));
    this.resolutions = ts.createModuleResolutionCache(normalize('.'), (name) => name, this.options);
  }

  get program(): ts.Program {
    const options = {
      ...this.options,
      ...(!this.hasDefaultLibraries && { lib: ['lib.es2024.d.ts'] }),
      ...(!this.hasGlobals && { types: [] }),
    };
    return (this.current ??= ts.createProgram([...this.roots], options, this.host));
  }

  /** Adds a file to the program, with the given text. */
  open(file: string, text: string): void {
    if (this.sources.get(file)?.text !== text) {
      const impliedNodeFormat = ts.getImpliedNodeFormatForFile(file, undefined, this.host, this.options);
      const { jsDocParsingMode } = this.host;
      const options = { languageVersion: ts.ScriptTarget.Latest, impliedNodeFormat, jsDocParsingMode };
      this.sources.set(file, ts.createSourceFile(file, text, options));
      this.current = undefined;
    }
    if (this.current?.getSourceFile(file)) return;
    if (++this.filesOpened === MAX_FILES_ADDED_SINGLY + 1)
      this.include(this.config.fileNames.filter((one) => mayHaveDecorators(readText(one) ?? '')));
    this.roots.add(file);
    this.current = undefined;
  }

  /** Adds many files at once, since each change to the program costs a new checker. */
  private include(files: readonly string[]): void {
    for (const file of files) this.roots.add(file);
    this.current = undefined;
  }

  /** These files and the sources that they import, without packages and declaration files. */
  sourcesFrom(files: readonly string[]): string[] {
    this.include(files);
    const isOwn = (source: ts.SourceFile): boolean =>
      !source.isDeclarationFile && !this.program.isSourceFileFromExternalLibrary(source);
    return this.program
      .getSourceFiles()
      .filter(isOwn)
      .map(({ fileName }) => fileName);
  }

  /**
   * Loads more of the project, to resolve these missing modules. Each call takes the first step that is left: the skipped
   * packages among them, then the global types, then the default libraries such as the DOM. Returns false if none is left.
   */
  loadMissing(missing: readonly string[]): boolean {
    const packages = missing.filter((name) => this.skipped.has(name) && !this.wanted.has(name));
    if (packages.length > 0) for (const name of packages) this.wanted.add(name);
    else if (missing.length === 0 || this.hasDefaultLibraries) return false;
    else if (this.hasGlobals) this.hasDefaultLibraries = true;
    else {
      this.hasGlobals = true;
      for (const file of this.config.fileNames) if (declaresGlobals(readText(file) ?? '')) this.roots.add(file);
    }
    this.current = undefined;
    return true;
  }

  /** The text that these files had when they were read, and that of the tsconfig and package.json files. */
  inputs(files: Iterable<string>): Map<string, string | undefined> {
    const sources = [...files].flatMap((file) => [...this.inputsOf(file)]);
    return new Map([...this.config.inputs, ...this.manifests, ...sources]);
  }

  private inputsOf(file: string): Config['inputs'] {
    return this.restored.get(file) ?? new Map([[file, this.sources.get(file)?.text]]);
  }

  /** A file's text. A workspace package's declarations get back the comments that `removeComments` took from them. */
  private read(file: string): string | undefined {
    const text = readText(file);
    this.restored.delete(file);
    const mayBeStripped = text && !isTypeScript(file) && !isInstalled(file) && !/^\s*\/\*\*/m.test(text);
    const origin = mayBeStripped ? findStrippedSource(file) : undefined;
    const source = origin && readText(origin.source);
    if (!text || !source) return text;
    this.restored.set(file, new Map([...origin.config.inputs, [file, text], [origin.source, source]]));
    return restoreComments(text, parse(origin.source, source));
  }

  /** Forgets what has changed on disk, for processes that outlive an edit. */
  refresh(): void {
    for (const file of this.sources.keys()) if (!isCurrent(this.inputsOf(file))) this.sources.delete(file);
    this.manifests.clear();
    this.resolutions.clear();
    this.current = undefined;
  }

  resolve(name: string, from: ts.SourceFile, mode = from.impliedNodeFormat): string | undefined {
    return this.lookUp(name, from, mode).resolvedModule?.resolvedFileName;
  }

  private lookUp(
    name: string,
    from: ts.SourceFile,
    mode: ts.ResolutionMode,
  ): ts.ResolvedModuleWithFailedLookupLocations {
    const found = ts.resolveModuleName(name, from.fileName, this.options, this.host, this.resolutions, undefined, mode);
    // Loaders let an ES module import a file without its extension, although tsc does not.
    return !found.resolvedModule && mode === ts.ModuleKind.ESNext
      ? this.lookUp(name, from, ts.ModuleKind.CommonJS)
      : found;
  }

  private resolveImport(
    literal: ts.StringLiteralLike,
    from: ts.SourceFile,
  ): ts.ResolvedModuleWithFailedLookupLocations {
    const name = literal.text;
    const resolution = this.lookUp(name, from, ts.getModeForUsageLocation(from, literal, this.options));
    const file = resolution.resolvedModule?.resolvedFileName;
    if (!file || ts.isExternalModuleNameRelative(name)) return resolution;
    if (isInstalled(file) && !this.wanted.has(name)) {
      this.skipped.add(name);
      return { resolvedModule: undefined };
    }
    this.packages.set(name, file);
    return resolution;
  }

  private createHost(): ts.CompilerHost {
    return {
      ...ts.createCompilerHost({}),
      directoryExists: fileSystem.directoryExists,
      fileExists: fileSystem.fileExists,
      realpath: fileSystem.realpath,
      jsDocParsingMode: ts.JSDocParsingMode.ParseNone,
      getDefaultLibLocation: () => LIB_FOLDER,
      getDefaultLibFileName: (options) => `${LIB_FOLDER}/${ts.getDefaultLibFileName(options)}`,
      readFile: (file) => {
        this.manifests.set(file, readText(file));
        return fileSystem.readFile(file);
      },
      getSourceFile: (file, options) => {
        const isLibrary = file.startsWith(LIB_FOLDER);
        const parsed = isLibrary ? parsedLibraries : this.sources;
        const text = parsed.has(file) ? undefined : isLibrary ? libraries.readFile(file) : this.read(file);
        if (text !== undefined) parsed.set(file, ts.createSourceFile(file, text, options));
        return parsed.get(file);
      },
      resolveModuleNameLiterals: (literals, _file, _reference, _options, from) =>
        literals.map((literal) => this.resolveImport(literal, from)),
      resolveTypeReferenceDirectiveReferences: (references, file, _reference, options) =>
        references.map((reference) => {
          if (!this.hasGlobals) return { resolvedTypeReferenceDirective: undefined };
          const name = typeof reference === 'string' ? reference : reference.fileName;
          return ts.resolveTypeReferenceDirective(name, file, options, this.host);
        }),
    };
  }
}

/** True of scripts, whose declarations are global, and of modules that add to the globals. */
function declaresGlobals(text: string): boolean {
  return /\bdeclare (?:global|module)\b/.test(text) || !/\b(?:import|export)\b/.test(text);
}
