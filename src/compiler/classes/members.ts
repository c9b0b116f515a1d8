import { ts } from 'ts-morph';
import type { Dependency, Stamp, TypeTree } from '../../core/metadata';
import type { Class } from '../../core/types';
import { recordOf } from '../codegen/print';
import { FROM_BASE } from '../codegen/references';
import { mayBeUndefined } from '../syntax/checker';
import { hasModifier, hasDecorator, isInToolhand } from '../syntax/decorators';
import { TypeReader } from '../types/type-reader';
import { inferencesIn, scopeOfBases } from '../types/written';
import { nameOf, type ClassInfo, typeArgumentsOf } from './class-info';

/** The parameters of the class's constructor, whether its own or inherited. */
export function readDependencies(info: ClassInfo): Dependency[] {
  const { resolver } = info;
  const signature = resolver.checker.getTypeOfSymbol(info.type.symbol).getConstructSignatures().at(-1);
  return (signature?.parameters ?? []).flatMap((symbol): Dependency[] => {
    const node = symbol.valueDeclaration;
    if (!node || !ts.isParameter(node) || node.dotDotDotToken) return [];
    const hasToken = hasDecorator(resolver, node, 'Inject');
    if (!hasToken) followToClass(info, node.type ?? node);
    const type = resolver.checker.getTypeOfSymbol(symbol);
    const target = type.getNonNullableType().getSymbol();
    const isClass = !hasToken && target && target.flags & ts.SymbolFlags.Class && !type.getConstructSignatures()[0];
    const fallback = node.parent.parent === info.node ? undefined : FROM_BASE;
    const typeName = node.type?.getText().replace(/\s+/g, ' ') ?? resolver.checker.typeToString(type);
    const optional = mayBeUndefined(type) || !!node.initializer || undefined;
    return [{ typeName, class: isClass ? (info.links.refer<Class>(target) ?? fallback) : undefined, optional }];
  });
}

/** Finds the class behind a type without loading the types of its members. */
function followToClass(info: ClassInfo, node: ts.Node): void {
  if (ts.isUnionTypeNode(node)) return node.types.forEach((option) => followToClass(info, option));
  if (ts.isTypeLiteralNode(node) || ts.isFunctionTypeNode(node)) return;
  const flags = ts.isTypeReferenceNode(node)
    ? (info.resolver.resolve(node.typeName)?.flags ?? 0)
    : ts.SymbolFlags.TypeAlias;
  if (flags & ts.SymbolFlags.TypeAlias) info.resolver.follow(node);
  if (flags & ts.SymbolFlags.TypeParameter) info.followTypeArguments();
}

/** An agent's context class, `C` in `BaseAgent<C, O>`. With it, `@Persist` works even if a run is given a plain object. */
export function readContext({ resolver, links, lineage, node, type }: ClassInfo): Stamp['context'] {
  const written = type.getProperty('$types') && isInToolhand(lineage[1]) && typeArgumentsOf(node)[0];
  const symbol = written && ts.isTypeReferenceNode(written) ? resolver.resolve(written.typeName) : undefined;
  const context = symbol?.declarations?.find(ts.isClassDeclaration);
  const mayPersist =
    context?.heritageClauses || context?.members.some((member) => hasDecorator(resolver, member, 'Persist'));
  return mayPersist ? links.refer(symbol!) : undefined;
}

/** An agent's output type, `O` in `BaseAgent<C, O>`. `C` is not followed, since it may use many slow-loading packages. */
export function readOutput(info: ClassInfo): TypeTree | undefined {
  const { resolver, links, lineage } = info;
  const typesProperty = info.type.getProperty('$types');
  const depth = lineage.indexOf(typesProperty?.valueDeclaration?.parent as ts.ClassDeclaration);
  const written = depth > 0 && isInToolhand(lineage[depth]) && typeArgumentsOf(lineage[depth - 1]!)[1];
  if (!written) return undefined;
  info.followTypeArguments(lineage.slice(0, depth - 1));
  resolver.follow(written);
  const scope = scopeOfBases(resolver.checker, info.node);
  const types = resolver.checker.getTypeOfSymbol(typesProperty!).getNonNullableType();
  const declared = resolver.checker.getTypeOfSymbol(types.getProperty('output')!);
  const type = declared.getDefault() ?? declared;
  const isInferred = inferencesIn(resolver.checker, written, scope).length > 0;
  if (type.flags & ts.TypeFlags.String && !isInferred) return undefined;
  // An abstract agent never runs, so its output may be a type parameter.
  const allowTypeParameters = hasModifier(info.node, ts.ModifierFlags.Abstract);
  const reader = new TypeReader(resolver, { use: 'input', scope, ...links, allowTypeParameters });
  return info.tryRead(() => reader.tree([{ type, written }], info.node, `${info.name}: output`));
}

/** The `@Persist` fields that the class declares, or inherits with a type argument filled in. */
export function readPersisted(info: ClassInfo): Stamp['persisted'] {
  const { resolver, links } = info;
  const isPersisted = (member: ts.Node): boolean => hasDecorator(resolver, member, 'Persist');
  for (const member of info.node.members.filter((one) => !isField(one) && isPersisted(one))) {
    info.report(member, `${info.name}.${nameOf(member)} has @Persist. Make it an ordinary instance field.`);
  }
  const allowsNull = resolver.program.getCompilerOptions().strict ? undefined : true;
  const persisted = new Map<string, TypeTree>();
  for (const [name, [field, ...overridden]] of info.members()) {
    if (!isField(field) || ![field, ...overridden].some(isPersisted)) continue;
    const isInherited = field.parent !== info.node;
    const type = resolver.checker.getTypeOfSymbol(info.type.getProperty(name)!);
    if (isInherited && isPersisted(field) && type === resolver.checker.getTypeAtLocation(field)) continue;
    if (isInherited) info.followTypeArguments();
    resolver.follow(field);
    const reader = new TypeReader(resolver, { use: 'storage', ...links, isInherited, allowTypeParameters: true });
    const tree = info.tryRead(() => reader.tree([{ type, written: field.type }], field, `${info.name}.${name}`));
    if (tree) persisted.set(name, { ...tree, allowsNull });
  }
  return recordOf(persisted);
}

function isField(member: ts.ClassElement): member is ts.PropertyDeclaration {
  const hasName = ts.isPropertyDeclaration(member) && (ts.isIdentifier(member.name) || ts.isStringLiteral(member.name));
  return hasName && !hasModifier(member, ts.ModifierFlags.Static);
}
