import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ts } from 'ts-morph';
import { ConfigError } from '../../core/errors';
import { formatOf } from '../project/files';
import { formatProblem, placeOf } from '../project/problem';

/**
 * Deals with what only ES modules have. `import.meta` becomes an object with the same properties, and top-level `await`
 * is refused. `import()` of a package is kept, where TypeScript would make it a `require` that some packages refuse.
 */
export function adaptToCommonJs(
  file: string,
  isPackage: (name: string) => boolean,
): ts.TransformerFactory<ts.SourceFile> {
  const meta = Object.entries({ url: pathToFileURL(file).href, filename: file, dirname: dirname(file) });
  return (context) => {
    const { factory } = context;
    const visit = (node: ts.Node): ts.Node => {
      const isAwait = ts.isAwaitExpression(node) || (ts.isForOfStatement(node) && node.awaitModifier);
      if (isAwait && !ts.findAncestor(node, ts.isFunctionLike)) refuseAwait(file, node);
      if (ts.isMetaProperty(node) && node.keywordToken === ts.SyntaxKind.ImportKeyword) {
        return factory.createObjectLiteralExpression(
          meta.map(([key, text]) => factory.createPropertyAssignment(key, factory.createStringLiteral(text))),
        );
      }
      if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword) {
        const [name] = node.arguments;
        if (name && ts.isStringLiteralLike(name) && isPackage(name.text))
          return factory.createCallExpression(factory.createIdentifier('import'), undefined, node.arguments);
      }
      return ts.visitEachChild(node, visit, context);
    };
    return (source) => visit(source) as ts.SourceFile;
  };
}

function refuseAwait(file: string, node: ts.Node): never {
  const esm =
    formatOf(file) === 'module' ? '' : ' An app that Node runs can instead set "type": "module" in package.json.';
  const message = `This file is loaded as CommonJS, so it cannot use top-level await. Move that into an async function.${esm}`;
  throw new ConfigError(formatProblem({ file, line: placeOf(node).line, message }));
}

/**
 * With `emitDecoratorMetadata`, a file that is compiled alone keeps the import of each type in a decorated signature,
 * since it might be a class. If it is an interface, an ES module fails to link. So a name that only metadata uses is
 * read from a namespace import instead, where a missing export is just `undefined`.
 */
export const loosenMetadataImports: ts.TransformerFactory<ts.SourceFile> = (context) => (source) => {
  const { factory } = context;
  const inCode = new Set<string>();
  const collect = (node: ts.Node): void => {
    if (ts.isIdentifier(node)) inCode.add(node.text);
    else if (ts.isPropertyAccessExpression(node)) collect(node.expression);
    else if (!ts.isImportDeclaration(node) && !isMetadata(node)) ts.forEachChild(node, collect);
  };
  collect(source);

  const replacements = new Map<string, ts.Expression>();
  const rewriteImport = (node: ts.ImportDeclaration): ts.Node[] => {
    const { importClause: clause, moduleSpecifier, attributes } = node;
    const named = clause?.namedBindings && ts.isNamedImports(clause.namedBindings) ? clause.namedBindings.elements : [];
    const loose = named.filter(({ name }) => !inCode.has(name.text));
    if (loose.length === 0) return [node];
    const namespace = factory.createUniqueName('types');
    for (const { name, propertyName = name } of loose) {
      replacements.set(name.text, factory.createPropertyAccessExpression(namespace, propertyName.text));
    }
    const importOf = (name: ts.Identifier | undefined, bindings: ts.NamedImportBindings): ts.Node =>
      factory.createImportDeclaration(
        [],
        factory.createImportClause(undefined, name, bindings),
        moduleSpecifier,
        attributes,
      );
    return [
      importOf(clause!.name, factory.createNamedImports(named.filter((one) => !loose.includes(one)))),
      importOf(undefined, factory.createNamespaceImport(namespace)),
    ];
  };
  const replace = (node: ts.Node): ts.Node => {
    if (ts.isIdentifier(node)) return replacements.get(node.text) ?? node;
    if (!ts.isPropertyAccessExpression(node)) return ts.visitEachChild(node, replace, context);
    return factory.updatePropertyAccessExpression(node, replace(node.expression) as ts.Expression, node.name);
  };
  const visit = (node: ts.Node): ts.Node =>
    isMetadata(node) ? replace(node) : ts.visitEachChild(node, visit, context);
  const imported = ts.visitEachChild(
    source,
    (node) => (ts.isImportDeclaration(node) ? rewriteImport(node) : node),
    context,
  );
  return visit(imported) as ts.SourceFile;
};

function isMetadata(node: ts.Node): boolean {
  return ts.isCallExpression(node) && ts.isIdentifier(node.expression) && node.expression.text === '__metadata';
}
