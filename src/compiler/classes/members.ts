import { ts } from 'ts-morph';
import type { Dependency, Stamp, TypeTree } from '../../core/metadata';
import type { Class } from '../../core/types';
import { hasModifier, isMarked, isOurs } from '../syntax/decorators';
import { recordOf } from '../codegen/print';
import { FROM_BASE } from '../codegen/references';
import { nameOf, type Subject, typeArgumentsOf } from './class-info';
import { mayBeAbsent } from '../syntax/checker';
import { TypeReader } from '../types/type-reader';
import { inferencesIn, scopeOfBases } from '../types/written';

/** The parameters of the constructor in force. */
export function readDependencies(subject: Subject): Dependency[] {
  const { reach } = subject;
  const signature = reach.checker.getTypeOfSymbol(subject.type.symbol).getConstructSignatures().at(-1);
  return (signature?.parameters ?? []).flatMap((symbol): Dependency[] => {
    const node = symbol.valueDeclaration;
    if (!node || !ts.isParameter(node) || node.dotDotDotToken) return [];
    const hasToken = isMarked(reach, node, 'Inject');
    if (!hasToken) followToClass(subject, node.type ?? node);
    const type = reach.checker.getTypeOfSymbol(symbol);
    const target = type.getNonNullableType().getSymbol();
    const isClass = !hasToken && target && target.flags & ts.SymbolFlags.Class && !type.getConstructSignatures()[0];
    const fallback = node.parent.parent === subject.node ? undefined : FROM_BASE;
    const typeName = node.type?.getText().replace(/\s+/g, ' ') ?? reach.checker.typeToString(type);
    const optional = mayBeAbsent(type) || !!node.initializer || undefined;
    return [{ typeName, class: isClass ? (subject.links.refer<Class>(target) ?? fallback) : undefined, optional }];
  });
}

/** Finds the class behind a type without loading all that its members mention. */
function followToClass(subject: Subject, node: ts.Node): void {
  if (ts.isUnionTypeNode(node)) return node.types.forEach((option) => followToClass(subject, option));
  if (ts.isTypeLiteralNode(node) || ts.isFunctionTypeNode(node)) return;
  const flags = ts.isTypeReferenceNode(node)
    ? (subject.reach.resolve(node.typeName)?.flags ?? 0)
    : ts.SymbolFlags.TypeAlias;
  if (flags & ts.SymbolFlags.TypeAlias) subject.reach.follow(node);
  if (flags & ts.SymbolFlags.TypeParameter) subject.followTypeArguments();
}

/** The class that an agent names as `C` of `BaseAgent<C, O>`, so that a plain object given in its place persists too. */
export function readContext({ reach, links, lineage, node, type }: Subject): Stamp['context'] {
  const written = type.getProperty('$types') && isOurs(lineage[1]) && typeArgumentsOf(node)[0];
  const symbol = written && ts.isTypeReferenceNode(written) ? reach.resolve(written.typeName) : undefined;
  const context = symbol?.declarations?.find(ts.isClassDeclaration);
  const mayPersist = context?.heritageClauses || context?.members.some((member) => isMarked(reach, member, 'Persist'));
  return mayPersist ? links.refer(symbol!) : undefined;
}

/** `O` of `BaseAgent<C, O>`. `C` is not followed, since a context may mention any number of packages. */
export function readOutput(subject: Subject): TypeTree | undefined {
  const { reach, links, lineage } = subject;
  const carrier = subject.type.getProperty('$types');
  const depth = lineage.indexOf(carrier?.valueDeclaration?.parent as ts.ClassDeclaration);
  const written = depth > 0 && isOurs(lineage[depth]) && typeArgumentsOf(lineage[depth - 1]!)[1];
  if (!written) return undefined;
  subject.followTypeArguments(lineage.slice(0, depth - 1));
  reach.follow(written);
  const scope = scopeOfBases(reach.checker, subject.node);
  const types = reach.checker.getTypeOfSymbol(carrier!).getNonNullableType();
  const declared = reach.checker.getTypeOfSymbol(types.getProperty('output')!);
  const type = declared.getDefault() ?? declared;
  const isInferred = inferencesIn(reach.checker, written, scope).length > 0;
  if (type.flags & ts.TypeFlags.String && !isInferred) return undefined;
  // An abstract agent never runs, so it may leave its output open.
  const reader = new TypeReader(reach, {
    use: 'input',
    scope,
    ...links,
    lenient: hasModifier(subject.node, ts.ModifierFlags.Abstract),
  });
  return subject.attempt(() => reader.tree([{ type, written }], subject.node, `${subject.name}: output`));
}

/** The `@Persist` fields that the class declares, or whose type it fills in. */
export function readPersisted(subject: Subject): Stamp['persisted'] {
  const { reach, links } = subject;
  const isPersisted = (member: ts.Node): boolean => isMarked(reach, member, 'Persist');
  for (const member of subject.node.members.filter((one) => !isField(one) && isPersisted(one))) {
    subject.report(member, `${subject.name}.${nameOf(member)} has @Persist. Make it an ordinary instance field.`);
  }
  const allowsNull = reach.program.getCompilerOptions().strict ? undefined : true;
  const persisted = new Map<string, TypeTree>();
  for (const [name, [field, ...overridden]] of subject.members()) {
    if (!isField(field) || ![field, ...overridden].some(isPersisted)) continue;
    const isInherited = field.parent !== subject.node;
    const type = reach.checker.getTypeOfSymbol(subject.type.getProperty(name)!);
    if (isInherited && isPersisted(field) && type === reach.checker.getTypeAtLocation(field)) continue;
    if (isInherited) subject.followTypeArguments();
    reach.follow(field);
    const reader = new TypeReader(reach, { use: 'storage', ...links, isInherited, lenient: true });
    subject.attempt(() =>
      persisted.set(name, {
        ...reader.tree([{ type, written: field.type }], field, `${subject.name}.${name}`),
        allowsNull,
      }),
    );
  }
  return recordOf(persisted);
}

function isField(member: ts.ClassElement): member is ts.PropertyDeclaration {
  const hasName = ts.isPropertyDeclaration(member) && (ts.isIdentifier(member.name) || ts.isStringLiteral(member.name));
  return hasName && !hasModifier(member, ts.ModifierFlags.Static);
}
