import { ts } from 'ts-morph';
import type { ToolStamp } from '../../core/metadata';
import { isOurs } from '../syntax/decorators';
import { Refusal } from '../project/problem';
import { type Reach, returnsIn } from '../project/resolver';
import type { Method } from './signature';
import { mayBeAbsent, optionsIn } from '../syntax/checker';
import { type Part, type ReadOptions, TypeReader } from '../types/type-reader';
import { asWritten, NO_SCOPE } from '../types/written';

/** What a method gives, and what it asks for if that may be a `Question`. */
export function readResults(
  reach: Reach,
  { label, declarations: [declaration], signature }: Method,
  options: Omit<ReadOptions, 'use'>,
): Pick<ToolStamp, 'returns' | 'answer'> {
  const { checker } = reach;
  const type = checker.getAwaitedType(signature.getReturnType());
  const isPlain = !!type && !!(type.flags & (ts.TypeFlags.String | ts.TypeFlags.Void));
  const returned = declaration.type || !declaration.body ? [] : returnsIn(declaration.body);
  if (declaration.type) reach.follow(declaration.type);
  for (const node of returned) reach.follow(node, !isPlain);
  if (!type) return {};

  const isPromise = declaration.type && ts.isTypeReferenceNode(declaration.type) && type !== signature.getReturnType();
  const written = isPromise ? declaration.type.typeArguments?.[0] : declaration.type;
  const scope = options.scope ?? NO_SCOPE;
  const questions = optionsIn(type).filter((one) => isOurs(one.getProperty('$answer')?.declarations?.[0]));
  const answers = asWritten(checker, questions, written, scope).map((one): Part => ({
    type: checker.getTypeOfSymbol(one.type.getProperty('$answer')!),
    written: (one.node as ts.TypeReferenceNode | undefined)?.typeArguments?.[0] ?? askedIn(checker, returned, one.type),
    scope: one.node ? one.scope : scope,
  }));
  if (answers.some((one) => optionsIn(one.type).every(mayBeAbsent))) {
    throw new Refusal(declaration, `${label} asks for no type. Declare its return type, such as Question<string>.`);
  }
  const answer =
    answers.length > 0
      ? new TypeReader(reach, { ...options, use: 'input' }).tree(answers, declaration, `${label}: answer`)
      : undefined;

  const others = optionsIn(type).filter((one) => !questions.includes(one) && !mayBeAbsent(one));
  const parts = [...(others.length > 0 ? [{ type, only: others, written }] : []), ...answers];
  try {
    const tree = new TypeReader(reach, { use: 'result', refer: options.refer }).tree(parts, declaration, 'result');
    return { answer, returns: { ...tree, optional: mayBeAbsent(type) || undefined } };
  } catch (error) {
    if (error instanceof Refusal) return { answer };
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
