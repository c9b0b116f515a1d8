import { ts } from 'ts-morph';
import type { Stamp, ToolStamp } from '../../core/metadata';
import { docsOf } from '../syntax/jsdoc';
import { decoratorsOf, hasModifier, isMarked, isOurs } from '../syntax/decorators';
import { recordOf } from '../codegen/print';
import { formatProblem, type Place, placeOf, Refusal } from '../project/problem';
import { type Method, readSignature } from './signature';
import { isGeneric, nameOf, type Subject } from './class-info';
import { scopeOfBases } from '../types/written';

/** A method that is a tool, and the place of the declaration in force. */
export interface ToolPlace extends Place {
  readonly method: string;
}

type Members = readonly [ts.ClassElement, ...ts.ClassElement[]];

interface Reading {
  readonly tool: ToolStamp;
  /** It is only a template, because a type parameter of the class is still open. */
  readonly isOpen: boolean;
}

/** The tools that the class declares or changes. Those that it inherits as they are come from `stampOf`. */
export function readTools(
  subject: Subject,
): [Pick<Stamp, 'tools' | 'openTools' | 'templates' | 'candidates'>, ToolPlace[]] {
  const { reach, node } = subject;
  const isTool = (member: ts.Node): boolean => isMarked(reach, member, 'Tool');
  const own = node.members.filter(isTool);
  for (const member of own.filter((one) => hasModifier(one, ts.ModifierFlags.Static))) {
    subject.report(member, `${subject.name}.${nameOf(member)} is static. Make it an instance method.`);
  }
  const mayInherit = own.length > 0 || isMarked(reach, node, 'Toolset', 'Agent');
  const [tools, templates] = [new Map<string, ToolStamp>(), new Map<string, ToolStamp>()];
  const candidates = new Map<string, ToolStamp | string | null>();
  const places: ToolPlace[] = [];
  for (const [name, members] of subject.members()) {
    const isCertain = members.some(isTool);
    if (isCertain) places.push({ method: name, ...placeOf(members[0]) });
    else if (!mayInherit || !members.some(mayHideTool)) continue;
    const reading = subject.attempt(
      () => readMember(subject, name, members, isCertain),
      isCertain ? undefined : (problem) => candidates.set(name, formatProblem(problem)),
    );
    if (reading?.isOpen) templates.set(name, reading.tool);
    if (reading && !isCertain) candidates.set(name, reading.isOpen ? null : reading.tool);
    else if (reading && !reading.isOpen) tools.set(name, reading.tool);
  }
  const open = [...templates.keys()].filter((name) => !candidates.has(name));
  const openTools = open.length > 0 ? open : undefined;
  return [
    { tools: recordOf(tools), openTools, templates: recordOf(templates), candidates: recordOf(candidates) },
    places,
  ];
}

function readMember(subject: Subject, name: string, members: Members, isCertain: boolean): Reading | undefined {
  const { reach, links } = subject;
  const label = `${subject.name}.${name}`;
  const [first] = members;
  const isInherited = first.parent !== subject.node;
  const property = subject.type.getProperty(name);
  const signature = property && reach.checker.getTypeOfSymbol(property).getNonNullableType().getCallSignatures()[0];
  const isStamped = isInherited && (mayHideTool(first) || isMarked(reach, first, 'Tool'));
  if (isStamped && (!signature || isAsDeclared(subject, signature))) return undefined;
  const misuse = members[1]?.parent === first.parent ? 'is overloaded. Give it one signature.' : misuseOf(first);
  if (misuse) throw new Refusal(first, `${label} ${misuse}`);
  if (isInherited) subject.followTypeArguments();

  const method = { label, signature, declarations: members.filter(ts.isMethodDeclaration) } as unknown as Method;
  const warn = (message: string): void => void (isCertain && !isInherited && subject.report(first, message, 'warning'));
  if (members.length === 1 && !docsOf(first).description && !decoratorsOf(first).some(hasDescription)) {
    warn(`${label} has no description. Add a JSDoc comment that tells the model when to use it.`);
  }
  const options = { ...links, isInherited, scope: scopeOfBases(reach.checker, subject.node) };
  try {
    return { tool: readSignature(reach, method, options, warn), isOpen: false };
  } catch (error) {
    if (!subject.mayStayOpen(error) || method.declarations[0].typeParameters) throw error;
    return { tool: readSignature(reach, method, { ...options, lenient: true }, warn), isOpen: true };
  }
}

/** Whether no type argument has changed the signature on its way down from the base. */
function isAsDeclared({ reach }: Subject, signature: ts.Signature): boolean {
  const declaration = signature.getDeclaration();
  if (!isGeneric(declaration.parent)) return true;
  for (const part of [...declaration.parameters, declaration.type]) if (part) reach.follow(part, false);
  const [declared, actual] = [reach.checker.getSignatureFromDeclaration(declaration)!, signature].map((one) => [
    one.getReturnType(),
    ...one.parameters.map((parameter) => reach.checker.getTypeOfSymbol(parameter)),
  ]);
  return declared!.every((type, index) => type === actual![index]);
}

/** Whether the member comes from a declaration file, where a `@Tool` would not show. */
function mayHideTool(member: ts.ClassElement): boolean {
  const isCompiled = member.getSourceFile().isDeclarationFile && !misuseOf(member);
  return isCompiled && !(nameOf(member) === 'instructions' && isOurs(member));
}

/** Why a member cannot be a tool. Many toolchains run no type check that would say so. */
function misuseOf(member: ts.ClassElement): string | undefined {
  if (!ts.isMethodDeclaration(member)) return 'is not a method. Write it as one.';
  if (ts.isPrivateIdentifier(member.name) || hasModifier(member, ts.ModifierFlags.NonPublicAccessibilityModifier)) {
    return 'is not public, yet a model could call it. Make it public.';
  }
  if (ts.isComputedPropertyName(member.name)) return 'has a computed name. Write the name out.';
  return member.asteriskToken ? 'is a generator. Return the whole result.' : undefined;
}

function hasDescription(node: ts.Node): boolean {
  return (node as ts.NamedDeclaration).name?.getText() === 'description' || !!ts.forEachChild(node, hasDescription);
}
