import { ts } from 'ts-morph';
import type { Bindings, Field, ToolStamp } from '../../core/metadata';
import { recordOf } from '../codegen/print';
import { SourceError } from '../project/problem';
import type { Resolver } from '../project/resolver';
import { constantOf } from '../syntax/constants';
import { hasDecorator, isInToolhand } from '../syntax/decorators';
import { docsOf, jsonExamples, parameterDocs } from '../syntax/jsdoc';
import { hasConstraints, isConstraint } from '../types/constraints';
import type { ReadOptions } from '../types/context';
import { TypeReader } from '../types/type-reader';
import type { Method } from './class-info';
import { readResults } from './results';

type Warn = (message: string) => void;

export function readSignature(
  resolver: Resolver,
  method: Method,
  options: Omit<ReadOptions, 'use'>,
  warn: Warn,
): ToolStamp {
  const { label, declarations, signature } = method;
  const docs = docsOf(declarations[0]);
  const stray = docs.tags.find((tag) => isConstraint(tag.name));
  if (stray) {
    const fix = `Put it on the parameter: /** @${stray.name} ${stray.text} */ name: Type`;
    throw new SourceError(declarations[0], `${label} has a @${stray.name} tag. ${fix}`);
  }
  const reader = new TypeReader(resolver, { ...options, use: 'input' });
  const context = contextPositions(resolver, method);
  const parameters = signature.parameters.map((symbol, index) =>
    context.includes(index) ? null : readParameter(resolver, reader, method, symbol, index),
  );
  const definitions = reader.shared.definitions();
  const groups = docs.tags.find(({ name }) => name === 'groups')?.text.match(/[^\s,]+/g) ?? undefined;
  const examples = jsonExamples(docs, (text) =>
    warn(`${label} has an @example that is not valid JSON, so no model sees it: ${text}`),
  );
  const results = readResults(resolver, method, options);
  const tool = { description: docs.description, examples, parameters, definitions, groups, ...results };
  annotate(resolver, tool, method, warn);
  return tool;
}

function parametersOf(declaration: ts.MethodDeclaration): ts.ParameterDeclaration[] {
  return declaration.parameters.filter((parameter) => parameter.name.getText() !== 'this');
}

/** The positions of the `@Ctx()` parameters, own or inherited. A `.d.ts` file has no decorators, so there the type decides. */
function contextPositions(resolver: Resolver, { declarations }: Method): number[] {
  for (const declaration of declarations) {
    const isCompiled = declaration.getSourceFile().isDeclarationFile;
    const positions = parametersOf(declaration).flatMap((parameter, index) =>
      (isCompiled ? isContext(resolver, parameter) : hasDecorator(resolver, parameter, 'Ctx')) ? [index] : [],
    );
    if (positions.length > 0) return positions;
  }
  return [];
}

function isContext(resolver: Resolver, parameter: ts.ParameterDeclaration): boolean {
  if (parameter.type && ts.isTypeReferenceNode(parameter.type)) resolver.resolve(parameter.type.typeName);
  const type = resolver.checker.getTypeAtLocation(parameter).getNonNullableType();
  return ['context', 'runId'].every((name) => isInToolhand(type.getProperty(name)?.declarations?.[0]));
}

function readParameter(
  resolver: Resolver,
  reader: TypeReader,
  method: Method,
  symbol: ts.Symbol,
  index: number,
): Field {
  const declaration = parametersOf(method.declarations[0])[index]!;
  const name = ts.isIdentifier(declaration.name) ? declaration.name.text : nameForPattern(method, index);
  const path = `${method.label}: ${name}`;
  if (isContext(resolver, declaration)) {
    const written = ts.isIdentifier(declaration.name) ? name : `parameter ${index + 1}`;
    throw new SourceError(declaration, `${method.label}: ${written} is a context. Mark it @Ctx().`);
  }
  if (declaration.dotDotDotToken) throw new SourceError(declaration, `${path} is a rest parameter. Make it an array.`);
  resolver.follow(declaration);
  const type = resolver.checker.getTypeOfSymbol(symbol);
  const read = reader.fields.field(name, type, [declaration], { node: declaration, path, depth: 0 }, true);
  const field = { ...read, bindings: readBindings(resolver, declaration.name, path) };
  if (declaration.initializer && field.default === undefined) return { ...field, computed: true };
  return declaration.questionToken ? { ...field, optional: true } : field;
}

/** The defaults in a destructuring pattern, at any depth. Approval rules need them to see what the method will get. */
function readBindings(resolver: Resolver, pattern: ts.BindingName, path: string, offset = 0): Bindings | undefined {
  if (ts.isIdentifier(pattern)) return undefined;
  const entries = pattern.elements.flatMap((element, index): [string, Bindings[string]][] => {
    if (!ts.isBindingElement(element)) return [];
    if (hasConstraints(element))
      throw new SourceError(element, `${path} has a constraint tag in its pattern. Put it on the field of the type.`);
    const { name, initializer, dotDotDotToken } = element;
    if (dotDotDotToken) return Object.entries(readBindings(resolver, name, path, offset + index) ?? {});
    const bindings = readBindings(resolver, name, path);
    if (!initializer && !bindings) return [];
    const key = ts.isArrayBindingPattern(pattern) ? String(offset + index) : keyOf(resolver, element);
    if (key === undefined)
      throw new SourceError(element, `${path} has a default under a computed key. Write the key out.`);
    const constant = constantOf(resolver, initializer);
    return [[key, { default: constant, computed: (initializer && constant === undefined) || undefined, bindings }]];
  });
  const twice = entries.find(([key], index) => entries.findIndex(([other]) => other === key) < index);
  if (twice) throw new SourceError(pattern, `${path} has two defaults for ${twice[0]}. Take it out once.`);
  return recordOf(new Map(entries));
}

function keyOf(resolver: Resolver, { propertyName, name }: ts.BindingElement): string | undefined {
  const key = propertyName ?? (name as ts.Identifier);
  return ts.isComputedPropertyName(key)
    ? (constantOf(resolver, key.expression) as string | undefined)?.toString()
    : key.text;
}

/** Names a destructured parameter after a `@param` that matches nothing else. Failing that, it is `options` or `items`. */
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
function annotate(
  resolver: Resolver,
  tool: ToolStamp,
  { label, declarations: [declaration] }: Method,
  warn: Warn,
): void {
  const parameters = parametersOf(declaration);
  const inside = (field: Field | null | undefined, name: string): Field | undefined => fieldInside(tool, field, name);
  const addDefaults = (holder: Field | null | undefined, pattern: ts.BindingName): void => {
    for (const [key, { name, initializer }] of bindingsOf(pattern)) {
      const field = (initializer || !ts.isIdentifier(name)) && inside(holder, key);
      if (!field) continue;
      addDefaults(field, name);
      if (!initializer) continue;
      const constant = constantOf(resolver, initializer);
      Object.assign(field, { optional: true, default: constant, filled: undefined });
      if (constant === undefined) Object.assign(field, { computed: true });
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

/** A field of an object, ready to be changed. A shared object type is copied first, so that its other uses do not change. */
function fieldInside({ definitions }: ToolStamp, holder: Field | null | undefined, name: string): Field | undefined {
  const type = holder?.type.kind === 'ref' ? definitions?.[holder.type.name] : holder?.type;
  if (type?.kind !== 'object' || !type.fields.some((field) => field.name === name)) return undefined;
  const fields = type.fields.map((field) => (field.name === name ? { ...field } : field));
  Object.assign(holder!, { type: { ...type, fields } });
  return fields.find((field) => field.name === name);
}
