import { ts } from 'ts-morph';

/** A type as it was written, which keeps what the checker forgets: the order of a union and the aliases on the way. */
export interface Written {
  readonly type: ts.Type;
  readonly node?: ts.TypeNode;
  /** The aliases that led here, innermost first. Their JSDoc may hold constraints. */
  readonly aliases: readonly ts.TypeAliasDeclaration[];
}

/** The alternatives of a written type in their order, with aliases, enums and `(typeof list)[number]` opened. */
export function alternativesOf(
  checker: ts.TypeChecker,
  node: ts.TypeNode | undefined,
  aliases: Written['aliases'] = [],
): Written[] {
  if (!node) return [];
  if (ts.isUnionTypeNode(node)) return node.types.flatMap((option) => alternativesOf(checker, option, aliases));
  const isWrapper = ts.isTypeOperatorNode(node) && node.operator === ts.SyntaxKind.ReadonlyKeyword;
  if (isWrapper || ts.isParenthesizedTypeNode(node) || ts.isNamedTupleMember(node) || ts.isOptionalTypeNode(node)) {
    return alternativesOf(checker, node.type, aliases);
  }
  const symbol = ts.isTypeReferenceNode(node) ? checker.getSymbolAtLocation(node.typeName) : undefined;
  const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const alias = target?.declarations?.find(ts.isTypeAliasDeclaration);
  const type = checker.getTypeFromTypeNode(node);
  if (alias && !aliases.includes(alias)) {
    if (!alias.typeParameters) return alternativesOf(checker, alias.type, [alias, ...aliases]);
    aliases = [alias, ...aliases];
  }
  const list = ts.isIndexedAccessTypeNode(node) ? checker.getTypeFromTypeNode(node.objectType) : undefined;
  const listed = list && checker.isTupleType(list) ? checker.getTypeArguments(list as ts.TypeReference) : undefined;
  const members = target?.declarations?.filter(ts.isEnumDeclaration).flatMap((one) => [...one.members]) ?? [];
  const declared = members.length > 0 ? members.map((member) => checker.getTypeAtLocation(member)) : undefined;
  const options = listed ?? declared ?? (type.isUnion() ? sorted(checker, type.types) : [type]);
  // A literal from an expression is "fresh", which makes it another object than the same literal in a type.
  return options.map((option) => ({ type: option.isLiteral() ? option.regularType : option, node, aliases }));
}

/** An order that does not depend on which types the checker happened to meet first. */
export function sorted(checker: ts.TypeChecker, types: readonly ts.Type[]): ts.Type[] {
  const key = (type: ts.Type): string | number =>
    type.isNumberLiteral() ? type.value : checker.typeToString(type, undefined, ts.TypeFormatFlags.NoTruncation);
  const keyed = types.map((type) => ({ type, key: key(type) }));
  return keyed.sort((one, other) => compare(one.key, other.key)).map(({ type }) => type);
}

/** The properties of a type. Those of a mapped type are put back in the order of their declarations. */
export function propertiesOf(checker: ts.TypeChecker, type: ts.Type): ts.Symbol[] {
  if (type.isIntersection()) {
    const names = new Set(type.types.flatMap((part) => propertiesOf(checker, part)).map(({ name }) => name));
    return [...names].flatMap((name) => type.getProperty(name) ?? []);
  }
  const properties = checker.getPropertiesOfType(type);
  if (!((type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped)) return properties;
  const file = (symbol: ts.Symbol): string => symbol.declarations?.[0]?.getSourceFile().fileName ?? '';
  const position = (symbol: ts.Symbol): string | number => symbol.declarations?.[0]?.pos ?? symbol.name;
  return properties.toSorted(
    (one, other) => compare(file(one), file(other)) || compare(position(one), position(other)),
  );
}

function compare(one: string | number, other: string | number): number {
  if (typeof one !== typeof other) return typeof one === 'number' ? -1 : 1;
  return one < other ? -1 : Number(one > other);
}

/** The name that a class or other type has in the source, even as a default export. */
export function sourceName(symbol: ts.Symbol): string {
  const declaration = symbol.declarations?.[0];
  const name = declaration && ts.getNameOfDeclaration(declaration);
  return name && ts.isIdentifier(name) ? name.text : symbol.name;
}

/** Whether the type still depends on a type parameter. */
export function isOpen(type: ts.Type): boolean {
  if (type.isUnionOrIntersection()) return type.types.some((part) => isOpen(part));
  if (type.flags & (ts.TypeFlags.InstantiableNonPrimitive | ts.TypeFlags.Index)) return true;
  if (!((type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped)) return false;
  // `Partial<T>` passes for an ordinary object. Its keys, known once it is resolved, give it away.
  type.getProperties();
  const keys = (type as { constraintType?: ts.Type }).constraintType;
  return !!keys && isOpen(keys);
}
