import { ts } from 'ts-morph';
import type { Constraints, Field, TypeNode } from '../../core/metadata';
import { FORMAT_NAMES, LIMITED_KINDS, mapLimited, NUMBER_FORMATS } from '../../core/metadata';
import { isInstalled } from '../project/files';
import { docsOf, GENERATED_FORMAT, jsonIn } from '../syntax/jsdoc';
import { fail, type ReadContext, type Site } from './context';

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

/**
 * Applies the declaration's constraint tags, each to the parts of the type that it fits, including union members and
 * array items.
 * @param isPart The type is one alternative of a union, so a tag that does not fit it may be meant for another.
 */
export function constrain(
  context: ReadContext,
  type: TypeNode,
  declaration: ts.Node | undefined,
  site: Site,
  isPart = false,
): void {
  if (declaration) for (const apply of checkConstraints(context, type, declaration, site, isPart)) apply();
}

/** Throws if a constraint tag is misspelt or does not fit the type. Returns a function for each change that they make. */
export function checkConstraints(
  { use, options }: ReadContext,
  type: TypeNode,
  declaration: ts.Node,
  { path }: Site,
  isPart = false,
): (() => void)[] {
  // Results are not validated, so their constraints are not shown.
  if (use === 'result') return [];
  const { tags } = docsOf(declaration);
  const source = declaration.getSourceFile();
  if (!source.isDeclarationFile) checkSpelling(declaration, path);
  return tags.flatMap(({ name: written, text }, index) => {
    const name = written === GENERATED_FORMAT ? 'format' : written;
    if (!isConstraint(name)) return [];
    const value = text.split('\n')[0]!.trim();
    const isNumberFormat = name === 'format' && NUMBER_FORMATS.includes(value);
    // An unknown format in an installed package is ignored, since the user cannot correct it.
    if (name === 'format' && !isNumberFormat && !FORMAT_NAMES.includes(value) && isInstalled(source.fileName))
      return [];
    const refuse = (fix: string): never => fail({ node: declaration, path }, `has the tag "@${name} ${value}". ${fix}`);
    if (tags.findIndex((tag) => tag.name === written) < index) refuse('It has that tag twice. Make them one.');

    const kinds = kindsLimitedBy(name, value);
    const parts: TypeNode[] = [];
    // `unknown` may stand for a type parameter, and then takes any tag.
    mapLimited(type, options.allowTypeParameters ? [...kinds, 'unknown'] : kinds, (part) => {
      parts.push(part);
      return part;
    });
    if (parts.length === 0 && !isPart && written === name)
      refuse(`It applies only to these types: ${kinds.join(', ')}.`);
    if (name === 'pattern' && parts.some((part) => templateLiteralNodes.has(part)))
      refuse('A template literal type has a pattern already. Use string.');
    if (isNumberFormat) return parts.map((part) => () => Object.assign(part, numberFormat(value, part)));
    const limit = parse(name, value, (what) => refuse(`Write ${what} after the tag, and any description before it.`));
    return parts.map((part) => () => Object.assign(part, { [name]: limit }));
  });
}

/** Throws for a tag that was meant as a constraint and would be ignored, such as `@min 1` or `@minimum: 1`. */
function checkSpelling(node: ts.Node, path: string): void {
  const { tags, description = '' } = docsOf(node);
  const signed = MISWRITTEN.exec(description)?.[1];
  if (signed) fail({ node, path }, `has the tag @${signed} with a sign after it. Write only a space before its value.`);
  const unknown = tags.find(({ name }) => !isConstraint(name) && LOOKALIKE.test(name))?.name;
  if (unknown) fail({ node, path }, `has the tag @${unknown}, which limits nothing. Use one of: ${TAGS.join(', ')}.`);
}

function kindsLimitedBy(name: keyof Constraints, value: string): readonly string[] {
  if (name !== 'format' || value.startsWith('date')) return LIMITED_KINDS[name];
  return NUMBER_FORMATS.includes(value) ? [...LIMITED_KINDS.minimum, 'string', 'literal'] : ['string'];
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

function fits(type: TypeNode, value: unknown): boolean {
  if (type.kind === 'union') return type.options.some((option) => fits(option, value));
  if (type.kind === 'array') return Array.isArray(value) && value.every((item) => fits(type.items, item));
  if (type.kind === 'literal') return type.value === value;
  if (type.kind === 'integer') return Number.isSafeInteger(value);
  return type.kind === (value === null ? 'null' : typeof value === 'object' ? undefined : typeof value);
}
