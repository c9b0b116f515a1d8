import { ts } from 'ts-morph';
import {
  type Constraints,
  type Field,
  FORMAT_NAMES,
  LIMITED_KINDS,
  mapLimited,
  NUMBER_FORMATS,
  type TypeNode,
} from '../../core/metadata';
import { docsOf, GENERATED_FORMAT } from '../syntax/jsdoc';
import { isInstalled } from '../project/files';
import { SourceError } from '../project/problem';

const TAGS = Object.keys(LIMITED_KINDS);
const LOOKALIKE = /^(?:min|max|exclusive|multiple|unique|pattern$|format$|regexp?$)/i;
const MISWRITTEN = new RegExp(`(?:^|\\s)@(${TAGS.join('|')})[:=(]`);

/** String nodes whose pattern comes from a template literal type. A `@pattern` tag must not replace it. */
export const templateLiteralNodes = new WeakSet<TypeNode>();

export function isConstraint(tag: string): tag is keyof Constraints {
  return Object.hasOwn(LIMITED_KINDS, tag);
}

export function hasConstraints(declaration: ts.Node): boolean {
  return docsOf(declaration).tags.some(({ name }) => isConstraint(name) || name === GENERATED_FORMAT);
}

interface Target {
  /** What to call it in an error. */
  readonly path: string;
  /** It is one alternative of a union, so a tag that does not fit it may be meant for another. */
  readonly isPart: boolean;
  /** `unknown` may stand for a type parameter, and so takes any tag. */
  readonly allowTypeParameters?: boolean;
}

/**
 * Checks the declaration's constraint tags against the type. Returns a function that applies them, each to the parts
 * of the type that it fits, including union members and array items.
 */
export function constraintsFor(
  type: TypeNode,
  declaration: ts.Node | undefined,
  { path, isPart, allowTypeParameters }: Target,
): () => void {
  const { tags, description = '' } = docsOf(declaration);
  const source = declaration?.getSourceFile();
  const miswritten = MISWRITTEN.exec(description)?.[1];
  if (miswritten && !source!.isDeclarationFile) {
    throw new SourceError(
      declaration!,
      `${path} has the tag @${miswritten} with a sign after it. Write only a space before its value.`,
    );
  }
  const changes = tags.flatMap(({ name: written, text }, index) => {
    const name = written === GENERATED_FORMAT ? 'format' : written;
    if (!isConstraint(name) && LOOKALIKE.test(name) && !source!.isDeclarationFile) {
      throw new SourceError(
        declaration!,
        `${path} has the tag @${name}, which limits nothing. Use one of: ${TAGS.join(', ')}.`,
      );
    }
    const value = text.split('\n')[0]!.trim();
    const isNumeric = name === 'format' && NUMBER_FORMATS.includes(value);
    // An unknown format in an installed package is ignored, since the user cannot correct it.
    const isUnenforceable =
      name === 'format' && !isNumeric && !FORMAT_NAMES.includes(value) && isInstalled(source!.fileName);
    if (!isConstraint(name) || isUnenforceable) return [];
    const refuse = (fix: string): never => {
      throw new SourceError(declaration!, `${path} has the tag "@${name} ${value}". ${fix}`);
    };
    if (tags.findIndex((tag) => tag.name === written) < index) refuse('It has that tag twice. Make them one.');
    const kinds = isNumeric
      ? [...LIMITED_KINDS.minimum, 'string', 'literal']
      : name === 'format' && !value.startsWith('date')
        ? ['string']
        : LIMITED_KINDS[name];
    const parts: TypeNode[] = [];
    mapLimited(type, allowTypeParameters ? [...kinds, 'unknown'] : kinds, (part) => (parts.push(part), part));
    if (parts.length === 0 && !isPart && written === name)
      refuse(`It applies only to these types: ${kinds.join(', ')}.`);
    if (name === 'pattern' && parts.some((part) => templateLiteralNodes.has(part)))
      refuse('A template literal type has a pattern already. Use string.');
    if (isNumeric) return parts.map((part) => () => Object.assign(part, numberFormat(value, part)));
    const limit = parse(name, value, (expected) =>
      refuse(`Write ${expected} after the tag, and any description before it.`),
    );
    return parts.map((part) => () => Object.assign(part, { [name]: limit }));
  });
  return () => changes.forEach((change) => change());
}

/** OpenAPI's formats for numbers. An `int64` in a string is its digits. */
function numberFormat(
  format: string,
  { kind, minimum = -Infinity, maximum = Infinity, pattern }: TypeNode,
): Partial<TypeNode> {
  if (!format.startsWith('int') || kind === 'literal') return {};
  if (kind === 'string') return { pattern: pattern ?? '^-?\\d+$' };
  const range = format === 'int32' && {
    minimum: Math.max(minimum, -(2 ** 31)),
    maximum: Math.min(maximum, 2 ** 31 - 1),
  };
  return { ...(kind === 'number' && { kind: 'integer' }), ...range };
}

function parse(name: keyof Constraints, value: string, refuse: (expected: string) => never): string | number {
  if (name === 'format')
    return FORMAT_NAMES.includes(value) ? value : refuse(`one of ${[...FORMAT_NAMES, ...NUMBER_FORMATS].join(', ')}`);
  if (name === 'pattern') return isPattern(value) ? value : refuse('a regular expression');
  const number = value ? Number(value.replaceAll('_', '')) : NaN;
  if (name === 'multipleOf') return number > 0 && number < Infinity ? number : refuse('a number above 0');
  if (LIMITED_KINDS[name].includes('number')) return Number.isFinite(number) ? number : refuse('a number');
  return Number.isInteger(number) && number >= 0 ? number : refuse('a whole number');
}

function isPattern(text: string): boolean {
  try {
    return text !== '' && !!new RegExp(text);
  } catch {
    return false;
  }
}

/** The field with the `@default` tag of one of its declarations. A default that does not fit the type goes in the description. */
export function withDefaultTag(field: Field, declarations: readonly ts.Node[]): Field {
  const text = declarations
    .flatMap((one) => docsOf(one).tags)
    .find(({ name }) => /^default(?:Value)?$/.test(name))?.text;
  if (!text) return field;
  const bare = text.replace(/^`(.*)`$/s, '$1');
  const word =
    /^'(.*)'$/s.exec(bare)?.[1] ?? (/^[^\s"()]+$/.test(bare) && !/^(?:null|undefined)$/.test(bare) ? bare : undefined);
  const value = [jsonIn(bare), word].find((one) => one !== undefined && fits(field.type, one));
  if (value === undefined)
    return { ...field, description: [field.description, `Default: ${text}`].filter(Boolean).join('\n') };
  const isInClass = declarations.some((one) => ts.isClassElement(one));
  return field.optional || isInClass
    ? { ...field, stated: value }
    : { ...field, optional: true, default: value, filled: 'default' };
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function fits(type: TypeNode, value: unknown): boolean {
  if (type.kind === 'union') return type.options.some((option) => fits(option, value));
  if (type.kind === 'array') return Array.isArray(value) && value.every((item) => fits(type.items, item));
  if (type.kind === 'literal') return type.value === value;
  if (type.kind === 'integer') return Number.isSafeInteger(value);
  return type.kind === (value === null ? 'null' : typeof value === 'object' ? undefined : typeof value);
}
