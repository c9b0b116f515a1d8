import { ts } from 'ts-morph';
import type { Stamp, ToolStamp } from '../../core/metadata';
import { recordOf } from '../codegen/print';
import { formatProblem, type Place, placeOf, SourceError } from '../project/problem';
import { decoratorsOf, hasModifier, hasDecorator, isInToolhand } from '../syntax/decorators';
import { docsOf } from '../syntax/jsdoc';
import { scopeOfBases } from '../types/written';
import { isGeneric, nameOf, type ClassInfo, type Method } from './class-info';
import { readSignature } from './signature';

/** A method that is a tool, and the place of its most derived declaration. */
export interface ToolPlace extends Place {
  readonly method: string;
}

type Members = readonly [ts.ClassElement, ...ts.ClassElement[]];

interface ToolReading {
  readonly tool: ToolStamp;
  /** The signature still uses a type parameter of the class, so only a subclass can offer the tool. */
  readonly isTemplate: boolean;
}

/**
 * The tools that the class declares or changes, and the places of all its tools. At run time, `stampOf` adds those that
 * it inherits unchanged.
 */
export function readTools(
  info: ClassInfo,
): Pick<Stamp, 'tools' | 'templates' | 'candidates'> & { places: ToolPlace[] } {
  const { resolver, node } = info;
  const isTool = (member: ts.Node): boolean => hasDecorator(resolver, member, 'Tool');
  const own = node.members.filter(isTool);
  for (const member of own.filter((one) => hasModifier(one, ts.ModifierFlags.Static))) {
    info.report(member, `${info.name}.${nameOf(member)} is static. Make it an instance method.`);
  }
  const mayInherit = own.length > 0 || hasDecorator(resolver, node, 'Toolset', 'Agent');
  const tools = new Map<string, ToolStamp>();
  const templates = new Map<string, ToolStamp>();
  const candidates = new Map<string, ToolStamp | string | null>();
  const places: ToolPlace[] = [];
  for (const [name, members] of info.members()) {
    const isKnownTool = members.some(isTool);
    if (isKnownTool) places.push({ method: name, ...placeOf(members[0]) });
    else if (!mayInherit || !members.some(mayBeCompiledTool)) continue;
    const reading = info.tryRead(
      () => readMember(info, name, members, isKnownTool),
      isKnownTool ? undefined : (problem) => candidates.set(name, formatProblem(problem)),
    );
    if (reading?.isTemplate) templates.set(name, reading.tool);
    if (reading && !isKnownTool) candidates.set(name, reading.isTemplate ? null : reading.tool);
    else if (reading && !reading.isTemplate) tools.set(name, reading.tool);
  }
  return { tools: recordOf(tools), templates: recordOf(templates), candidates: recordOf(candidates), places };
}

function readMember(info: ClassInfo, name: string, members: Members, isKnownTool: boolean): ToolReading | undefined {
  const { resolver, links } = info;
  const label = `${info.name}.${name}`;
  const [first] = members;
  const isInherited = first.parent !== info.node;
  const property = info.type.getProperty(name);
  const signature = property && resolver.checker.getTypeOfSymbol(property).getNonNullableType().getCallSignatures()[0];
  const isStamped = isInherited && (mayBeCompiledTool(first) || hasDecorator(resolver, first, 'Tool'));
  if (isStamped && (!signature || isAsDeclared(info, signature))) return undefined;
  const misuse = members[1]?.parent === first.parent ? 'is overloaded. Give it one signature.' : whyNotATool(first);
  if (misuse) throw new SourceError(first, `${label} ${misuse}`);
  if (isInherited) info.followTypeArguments();

  const method = { label, signature, declarations: members.filter(ts.isMethodDeclaration) } as unknown as Method;
  const warn = (message: string): void => {
    if (isKnownTool && !isInherited) info.report(first, message, 'warning');
  };
  if (members.length === 1 && !docsOf(first).description && !decoratorsOf(first).some(hasDescription)) {
    warn(`${label} has no description. Add a JSDoc comment that tells the model when to use it.`);
  }
  const options = { ...links, isInherited, scope: scopeOfBases(resolver.checker, info.node) };
  try {
    return { tool: readSignature(resolver, method, options, warn), isTemplate: false };
  } catch (error) {
    if (!info.subclassMayFix(error) || method.declarations[0].typeParameters) throw error;
    return { tool: readSignature(resolver, method, { ...options, allowTypeParameters: true }, warn), isTemplate: true };
  }
}

/** Whether an inherited signature is the same as in the base, with no type argument filled in. */
function isAsDeclared({ resolver }: ClassInfo, signature: ts.Signature): boolean {
  const declaration = signature.getDeclaration();
  if (!isGeneric(declaration.parent)) return true;
  for (const part of [...declaration.parameters, declaration.type]) if (part) resolver.follow(part, false);
  const [declared, actual] = [resolver.checker.getSignatureFromDeclaration(declaration)!, signature].map((one) => [
    one.getReturnType(),
    ...one.parameters.map((parameter) => resolver.checker.getTypeOfSymbol(parameter)),
  ]);
  return declared!.every((type, index) => type === actual![index]);
}

/** Whether the member comes from a declaration file, where a `@Tool` would not show. */
function mayBeCompiledTool(member: ts.ClassElement): boolean {
  const isCompiled = member.getSourceFile().isDeclarationFile && !whyNotATool(member);
  return isCompiled && !(nameOf(member) === 'instructions' && isInToolhand(member));
}

/** Why a member cannot be a tool. A type check would catch these, but many toolchains run none. */
function whyNotATool(member: ts.ClassElement): string | undefined {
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
