import { ts } from 'ts-morph';
import { decoratorsOf } from '../syntax/decorators';
import type { Reach } from '../project/resolver';
import { basesOf } from '../syntax/checker';

/* What the source of a NestJS DTO says beyond its types. */

/** The classes that a field's `@Type` names: the one that its function returns, then those of its discriminator. */
export function classesOfType(reach: Reach, declarations: readonly ts.Node[]): ts.Type[] {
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
    if (ts.isPropertyAssignment(node))
      return node.name.getText() === 'value' ? void names.push(node.initializer) : visit(node.initializer);
    // The list of subtypes is often a constant.
    const name = ts.isShorthandPropertyAssignment(node)
      ? reach.checker.getShorthandAssignmentValueSymbol(node)
      : ts.isIdentifier(node) && reach.resolve(node);
    if (name) return visit((reach.target(name).valueDeclaration as ts.VariableDeclaration | undefined)?.initializer);
    ts.forEachChild(node, visit);
  };
  visit(options);
  // Beside a discriminator, the function's class is only a fallback, and a value that would need it is refused.
  if (names.length === 0 && given && ts.isArrowFunction(given)) names.push(given.body);
  return names.flatMap((name) => {
    const symbol = ts.isIdentifier(name) || ts.isPropertyAccessExpression(name) ? reach.resolve(name) : undefined;
    if (!symbol || !(symbol.flags & ts.SymbolFlags.Class)) return [];
    reach.follow(name.parent);
    return [reach.checker.getDeclaredTypeOfSymbol(symbol)];
  });
}

/** Whether a class has the property by way of `PartialType`, and has not declared it again since. */
export function isPatched(reach: Reach, symbol: ts.Symbol | undefined, name: string, depth = 0): boolean {
  const declaration = symbol?.valueDeclaration;
  if (!declaration || depth > 20) return false;
  const through = (node: ts.Node): boolean => {
    const instance = reach.checker.getTypeAtLocation(node).getConstructSignatures()[0]?.getReturnType();
    if (!instance?.getProperty(name)) return false;
    if (!ts.isCallExpression(node)) return isPatched(reach, reach.resolve(node), name, depth + 1);
    return reach.resolve(node.expression)?.name === 'PartialType' || node.arguments.some(through);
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
