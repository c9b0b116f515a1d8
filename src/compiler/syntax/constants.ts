import { ts } from 'ts-morph';
import type { Resolver } from '../project/resolver';

const ARITHMETIC: Partial<Record<ts.SyntaxKind, (left: number, right: number) => number>> = {
  [ts.SyntaxKind.PlusToken]: (left, right) => left + right,
  [ts.SyntaxKind.MinusToken]: (left, right) => left - right,
  [ts.SyntaxKind.AsteriskToken]: (left, right) => left * right,
  [ts.SyntaxKind.SlashToken]: (left, right) => left / right,
};

/** The value of an initialiser as JSON, or `undefined` unless it is the same on every call. */
export function constantOf(
  resolver: Resolver,
  node: ts.Expression | undefined,
  outer: readonly ts.Node[] = [],
): unknown {
  if (!node || outer.includes(node)) return undefined;
  const value = evaluate(resolver, node, (inner) => constantOf(resolver, inner, [...outer, node]));
  return typeof value === 'number' && !Number.isFinite(value) ? undefined : value;
}

function evaluate(resolver: Resolver, node: ts.Expression, inner: (node?: ts.Expression) => unknown): unknown {
  if (ts.isStringLiteralLike(node)) return node.text;
  if (ts.isNumericLiteral(node)) return Number(node.text);
  if (ts.isBigIntLiteral(node)) {
    const value = Number(node.text.slice(0, -1));
    return Number.isSafeInteger(value) ? value : undefined;
  }
  if (node.kind === ts.SyntaxKind.NullKeyword) return null;
  if (node.kind === ts.SyntaxKind.TrueKeyword) return true;
  if (node.kind === ts.SyntaxKind.FalseKeyword) return false;
  if (ts.isParenthesizedExpression(node) || ts.isAssertionExpression(node) || ts.isSatisfiesExpression(node)) {
    return inner(node.expression);
  }
  if (ts.isPrefixUnaryExpression(node) && node.operator === ts.SyntaxKind.MinusToken)
    return -Number(inner(node.operand));
  if (ts.isBinaryExpression(node)) {
    const operands = [inner(node.left), inner(node.right)] as [number, number];
    return operands.includes(undefined!) ? undefined : ARITHMETIC[node.operatorToken.kind]?.(...operands);
  }
  if (ts.isArrayLiteralExpression(node)) {
    const items = node.elements.map((element) => inner(element));
    return items.includes(undefined) ? undefined : items;
  }
  if (ts.isObjectLiteralExpression(node)) {
    const entries = node.properties.map((property) =>
      ts.isPropertyAssignment(property) && 'text' in property.name
        ? [property.name.text, inner(property.initializer)]
        : [],
    );
    return entries.some(([, value]) => value === undefined) ? undefined : Object.fromEntries(entries);
  }
  return ts.isIdentifier(node) || ts.isPropertyAccessExpression(node)
    ? constantNamed(resolver, node, inner)
    : undefined;
}

/** A `const`, an enum member or a readonly property. */
function constantNamed(resolver: Resolver, name: ts.Expression, inner: (node?: ts.Expression) => unknown): unknown {
  const declaration = resolver.resolve(name)?.valueDeclaration;
  if (!declaration || ts.isParameter(declaration)) return undefined;
  resolver.follow(declaration);
  const type = resolver.checker.getTypeAtLocation(name);
  if (type.isStringLiteral() || type.isNumberLiteral()) return type.value;
  const isConstant = ts.isVariableDeclaration(declaration) && ts.getCombinedNodeFlags(declaration) & ts.NodeFlags.Const;
  return isConstant ? inner(declaration.initializer) : undefined;
}
