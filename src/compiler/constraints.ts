import type { ts } from 'ts-morph';
import { type Constraints, FORMAT_NAMES, type TypeNode } from '../core/metadata';
import { docsOf } from './docs';
import { Refusal } from './problem';

const NUMBERS = ['number', 'integer', 'bigint'];
const LISTS = ['array', 'tuple'];

/** The kinds of type that each tag can limit. */
const TARGETS: Readonly<Record<keyof Constraints, readonly string[]>> = {
  minimum: NUMBERS,
  maximum: NUMBERS,
  exclusiveMinimum: NUMBERS,
  exclusiveMaximum: NUMBERS,
  multipleOf: NUMBERS,
  minLength: ['string'],
  maxLength: ['string'],
  pattern: ['string'],
  format: ['string', 'date'],
  minItems: LISTS,
  maxItems: LISTS,
};

export function isConstraint(tag: string): tag is keyof Constraints {
  return Object.hasOwn(TARGETS, tag);
}

export function hasConstraints(declaration: ts.Node): boolean {
  return docsOf(declaration).tags.some(({ name }) => isConstraint(name));
}

interface Target {
  /** What to call it in an error. */
  readonly path: string;
  /** It is one alternative of a union, so a tag that does not fit it may be meant for another. */
  readonly isPart: boolean;
  /** `unknown` may stand for a type parameter, and so takes any tag. */
  readonly lenient?: boolean;
}

/** Puts the declaration's constraint tags on the parts of the type that they limit, through unions and into arrays. */
export function constrain(type: TypeNode, declaration: ts.Node | undefined, { path, isPart, lenient }: Target): void {
  for (const { name, text } of docsOf(declaration).tags) {
    if (!isConstraint(name) && /^(min|max)/i.test(name) && !declaration!.getSourceFile().isDeclarationFile) {
      throw new Refusal(
        declaration!,
        `${path} has the tag @${name}, which limits nothing. Use one of: ${Object.keys(TARGETS).join(', ')}.`,
      );
    }
    if (!isConstraint(name)) continue;
    const value = text.split('\n')[0]!.trim();
    const refuse = (fix: string): never => {
      throw new Refusal(declaration!, `${path} has the tag "@${name} ${value}". ${fix}`);
    };
    const parts = partsOf(type, lenient ? [...TARGETS[name], 'unknown'] : TARGETS[name]);
    if (parts.length === 0 && !isPart) refuse(`It applies only to these types: ${TARGETS[name].join(', ')}.`);
    const limit = parse(name, value, (expected) =>
      refuse(`Write ${expected} after the tag, and any description before it.`),
    );
    for (const part of parts) Object.assign(part, { [name]: limit });
  }
}

function partsOf(type: TypeNode, kinds: readonly string[]): TypeNode[] {
  if (kinds.includes(type.kind)) return [type];
  if (type.kind === 'union') return type.options.flatMap((option) => partsOf(option, kinds));
  return type.kind === 'array' ? partsOf(type.items, kinds) : [];
}

function parse(name: keyof Constraints, value: string, refuse: (expected: string) => never): string | number {
  if (name === 'format') return FORMAT_NAMES.includes(value) ? value : refuse(`one of ${FORMAT_NAMES.join(', ')}`);
  if (name === 'pattern') return isPattern(value) ? value : refuse('a regular expression');
  const number = value ? Number(value.replaceAll('_', '')) : NaN;
  if (name === 'multipleOf') return number > 0 && number < Infinity ? number : refuse('a number above 0');
  if (TARGETS[name] === NUMBERS) return Number.isFinite(number) ? number : refuse('a number');
  return Number.isInteger(number) && number >= 0 ? number : refuse('a whole number');
}

function isPattern(text: string): boolean {
  try {
    return text !== '' && !!new RegExp(text);
  } catch {
    return false;
  }
}
