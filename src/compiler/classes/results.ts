import { ts } from 'ts-morph';
import type { ToolStamp } from '../../core/metadata';
import { SourceError } from '../project/problem';
import { type Resolver, returnsIn } from '../project/resolver';
import { definedMembers, mayBeUndefined, unionMembers } from '../syntax/checker';
import { isInToolhand } from '../syntax/decorators';
import type { ReadOptions } from '../types/context';
import { type Part, TypeReader } from '../types/type-reader';
import { asWritten, NO_SCOPE } from '../types/written';
import type { Method } from './class-info';

/** A method's result type. If it may return a `Question<T>`, also the type of the answer, `T`. */
export function readResults(
  resolver: Resolver,
  { label, declarations: [declaration], signature }: Method,
  options: Omit<ReadOptions, 'use'>,
): Pick<ToolStamp, 'returns' | 'answer'> {
  const { checker } = resolver;
  const type = checker.getAwaitedType(signature.getReturnType());
  const isPlain = !!type && !!(type.flags & (ts.TypeFlags.String | ts.TypeFlags.Void));
  const returned = declaration.type || !declaration.body ? [] : returnsIn(declaration.body);
  if (declaration.type) resolver.follow(declaration.type);
  for (const node of returned) resolver.follow(node, !isPlain);
  if (!type) return {};

  const isPromise = declaration.type && ts.isTypeReferenceNode(declaration.type) && type !== signature.getReturnType();
  const written = isPromise ? declaration.type.typeArguments?.[0] : declaration.type;
  const scope = options.scope ?? NO_SCOPE;
  const questions = unionMembers(type).filter((one) => isInToolhand(one.getProperty('$answer')?.declarations?.[0]));
  const answers = asWritten(checker, questions, written, scope).map((one): Part => ({
    type: checker.getTypeOfSymbol(one.type.getProperty('$answer')!),
    written: (one.node as ts.TypeReferenceNode | undefined)?.typeArguments?.[0] ?? askedIn(checker, returned, one.type),
    scope: one.node ? one.scope : scope,
  }));
  if (answers.some((one) => definedMembers(one.type).length === 0)) {
    throw new SourceError(declaration, `${label} asks for no type. Declare its return type, such as Question<string>.`);
  }
  const answer =
    answers.length > 0
      ? new TypeReader(resolver, { ...options, use: 'input' }).tree(answers, declaration, `${label}: answer`)
      : undefined;

  const others = definedMembers(type).filter((one) => !questions.includes(one));
  const parts = [...(others.length > 0 ? [{ type, only: others, written }] : []), ...answers];
  try {
    const tree = new TypeReader(resolver, { use: 'result', refer: options.refer }).tree(parts, declaration, 'result');
    return { answer, returns: { ...tree, optional: mayBeUndefined(type) || undefined } };
  } catch (error) {
    if (error instanceof SourceError) return { answer };
    throw error;
  }
}

/** The `T` of an `ask<T>()` from which the return type was inferred. */
function askedIn(checker: ts.TypeChecker, nodes: readonly ts.Node[], question: ts.Type): ts.TypeNode | undefined {
  const visit = (node: ts.Node): ts.TypeNode | undefined =>
    (ts.isCallExpression(node) && checker.getTypeAtLocation(node) === question ? node.typeArguments?.[0] : undefined) ??
    ts.forEachChild(node, visit);
  return nodes.map(visit).find(Boolean);
}
