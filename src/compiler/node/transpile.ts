import { isBuiltin } from 'node:module';
import { ts } from 'ts-morph';
import { ConfigError } from '../../core/errors';
import type { Computed } from '../project/cache';
import { configFor } from '../project/config';
import { fileSystem } from '../project/file-system';
import { type Format, isInstalled, isTypeScript, readText } from '../project/files';
import { formatProblem } from '../project/problem';
import { adaptToCommonJs, loosenMetadataImports } from './transformers';

export interface Transpiled {
  readonly code: string;
  /** The TypeScript file behind each import, since Node knows neither path aliases nor `.js` for `.ts`. */
  readonly targets: readonly (readonly [specifier: string, file: string])[];
}

/** Compiles one file without checking its types. */
export function transpile(source: string, file: string, format: Format): Computed<Transpiled> {
  const config = configFor(file);
  const lookUp = {
    ...config.options,
    module: ts.ModuleKind.Preserve,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
  };
  const resolve = (name: string): string =>
    ts.resolveModuleName(name, file, lookUp, fileSystem).resolvedModule?.resolvedFileName ?? '';
  const transformers =
    format === 'module'
      ? { after: [loosenMetadataImports] }
      : { before: [adaptToCommonJs(file, (name) => isInstalled(resolve(name)))] };
  const code = emit(source, file, format, config.options, transformers);
  const found = ts
    .preProcessFile(code, true, true)
    .importedFiles.map(({ fileName: name }) => [name, resolve(name)] as const);
  const targets = found.filter(([, path]) => isTypeScript(path) && !isInstalled(path));
  const inputs = new Map([...config.inputs, ...targets.map(([, path]) => [path, readText(path)] as const)]);
  const isComplete = found.every(([name, path]) => path || isBuiltin(name));
  return { value: { code, targets }, inputs: isComplete ? inputs : undefined };
}

function emit(
  source: string,
  file: string,
  format: Format,
  options: ts.CompilerOptions,
  transformers: ts.CustomTransformers,
): string {
  const isModule = format === 'module';
  const { outputText, diagnostics = [] } = ts.transpileModule(source, {
    fileName: isModule ? file : file.replace(/\.mts$/, '.ts'),
    reportDiagnostics: true,
    transformers,
    compilerOptions: {
      ...options,
      target: Math.min(options.target ?? ts.ScriptTarget.ES2022, ts.ScriptTarget.ES2022),
      module: isModule ? ts.ModuleKind.ESNext : ts.ModuleKind.CommonJS,
      experimentalDecorators: true,
      verbatimModuleSyntax: false,
      rewriteRelativeImportExtensions: false,
      sourceMap: false,
      inlineSourceMap: true,
      outDir: undefined,
    },
  });
  const broken = diagnostics.find((diagnostic) => diagnostic.file?.text === source);
  if (!broken) return outputText;
  const line = broken.file!.getLineAndCharacterOfPosition(broken.start!).line + 1;
  const message = ts.flattenDiagnosticMessageText(broken.messageText, ' ');
  throw new ConfigError(formatProblem({ file, line, message }));
}

/** A package's JavaScript with each `import` and `export`, and each `import()`, turned into CommonJS. */
export function toCommonJs(code: string): string {
  if (!/^(?:import|export)\b|\bawait import\(/m.test(code)) return code;
  const compilerOptions = { module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 };
  return ts.transpileModule(code, { fileName: 'package.js', compilerOptions }).outputText;
}
