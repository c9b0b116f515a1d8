import { isBuiltin } from 'node:module';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ts } from 'ts-morph';
import { ConfigError } from '../../core/errors';
import type { Computed } from '../project/cache';
import { configFor } from '../project/config';
import { isInstalled, isTypeScript, readText } from '../project/files';
import { formatProblem } from '../project/problem';

export interface Transpiled {
  readonly code: string;
  /** The TypeScript file behind each import, since Node knows neither path aliases nor `.js` for `.ts`. */
  readonly targets: readonly (readonly [specifier: string, file: string])[];
}

/** Compiles one file to CommonJS without checking its types. */
export function transpile(source: string, file: string): Computed<Transpiled> {
  const config = configFor(file);
  const { target = ts.ScriptTarget.ES2022, paths, baseUrl, ...options } = config.options;
  const { outputText, diagnostics = [] } = ts.transpileModule(source, {
    fileName: file.replace(/\.mts$/, '.ts'),
    reportDiagnostics: true,
    transformers: { before: [inlineImportMeta(file)] },
    compilerOptions: {
      ...options,
      target: Math.min(target, ts.ScriptTarget.ES2022),
      module: ts.ModuleKind.CommonJS,
      experimentalDecorators: true,
      verbatimModuleSyntax: false,
      rewriteRelativeImportExtensions: false,
      inlineSourceMap: true,
      outDir: undefined,
    },
  });
  const broken = diagnostics.find((diagnostic) => diagnostic.file?.text === source);
  if (broken) {
    const line = broken.file!.getLineAndCharacterOfPosition(broken.start!).line + 1;
    throw new ConfigError(
      formatProblem({ file, line, message: ts.flattenDiagnosticMessageText(broken.messageText, ' ') }),
    );
  }
  const lookUp = {
    ...options,
    paths,
    baseUrl,
    module: ts.ModuleKind.Preserve,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
  };
  const found = ts.preProcessFile(outputText, true, true).importedFiles.map(({ fileName: name }) => {
    return [name, ts.resolveModuleName(name, file, lookUp, ts.sys).resolvedModule?.resolvedFileName ?? ''] as const;
  });
  const targets = found.filter(([, path]) => isTypeScript(path) && !isInstalled(path));
  const inputs = new Map([...config.inputs, ...targets.map(([, path]) => [path, readText(path)] as const)]);
  const isComplete = found.every(([name, path]) => path || isBuiltin(name));
  return { value: { code: outputText, targets }, inputs: isComplete ? inputs : undefined };
}

/** CommonJS has no `import.meta`, so each use becomes an object with the same facts. */
function inlineImportMeta(file: string): ts.TransformerFactory<ts.SourceFile> {
  const facts = Object.entries({ url: pathToFileURL(file).href, filename: file, dirname: dirname(file) });
  return (context) => {
    const { factory } = context;
    const visit = (node: ts.Node): ts.Node =>
      ts.isMetaProperty(node) && node.keywordToken === ts.SyntaxKind.ImportKeyword
        ? factory.createObjectLiteralExpression(
            facts.map(([key, text]) => factory.createPropertyAssignment(key, factory.createStringLiteral(text))),
          )
        : ts.visitEachChild(node, visit, context);
    return (source) => visit(source) as ts.SourceFile;
  };
}
