import { ts } from 'ts-morph';
import { isInstalled } from '../project/files';
import { targetOf } from '../syntax/checker';
import type { TypeScope } from './context';

/* Recognises the types that are inferred from a schema, such as `z.infer<typeof Refund>`. */

export interface Inference {
  /** The type as it was written. */
  readonly node: ts.TypeNode;
  /** The node that names the schema. Its value can be imported only if that comes from a `typeof`. */
  readonly source: ts.Node;
  readonly schema: ts.Type;
  readonly side?: 'input';
  /** The keys of an indexed type: `['lines', null]` for `Order['lines'][number]`. */
  readonly keys: readonly (string | null)[];
}

/** The names that libraries give to the type operator, or to the member, that infers a type. */
const INFERS = /^(?:_?(?:infer|typeof|output|input|static)(?:in|out|input|output|type|decode|encode)?|_type)$/i;
const OF_INPUT = /(?:in|input|encode|static)$/i;

export function isTypeBox(type: ts.Type): boolean {
  return !!(type.getProperty('~kind') ?? (type.getProperty('static') && type.getProperty('params')));
}

/** zod had no `~standard` before 3.24. */
function isSchema(given: ts.Type): boolean {
  const type = given.getConstraint() ?? given;
  return (
    !!(type.getProperty('~standard') ?? (type.getProperty('_def') && type.getProperty('_output'))) || isTypeBox(type)
  );
}

export function inferenceAt(checker: ts.TypeChecker, node: ts.Node, scope: TypeScope): Inference | undefined {
  const found = (name: string, source: ts.Node, typeOf: () => ts.Type): Inference | undefined => {
    if (!INFERS.test(name) || !isSchema(typeOf())) return undefined;
    const side = OF_INPUT.test(name) ? 'input' : undefined;
    return { node: node as ts.TypeNode, source, schema: typeOf(), side, keys: [] };
  };
  if (ts.isTypeQueryNode(node) && ts.isQualifiedName(node.exprName)) {
    const { left, right } = node.exprName;
    return found(right.text, left, () => checker.getTypeAtLocation(left));
  }
  const isIndexed = ts.isIndexedAccessTypeNode(node);
  const operand = isIndexed ? node.objectType : (node as ts.NodeWithTypeArguments).typeArguments?.[0];
  const name = operand && (isIndexed ? node.indexType.getText().slice(1, -1) : operatorAt(checker, node));
  const source = name && INFERS.test(name) && resolveAliases(checker, operand, scope);
  // If the schema is a type parameter, it is read in the subclass that fills it in.
  if (!source || (targetOf(checker, source)?.flags ?? 0) & ts.SymbolFlags.TypeParameter) return undefined;
  return found(name, ts.isTypeQueryNode(source) ? source.exprName : source, () => checker.getTypeFromTypeNode(source));
}

/** Finds any other use of a schema, such as `ReturnType<typeof Refund.parse>`. Its rules cannot be recovered from that. */
export function schemaUseAt(checker: ts.TypeChecker, node: ts.TypeNode): Inference | undefined {
  const found = (source: ts.Node): Inference => ({ node, source, schema: checker.getTypeAtLocation(source), keys: [] });
  if (ts.isTypeQueryNode(node))
    return prefixesOf(node.exprName)
      .map(found)
      .find(({ schema }) => isSchema(schema));
  // ArkType can infer from a bare definition.
  const isOfDefinition = operatorAt(checker, node) === 'infer' && node.getText().startsWith('type.');
  return isOfDefinition ? found(node) : undefined;
}

/** For `a.b.c`, gives `a`, `a.b` and `a.b.c`. */
export function prefixesOf(name: ts.EntityName): ts.EntityName[] {
  return ts.isIdentifier(name) ? [name] : [...prefixesOf(name.left), name];
}

function operatorAt(checker: ts.TypeChecker, node: ts.Node): string | undefined {
  if (ts.isImportTypeNode(node)) return node.qualifier?.getText().replace(/.*\./s, '');
  const target = targetOf(checker, node);
  const home = target?.declarations?.[0]?.getSourceFile().fileName;
  return home && isInstalled(home) ? target.name : undefined;
}

/** The type behind any parentheses, type parameters and non-generic aliases. */
function resolveAliases(checker: ts.TypeChecker, node: ts.TypeNode, scope: TypeScope, depth = 0): ts.TypeNode {
  if (ts.isParenthesizedTypeNode(node)) return resolveAliases(checker, node.type, scope, depth);
  const declarations = depth < 20 ? (targetOf(checker, node)?.declarations ?? []) : [];
  const argument = declarations[0] && scope.get(declarations[0]);
  if (argument) return resolveAliases(checker, argument.node, argument.scope, depth + 1);
  const alias = declarations.find(ts.isTypeAliasDeclaration);
  return alias && !alias.typeParameters ? resolveAliases(checker, alias.type, scope, depth + 1) : node;
}

/** Whether a property is declared by an entry of a schema, such as `email: z.email()` or ArkType's `email: 'string'`. */
export function isSchemaEntry(checker: ts.TypeChecker, property: ts.Symbol): boolean {
  const declaration = property.flags & ts.SymbolFlags.Transient ? property.declarations?.[0] : undefined;
  if (!declaration || ts.isParameter(declaration) || ts.isClassLike(declaration.parent)) return false;
  const call = ts.findAncestor(
    declaration.parent,
    (one) => !ts.isObjectLiteralExpression(one) && !ts.isPropertyAssignment(one),
  );
  return [declaration, ...(call && ts.isCallExpression(call) ? [call] : [])].some((one) =>
    isSchema(checker.getTypeAtLocation(one)),
  );
}
