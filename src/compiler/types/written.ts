import { ts } from 'ts-morph';
import { isInstalled } from '../project/files';
import { basesOf, definedMembers, hasTypeParameter, isInteger, sortTypes, targetOf } from '../syntax/checker';
import { hasConstraints } from './constraints';
import type { TypeScope } from './context';
import { type Inference, inferenceAt, schemaUseAt } from './inferred';

/*
 * The checker forgets how a type was written: the order of a union, the aliases used, and so the JSDoc tags on them.
 * This module recovers that by walking the source text's nodes beside the checker's types.
 */

/** A type, with the node of the source text that it came from. */
export interface WrittenType {
  readonly type: ts.Type;
  readonly node?: ts.TypeNode;
  /** The scope for the types inside it, such as those of its fields. */
  readonly scope: TypeScope;
  /** The aliases and indexed fields that led here, innermost first. Their JSDoc may hold constraints. */
  readonly aliases: readonly ts.Node[];
  /** The scope in which `node` itself is written. */
  readonly outer: TypeScope;
  /** Set if it is inferred from a schema. Its type may then be a union. */
  readonly inference?: Inference;
}

export const NO_SCOPE: TypeScope = new Map();

/** The standard types that keep the fields or items of their first argument. */
const WRAPPER = /^(?:Partial|Required|Readonly|Pick|Omit|NonNullable)$/;

/**
 * The members of a union in the order of the source, each with its node where that can be found.
 * @param withSchemas Keeps each type that is inferred from a schema as one alternative.
 */
export function asWritten(
  checker: ts.TypeChecker,
  types: readonly ts.Type[],
  node: ts.TypeNode | undefined,
  scope: TypeScope,
  withSchemas = false,
): WrittenType[] {
  // The written `T[]` and the instantiated `string[]` are different types. If a union has only one array, they match.
  const kindOf = (type: ts.Type): unknown => {
    if (checker.isTupleType(type) || checker.isArrayType(type)) return checker.isArrayType(type) ? 'array' : 'tuple';
    return isInteger(type) ? 'integer' : type.isIntersection() || type.symbol;
  };
  const byKind = new Map<unknown, ts.Type | undefined>();
  for (const type of types) if (kindOf(type)) byKind.set(kindOf(type), byKind.has(kindOf(type)) ? undefined : type);
  const left = new Set(types);
  const all = node ? alternativesOf(checker, node, scope, [], withSchemas) : [];
  const covered = new Map(all.map((one) => [one, one.inference ? typesCoveredBy(one, all, types) : []]));
  const allCovered = new Set([...covered.values()].flat());
  const found = all.flatMap((one) => {
    if (one.inference) return covered.get(one)!.length > 0 ? [one] : [];
    const type = left.has(one.type) ? one.type : byKind.get(kindOf(one.type));
    // A `string` that is written beside a schema of strings is an alternative of its own.
    if (type && allCovered.has(type) && !(one.node && ts.isToken(one.node))) return [];
    return type && left.delete(type) ? [{ ...one, type }] : [];
  });
  const rest = sortTypes(
    checker,
    [...left].filter((type) => !allCovered.has(type)),
  );
  return [...found, ...rest.map((type) => ({ type, scope: NO_SCOPE, outer: NO_SCOPE, aliases: [] }))];
}

/** The types that an inferred type stands for. Empty if an enclosing type has changed it. */
function typesCoveredBy(
  { type, node, inference }: WrittenType,
  all: readonly WrittenType[],
  types: readonly ts.Type[],
): readonly ts.Type[] {
  // If it is generic, it covers every member that is not written out as a keyword or a literal.
  if (hasTypeParameter(type) && node === inference!.node) {
    const spelledOut = all.filter((one) => one.node && (ts.isToken(one.node) || ts.isLiteralTypeNode(one.node)));
    return types.filter((one) => !spelledOut.some((other) => other.type === one));
  }
  const options = definedMembers(type);
  return options.every((option) => types.includes(option)) ? options : [];
}

/** Expands aliases, enums and `(typeof list)[number]` into members. If one comes twice, the more detailed is first. */
function alternativesOf(
  checker: ts.TypeChecker,
  node: ts.TypeNode,
  scope: TypeScope,
  around: WrittenType['aliases'],
  withSchemas = false,
): WrittenType[] {
  const aliases = hasOwnTags(node) ? [node, ...around] : around;
  const open = (inner: ts.TypeNode, within = scope, outerAliases = aliases): WrittenType[] =>
    alternativesOf(checker, inner, within, outerAliases, withSchemas);
  if (ts.isUnionTypeNode(node)) return node.types.flatMap((option) => open(option));
  const isReadonly = ts.isTypeOperatorNode(node) && node.operator === ts.SyntaxKind.ReadonlyKeyword;
  if (isReadonly || ts.isParenthesizedTypeNode(node) || ts.isNamedTupleMember(node) || ts.isOptionalTypeNode(node)) {
    return open(node.type);
  }
  const declarations = targetOf(checker, node)?.declarations ?? [];
  const argument = declarations[0] && scope.get(declarations[0]);
  if (argument) return open(argument.node, argument.scope);
  const type = checker.getTypeFromTypeNode(node);
  const inference = withSchemas ? inferenceThrough(checker, node, scope) : undefined;
  if (inference) return [{ type, node, scope, outer: scope, aliases, inference }];
  if (ts.isIntersectionTypeNode(node) && !type.isUnion()) {
    const parts = node.types.flatMap((part) => open(part, scope, []));
    const list = parts.find((part) => checker.isArrayLikeType(part.type));
    const merged = new Map(parts.flatMap((part) => [...part.scope]));
    const listNode = list?.inference ? undefined : list?.node;
    const allAliases = [...parts.flatMap((part) => part.aliases), ...aliases];
    return [{ type, node: listNode ?? node, outer: list?.outer ?? scope, scope: merged, aliases: allAliases }];
  }
  const holders = ts.isIndexedAccessTypeNode(node) ? alternativesOf(checker, node.objectType, scope, []) : [];
  const inner = ts.isTypeReferenceNode(node)
    ? scopeInside(checker, node, scope)
    : new Map([scope, ...holders.map((one) => one.scope)].flatMap((one) => [...one]));
  const alias = declarations.find(ts.isTypeAliasDeclaration);
  const named = alias ?? fieldAt(checker, node);
  const expanded = named?.type && !aliases.includes(named) ? open(named.type, inner, [named, ...aliases]) : undefined;
  if (expanded && alias && !alias.typeParameters) return expanded;
  const wrapped = wrappedBy(node);
  const isTagged = (one: ts.Node): boolean =>
    !ts.isVariableDeclaration(one) && !ts.isTypeParameterDeclaration(one) && hasConstraints(one);
  const outerAliases = [...(alias ? [alias] : declarations.filter(isTagged)), ...aliases];
  const common = { node, scope: inner, outer: scope, aliases: outerAliases };
  const own = orderedMembers(checker, node, type).map((option) => ({ ...common, type: option }));
  const inside = wrapped ? open(wrapped) : (expanded ?? []);
  // A wrapper such as `Partial` changes the type, so a generic schema inside it no longer describes the result.
  return [...inside.filter((one) => !(wrapped && one.inference && hasTypeParameter(one.type))), ...own];
}

/** Whether a comment with constraints belongs to this node, and not to a union or list that starts with it. */
export function hasOwnTags(node: ts.TypeNode): boolean {
  const hasRoomForComment = node.getStart() - node.pos > 8;
  return hasRoomForComment && node.pos !== node.parent.pos && !ts.isMappedTypeNode(node) && hasConstraints(node);
}

/** The schema that a type is inferred from, also as `Readonly<Order>` or `Order['total']`. */
function inferenceThrough(checker: ts.TypeChecker, node: ts.TypeNode, scope: TypeScope): Inference | undefined {
  const direct = inferenceAt(checker, node, scope);
  const isIndexed = ts.isIndexedAccessTypeNode(node);
  const inner = isIndexed ? node.objectType : node.getText().startsWith('Readonly<') ? wrappedBy(node) : undefined;
  if (direct || !inner) return direct;
  const [first, ...others] = alternativesOf(checker, inner, scope, [], true);
  const inference = first?.inference;
  // A field's type comes twice: as it is declared, and as it is indexed.
  if (!inference || others.some((other) => other.node !== inner || other.type !== first.type)) return undefined;
  if (!isIndexed) return { ...inference, node };
  const index = checker.getTypeFromTypeNode(node.indexType);
  const key = index.isStringLiteral() ? index.value : index.flags & ts.TypeFlags.Number ? null : undefined;
  return key === undefined ? undefined : { ...inference, node, keys: [...inference.keys, key] };
}

/** The schema-inferred types that a type is derived from. Those inside an object literal are found when its fields are read. */
export function inferencesIn(
  checker: ts.TypeChecker,
  node: ts.Node,
  scope: TypeScope,
  seen = new Set<ts.Node>(),
): Inference[] {
  if (seen.has(node) || ts.isTypeLiteralNode(node) || ts.isToken(node)) return [];
  seen.add(node);
  const inference = ts.isTypeNode(node)
    ? (inferenceThrough(checker, node, scope) ?? schemaUseAt(checker, node))
    : undefined;
  if (inference) return [inference];
  const declarations = targetOf(checker, node)?.declarations ?? [];
  const argument = declarations[0] && scope.get(declarations[0]);
  if (argument) return inferencesIn(checker, argument.node, argument.scope, seen);
  const field = fieldAt(checker, node as ts.TypeNode)?.type;
  const parts: ts.Node[] = field ? [field] : [];
  if (!field) ts.forEachChild(node, (child) => void parts.push(child));
  // A package's generic type is not opened. Its effect shows in the resulting properties.
  const bodies = declarations
    .filter((one) => !((one as ts.InterfaceDeclaration).typeParameters && isInstalled(one.getSourceFile().fileName)))
    .flatMap((one): readonly ts.Node[] =>
      ts.isTypeAliasDeclaration(one) ? [one.type] : ts.isInterfaceDeclaration(one) ? basesOf(one) : [],
    );
  const inner = bodies.length > 0 ? scopeInside(checker, node as ts.TypeReferenceNode, scope) : scope;
  return [
    ...parts.flatMap((part) => inferencesIn(checker, part, scope, seen)),
    ...bodies.flatMap((body) => inferencesIn(checker, body, inner, seen)),
  ];
}

function orderedMembers(checker: ts.TypeChecker, node: ts.TypeNode, type: ts.Type): ts.Type[] {
  const list = ts.isIndexedAccessTypeNode(node) ? checker.getTypeFromTypeNode(node.objectType) : undefined;
  const listed = list && checker.isTupleType(list) ? checker.getTypeArguments(list as ts.TypeReference) : undefined;
  const enums = targetOf(checker, node)?.declarations?.filter(ts.isEnumDeclaration) ?? [];
  const members = enums.flatMap((one) => one.members.map((member) => checker.getTypeAtLocation(member)));
  const options = listed ?? (members.length > 0 ? members : type.isUnion() ? sortTypes(checker, type.types) : [type]);
  // A literal from an expression is "fresh", which makes it another object than the same literal in a type.
  return options.map((option) => (option.isLiteral() ? option.regularType : option));
}

/** The field that `Order['total']` names, or the parameter that `Parameters<typeof refund>[0]` does. */
export function fieldAt(checker: ts.TypeChecker, node: ts.TypeNode): ts.PropertySignature | undefined {
  const key = ts.isIndexedAccessTypeNode(node) && checker.getTypeFromTypeNode(node.indexType);
  if (key && key.isNumberLiteral() && node.objectType.getText().startsWith('Parameters<')) {
    const callee = checker.getTypeFromTypeNode((node.objectType as ts.TypeReferenceNode).typeArguments![0]!);
    return callee.getCallSignatures().at(-1)?.parameters[key.value]?.valueDeclaration as
      ts.PropertySignature | undefined;
  }
  if (!key || !key.isStringLiteral()) return undefined;
  const declarations = checker.getTypeFromTypeNode(node.objectType).getProperty(key.value)?.declarations;
  return declarations?.length === 1 ? (declarations[0] as ts.PropertySignature) : undefined;
}

function wrappedBy(node: ts.Node): ts.TypeNode | undefined {
  return ts.isTypeReferenceNode(node) && WRAPPER.test(node.typeName.getText()) ? node.typeArguments?.[0] : undefined;
}

/** The scope of the type that a reference names. The reference's own arguments stay readable in it. */
function scopeInside(checker: ts.TypeChecker, node: ts.NodeWithTypeArguments, scope: TypeScope, depth = 0): TypeScope {
  const inner = new Map(node.typeArguments ? scope : []);
  const wrapped = wrappedBy(node);
  if (wrapped) for (const part of alternativesOf(checker, wrapped, scope, [])) copy(part.scope, inner);
  for (const declaration of (targetOf(checker, node)?.declarations ?? []) as ts.InterfaceDeclaration[]) {
    declaration.typeParameters?.forEach((parameter, index) => {
      const argument = node.typeArguments?.[index] ?? parameter.default;
      if (argument) inner.set(parameter, { node: argument, scope });
    });
    copy(scopeOfBases(checker, declaration, new Map(inner), depth), inner);
  }
  return inner;
}

/** The type arguments that a class or interface passes to its bases. The depth limit guards against a circular `extends`. */
export function scopeOfBases(checker: ts.TypeChecker, declaration: ts.Node, scope = NO_SCOPE, depth = 0): TypeScope {
  const bases = depth < 20 ? basesOf(declaration) : [];
  return new Map(bases.flatMap((base) => [...scopeInside(checker, base, scope, depth + 1)]));
}

function copy(from: TypeScope, to: Map<ts.Node, unknown>): void {
  for (const [parameter, argument] of from) to.set(parameter, argument);
}
