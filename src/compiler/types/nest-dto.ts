import { ts } from 'ts-morph';
import type { Resolver } from '../project/resolver';
import { basesOf } from '../syntax/checker';
import { decoratorsOf } from '../syntax/decorators';

/* What the source of a NestJS DTO says beyond its types. */

/** The classes that a field's `@Type` names: the one that its function returns, then those of its discriminator. */
export function classesOfType(resolver: Resolver, declarations: readonly ts.Node[]): ts.Type[] {
  const call = declarations
    .flatMap(decoratorsOf)
    .map(({ expression }) => expression)
    .find((one) => ts.isCallExpression(one) && /(?:^|\.)Type$/.test(one.expression.getText()));
  const [given, options] = (call as ts.CallExpression | undefined)?.arguments ?? [];
  const names: ts.Node[] = [];
  const seen = new Set<ts.Node>();
  const visit = (node: ts.Node | undefined): void => {
    if (!node || seen.has(node)) return;
    seen.add(node);
    if (ts.isPropertyAssignment(node)) {
      if (node.name.getText() === 'value') names.push(node.initializer);
      else visit(node.initializer);
      return;
    }
    // The list of subtypes is often a constant.
    const name = ts.isShorthandPropertyAssignment(node)
      ? resolver.checker.getShorthandAssignmentValueSymbol(node)
      : ts.isIdentifier(node) && resolver.resolve(node);
    if (name) return visit((resolver.target(name).valueDeclaration as ts.VariableDeclaration | undefined)?.initializer);
    ts.forEachChild(node, visit);
  };
  visit(options);
  // With a discriminator, only its subtypes are accepted, so the class that the function returns is ignored.
  if (names.length === 0 && given && ts.isArrowFunction(given)) names.push(given.body);
  return names.flatMap((name) => {
    const symbol = ts.isIdentifier(name) || ts.isPropertyAccessExpression(name) ? resolver.resolve(name) : undefined;
    if (!symbol || !(symbol.flags & ts.SymbolFlags.Class)) return [];
    resolver.follow(name.parent);
    return [resolver.checker.getDeclaredTypeOfSymbol(symbol)];
  });
}

/** Whether a class inherits the property from a `PartialType(...)`, and does not declare it again. */
export function comesFromPartialType(
  resolver: Resolver,
  symbol: ts.Symbol | undefined,
  name: string,
  depth = 0,
): boolean {
  const declaration = symbol?.valueDeclaration;
  if (!declaration || depth > 20) return false;
  const through = (node: ts.Node): boolean => {
    const instance = resolver.checker.getTypeAtLocation(node).getConstructSignatures()[0]?.getReturnType();
    if (!instance?.getProperty(name)) return false;
    if (!ts.isCallExpression(node)) return comesFromPartialType(resolver, resolver.resolve(node), name, depth + 1);
    return resolver.resolve(node.expression)?.name === 'PartialType' || node.arguments.some(through);
  };
  if (ts.isVariableDeclaration(declaration)) {
    // A declaration file has only the type of the call.
    return declaration.initializer
      ? through(declaration.initializer)
      : /\bPartial</.test(declaration.type?.getText() ?? '');
  }
  return (
    !symbol.members?.has(ts.escapeLeadingUnderscores(name)) &&
    basesOf(declaration).some(({ expression }) => through(expression))
  );
}
