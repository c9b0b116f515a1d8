import { ts } from 'ts-morph';

/** The symbol that a type reference or an `extends` clause names, through imports. */
export function targetOf(checker: ts.TypeChecker, node: ts.Node): ts.Symbol | undefined {
  const name = ts.isTypeReferenceNode(node) ? node.typeName : ts.isExpressionWithTypeArguments(node) && node.expression;
  const symbol = name ? checker.getSymbolAtLocation(name) : undefined;
  return symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/** Every declaration of a property, most derived first, including those in bases and in each part of an intersection. */
export function declarationsOf(checker: ts.TypeChecker, holder: ts.Type, property: ts.Symbol): ts.Declaration[] {
  const { declarations = [], flags } = property;
  const own = holder.isIntersection() || flags & ts.SymbolFlags.Accessor ? declarations : declarations.slice(0, 1);
  return own.flatMap((declaration) => {
    const parent = ownerOf(declaration);
    const hasBases = parent && (ts.isClassLike(parent) || ts.isInterfaceDeclaration(parent)) && parent.heritageClauses;
    const bases = hasBases ? (checker.getTypeAtLocation(parent).getBaseTypes() ?? []) : [];
    const inherited = bases.flatMap((base) => {
      const overridden = base.getProperty(property.name);
      return overridden ? declarationsOf(checker, base, overridden) : [];
    });
    return [declaration, ...inherited];
  });
}

/** The class, interface or literal that declares a property, which may be a parameter of its constructor. */
export function ownerOf(declaration: ts.Declaration): ts.Node | undefined {
  return ts.isParameter(declaration) ? declaration.parent.parent : declaration.parent;
}

/** Sorts types into an order that does not depend on which types the checker happened to meet first. */
export function sortTypes(checker: ts.TypeChecker, types: readonly ts.Type[]): ts.Type[] {
  if (types.length < 2) return [...types];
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
export function hasTypeParameter(type: ts.Type): boolean {
  if (type.isUnionOrIntersection()) return type.types.some((part) => hasTypeParameter(part));
  if (type.flags & (ts.TypeFlags.InstantiableNonPrimitive | ts.TypeFlags.Index)) return true;
  if (!((type as ts.ObjectType).objectFlags & ts.ObjectFlags.Mapped)) return false;
  // `Partial<T>` looks like an ordinary object, so check its keys. `getProperties` makes the checker resolve them.
  type.getProperties();
  const keys = (type as { constraintType?: ts.Type }).constraintType;
  return !!keys && hasTypeParameter(keys);
}

/** Whether it is a class in a `.d.ts` file whose defaults can be found only by constructing it, with no arguments. */
export function mayHideDefaults(node: ts.Node | undefined): boolean {
  if (!node || !ts.isClassLike(node) || !node.getSourceFile().isDeclarationFile) return false;
  return node.members
    .filter(ts.isConstructorDeclaration)
    .every(({ parameters }) => parameters.every((one) => one.questionToken));
}

/** The `T` of `...T[]` in a tuple, or any other element as it is. */
export function withoutRest(element: ts.TypeNode | undefined): ts.TypeNode | undefined {
  const isRest = element && (ts.isRestTypeNode(element) || (ts.isNamedTupleMember(element) && element.dotDotDotToken));
  return isRest ? (element.type as Partial<ts.ArrayTypeNode>).elementType : element;
}

/** Whether it is toolhand's `Integer`, even after a type such as `DeepPartial` has mapped it as if it were an object. */
export function isInteger(type: ts.Type): boolean {
  const isLiteral = type.isIntersection() && type.types.some((part) => part.isLiteral());
  return !isLiteral && !!type.getProperty('__integer');
}

/** The mapped type behind a type such as `Record`, even inside `Partial`. Its values have no other declaration. */
export function mappedTypeOf(type: ts.Type): ts.MappedTypeNode | undefined {
  const { modifiersType: source } = type as { modifiersType?: ts.Type };
  return (source && mappedTypeOf(source)) ?? type.getSymbol()?.declarations?.find(ts.isMappedTypeNode);
}

export const UNDEFINED_OR_NEVER = ts.TypeFlags.Undefined | ts.TypeFlags.Void | ts.TypeFlags.Never;

export function unionMembers(type: ts.Type): readonly ts.Type[] {
  return type.isUnion() ? type.types : [type];
}

/** The members of a union other than `undefined`. */
export function definedMembers(type: ts.Type): readonly ts.Type[] {
  return unionMembers(type).filter(({ flags }) => !(flags & UNDEFINED_OR_NEVER));
}

export function mayBeUndefined(type: ts.Type): boolean {
  return unionMembers(type).some((option) => option.flags & UNDEFINED_OR_NEVER);
}

/** The properties that a type such as `Order['total']` or `Order['net' | 'tax']` names. */
export function indexedProperties(checker: ts.TypeChecker, node: ts.IndexedAccessTypeNode): ts.Symbol[] {
  return unionMembers(checker.getTypeFromTypeNode(node.indexType)).flatMap(
    (key) => (key.isStringLiteral() && checker.getTypeFromTypeNode(node.objectType).getProperty(key.value)) || [],
  );
}

export function basesOf(declaration: ts.Node): readonly ts.ExpressionWithTypeArguments[] {
  const { heritageClauses } = declaration as ts.InterfaceDeclaration;
  return heritageClauses?.find(({ token }) => token === ts.SyntaxKind.ExtendsKeyword)?.types ?? [];
}

/** The array that an interface extends, if it adds nothing that a plain array lacks. */
export function arrayBaseOf(
  checker: ts.TypeChecker,
  type: ts.Type,
): { type: ts.TypeReference; written?: ts.TypeNode } | undefined {
  const symbol = type.getSymbol();
  const item =
    symbol && symbol.flags & ts.SymbolFlags.Interface && type.getProperty('length') && type.getNumberIndexType();
  if (!item || checker.isArrayType(type) || !checker.isArrayLikeType(type)) return undefined;
  const array = (checker as unknown as { createArrayType(item: ts.Type): ts.TypeReference }).createArrayType(item);
  const written = symbol.declarations?.flatMap(basesOf).find((base) => /^(?:Readonly)?Array</.test(base.getText()));
  return checker.isTypeAssignableTo(array, type) ? { type: array, written } : undefined;
}

/**
 * The first name in a type that cannot be resolved. The checker would hide it in `Pick<Missing, never>`, or in an
 * interface that extends it. Fields are checked later, when they are read.
 */
export function unresolvedIn(checker: ts.TypeChecker, node: ts.Node, seen: Set<ts.Node>): ts.Node | undefined {
  if (seen.has(node) || ts.isTypeLiteralNode(node)) return undefined;
  seen.add(node);
  const isName = ts.isTypeReferenceNode(node) || ts.isImportTypeNode(node) || ts.isTypeQueryNode(node);
  if (isName || ts.isExpressionWithTypeArguments(node)) {
    const isValue = !isName && ts.isClassLike(node.parent.parent);
    const type = isValue ? checker.getTypeAtLocation(node.expression) : checker.getTypeFromTypeNode(node);
    if (type.flags & ts.TypeFlags.Any && type !== checker.getAnyType()) return node;
  }
  const parts = (targetOf(checker, node)?.declarations ?? []).flatMap((declaration): readonly ts.Node[] =>
    ts.isTypeAliasDeclaration(declaration) ? [declaration.type] : basesOf(declaration),
  );
  const visit = (part: ts.Node): ts.Node | undefined => unresolvedIn(checker, part, seen);
  return parts.map(visit).find(Boolean) ?? ts.forEachChild(node, visit);
}
