import { ts } from 'ts-morph';
import type { Bindings, Field, ToolStamp } from '../../core/metadata';
import { constantOf } from '../syntax/constants';
import { hasConstraints, isConstraint } from '../types/constraints';
import { jsonExamples } from '../syntax/examples';
import { docsOf, parameterDocs } from '../syntax/jsdoc';
import { isMarked, isOurs } from '../syntax/decorators';
import { recordOf } from '../codegen/print';
import { Refusal } from '../project/problem';
import type { Reach } from '../project/resolver';
import { readResults } from './results';
import { type ReadOptions, TypeReader } from '../types/type-reader';

/** A method as one class has it. */
export interface Method {
  /** Such as `Shop.addToBasket`. */
  readonly label: string;
  /** The declaration in force, then those that it overrides. */
  readonly declarations: readonly [ts.MethodDeclaration, ...ts.MethodDeclaration[]];
  /** With the class's type arguments filled in. */
  readonly signature: ts.Signature;
}

type Warn = (message: string) => void;

export function readSignature(reach: Reach, method: Method, options: Omit<ReadOptions, 'use'>, warn: Warn): ToolStamp {
  const { label, declarations, signature } = method;
  const docs = docsOf(declarations[0]);
  const stray = docs.tags.find((tag) => isConstraint(tag.name));
  if (stray) {
    const fix = `Put it on the parameter: /** @${stray.name} ${stray.text} */ name: Type`;
    throw new Refusal(declarations[0], `${label} has a @${stray.name} tag. ${fix}`);
  }
  const reader = new TypeReader(reach, { ...options, use: 'input' });
  const context = contextPositions(reach, method);
  const parameters = signature.parameters.map((symbol, index) =>
    context.includes(index) ? null : readParameter(reach, reader, method, symbol, index),
  );
  const definitions = reader.shared.definitions();
  const groups = docs.tags.find(({ name }) => name === 'groups')?.text.match(/[^\s,]+/g) ?? undefined;
  const tool = {
    description: docs.description,
    examples: jsonExamples(docs, (text) =>
      warn(`${label} has an @example that is not valid JSON, so no model sees it: ${text}`),
    ),
    parameters,
    definitions,
    groups,
    ...readResults(reach, method, options),
  };
  annotate(reach, tool, method, warn);
  return tool;
}

function parametersOf(declaration: ts.MethodDeclaration): ts.ParameterDeclaration[] {
  return declaration.parameters.filter((parameter) => parameter.name.getText() !== 'this');
}

/** Where the nearest declaration that says so has `@Ctx()`. A declaration file shows it only by the type. */
function contextPositions(reach: Reach, { declarations }: Method): number[] {
  for (const declaration of declarations) {
    const isHidden = declaration.getSourceFile().isDeclarationFile;
    const positions = parametersOf(declaration).flatMap((parameter, index) =>
      (isHidden ? isContext(reach, parameter) : isMarked(reach, parameter, 'Ctx')) ? [index] : [],
    );
    if (positions.length > 0) return positions;
  }
  return [];
}

function isContext(reach: Reach, parameter: ts.ParameterDeclaration): boolean {
  if (parameter.type && ts.isTypeReferenceNode(parameter.type)) reach.resolve(parameter.type.typeName);
  const type = reach.checker.getTypeAtLocation(parameter).getNonNullableType();
  return ['context', 'runId'].every((name) => isOurs(type.getProperty(name)?.declarations?.[0]));
}

function readParameter(reach: Reach, reader: TypeReader, method: Method, symbol: ts.Symbol, index: number): Field {
  const declaration = parametersOf(method.declarations[0])[index]!;
  const name = ts.isIdentifier(declaration.name) ? declaration.name.text : nameForPattern(method, index);
  const path = `${method.label}: ${name}`;
  if (isContext(reach, declaration)) {
    const written = ts.isIdentifier(declaration.name) ? name : `parameter ${index + 1}`;
    throw new Refusal(declaration, `${method.label}: ${written} is a context. Mark it @Ctx().`);
  }
  if (declaration.dotDotDotToken) throw new Refusal(declaration, `${path} is a rest parameter. Make it an array.`);
  reach.follow(declaration);
  const type = reach.checker.getTypeOfSymbol(symbol);
  const read = reader.fields.field(name, type, [declaration], { node: declaration, path, depth: 0 }, true);
  const field = { ...read, bindings: readBindings(reach, declaration.name, path) };
  if (declaration.initializer && field.default === undefined) return { ...field, computed: true };
  return declaration.questionToken ? { ...field, optional: true } : field;
}

/** The defaults in a pattern, at any depth. A rule must see them, whatever the type that the pattern takes apart. */
function readBindings(reach: Reach, pattern: ts.BindingName, path: string, offset = 0): Bindings | undefined {
  if (ts.isIdentifier(pattern)) return undefined;
  const entries = pattern.elements.flatMap((element, index): [string, Bindings[string]][] => {
    if (!ts.isBindingElement(element)) return [];
    if (hasConstraints(element))
      throw new Refusal(element, `${path} has a constraint tag in its pattern. Put it on the field of the type.`);
    const { name, initializer, dotDotDotToken } = element;
    if (dotDotDotToken) return Object.entries(readBindings(reach, name, path, offset + index) ?? {});
    const bindings = readBindings(reach, name, path);
    if (!initializer && !bindings) return [];
    const key = ts.isArrayBindingPattern(pattern) ? String(offset + index) : keyOf(reach, element);
    if (key === undefined) throw new Refusal(element, `${path} has a default under a computed key. Write the key out.`);
    const constant = constantOf(reach, initializer);
    return [[key, { default: constant, computed: (initializer && constant === undefined) || undefined, bindings }]];
  });
  const twice = entries.find(([key], index) => entries.findIndex(([other]) => other === key) < index);
  if (twice) throw new Refusal(pattern, `${path} has two defaults for ${twice[0]}. Take it out once.`);
  return recordOf(new Map(entries));
}

function keyOf(reach: Reach, { propertyName, name }: ts.BindingElement): string | undefined {
  const key = propertyName ?? (name as ts.Identifier);
  return ts.isComputedPropertyName(key)
    ? (constantOf(reach, key.expression) as string | undefined)?.toString()
    : key.text;
}

/** A destructured parameter takes the name that a spare `@param` gives it, or else one that is free. */
function nameForPattern({ declarations: [declaration] }: Method, index: number): string {
  const parameters = parametersOf(declaration);
  const taken = parameters.flatMap(({ name }) =>
    ts.isIdentifier(name) ? name.text : bindingsOf(name).map(([key]) => key),
  );
  const spare = [...parameterDocs(docsOf(declaration)).keys()].filter(
    (name) => !name.includes('.') && !taken.includes(name),
  );
  const earlier = parameters.slice(0, index).filter(({ name }) => !ts.isIdentifier(name));
  const { kind } = parameters[index]!.name;
  const stem = kind === ts.SyntaxKind.ArrayBindingPattern ? 'items' : 'options';
  const isFree = !taken.includes(stem) && !earlier.some(({ name }) => name.kind === kind);
  return spare[earlier.length] ?? (isFree ? stem : `${stem}${index + 1}`);
}

function bindingsOf(name: ts.BindingName): [string, ts.BindingElement][] {
  if (!ts.isObjectBindingPattern(name)) return [];
  return name.elements.map((element) => [((element.propertyName ?? element.name) as ts.Identifier).text, element]);
}

/** Adds `@param` texts, and the defaults of destructured fields. */
function annotate(reach: Reach, tool: ToolStamp, { label, declarations: [declaration] }: Method, warn: Warn): void {
  const parameters = parametersOf(declaration);
  const inside = (field: Field | null | undefined, name: string): Field | undefined => fieldInside(tool, field, name);
  const addDefaults = (holder: Field | null | undefined, pattern: ts.BindingName): void => {
    for (const [key, { name, initializer }] of bindingsOf(pattern)) {
      const field = (initializer || !ts.isIdentifier(name)) && inside(holder, key);
      if (!field) continue;
      addDefaults(field, name);
      if (!initializer) continue;
      const constant = constantOf(reach, initializer);
      Object.assign(
        field,
        { optional: true, default: constant, filled: undefined },
        constant === undefined && { computed: true },
      );
    }
  };
  parameters.forEach(({ name }, index) => addDefaults(tool.parameters[index], name));
  // A `@param` may name a field directly if its object is destructured, or is the only parameter.
  const isSole = tool.parameters.filter(Boolean).length === 1;
  const objects = tool.parameters.filter((_, index) => isSole || !ts.isIdentifier(parameters[index]!.name));
  for (const [path, description] of parameterDocs(docsOf(declaration))) {
    const [head, ...tail] = path.split('.') as [string, ...string[]];
    const named = tool.parameters.find((field) => field?.name === head);
    const field = tail.reduce(inside, named ?? objects.map((object) => inside(object, head)).find(Boolean));
    const isContext = !named && parameters.some(({ name }) => name.getText() === head);
    const fault = isContext ? 'describes the context, which no model sees' : 'names no parameter';
    if (field) Object.assign(field, description && { description });
    else warn(`${label}: "@param ${path}" ${fault}.`);
  }
}

/** A field of an object, ready to be changed. A shared object is copied first, to spare its other uses. */
function fieldInside({ definitions }: ToolStamp, holder: Field | null | undefined, name: string): Field | undefined {
  const type = holder?.type.kind === 'ref' ? definitions?.[holder.type.name] : holder?.type;
  if (type?.kind !== 'object' || !type.fields.some((field) => field.name === name)) return undefined;
  const fields = type.fields.map((field) => (field.name === name ? { ...field } : field));
  Object.assign(holder!, { type: { ...type, fields } });
  return fields.find((field) => field.name === name);
}
