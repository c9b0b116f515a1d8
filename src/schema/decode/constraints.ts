import type { JsonSchema } from '../../core/types';
import { FORMATS } from '../formats';
import { messages, wanted } from '../messages';

/** One keyword of a schema. It lets values of other types pass, as JSON Schema does. */
export interface Constraint {
  holds(value: unknown): boolean;
  explain(value: unknown): string;
  /** Skipped for a value that has already failed, since a length limit may be what keeps this check fast. */
  readonly isCostly?: true;
}

type Numeric = number | bigint;

const NUMBER_TESTS = {
  minimum: (value: Numeric, limit: number): boolean => value >= limit,
  maximum: (value: Numeric, limit: number): boolean => value <= limit,
  exclusiveMinimum: (value: Numeric, limit: number): boolean => value > limit,
  exclusiveMaximum: (value: Numeric, limit: number): boolean => value < limit,
  multipleOf: isMultiple,
};

/** The keywords that limit a number. */
export const NUMBER_KEYWORDS = Object.keys(NUMBER_TESTS) as (keyof typeof NUMBER_TESTS)[];

function isMultiple(value: Numeric, factor: number): boolean {
  if (typeof value === 'bigint' && Number.isInteger(factor)) return value % BigInt(factor) === 0n;
  const quotient = Number(value) / factor;
  // Binary fractions are inexact: 0.07 / 0.01 is 7.000000000000001.
  const tolerance = Number.isInteger(factor) ? 0 : Math.abs(quotient) * 4 * Number.EPSILON;
  return !(Math.abs(quotient - Math.round(quotient)) > tolerance);
}

/** JSON Schema counts code points, where `length` counts an emoji twice. */
function countCharacters(value: unknown): number | undefined {
  if (typeof value !== 'string') return undefined;
  let count = 0;
  for (let index = 0; index < value.length; count++) index += value.codePointAt(index)! > 0xffff ? 2 : 1;
  return count;
}

const countItems = (value: unknown): number | undefined => (Array.isArray(value) ? value.length : undefined);

const SIZES = [
  ['minLength', countCharacters, NUMBER_TESTS.minimum],
  ['maxLength', countCharacters, NUMBER_TESTS.maximum],
  ['minItems', countItems, NUMBER_TESTS.minimum],
  ['maxItems', countItems, NUMBER_TESTS.maximum],
] as const;

/** The limits on numbers and sizes, which mean the same to every validator. */
export function limitsOf(schema: JsonSchema): Constraint[] {
  const constraints: Constraint[] = [];
  for (const keyword of NUMBER_KEYWORDS) {
    const [limit, test] = [schema[keyword], NUMBER_TESTS[keyword]];
    if (typeof limit !== 'number') continue;
    constraints.push({
      holds: (value) => (typeof value !== 'number' && typeof value !== 'bigint') || test(value, limit),
      explain: (value) => messages.expected(wanted[keyword](limit), value),
    });
  }
  for (const [keyword, measure, test] of SIZES) {
    const limit = schema[keyword];
    if (typeof limit !== 'number') continue;
    constraints.push({
      holds: (value) => test(measure(value) ?? limit, limit),
      explain: (value) => messages.wrongSize(wanted[keyword](limit), measure(value)!),
    });
  }
  return constraints;
}

/** `pattern` and `format`, on which validators differ. */
export function textRulesOf({ pattern, format }: JsonSchema): Constraint[] {
  const rule = (test: (text: string) => boolean, expectation: string): Constraint => ({
    holds: (value) => typeof value !== 'string' || test(value),
    explain: (value) => messages.expected(expectation, value),
    isCostly: true,
  });
  const constraints: Constraint[] = [];
  if (typeof pattern === 'string') {
    const expression = compilePattern(pattern);
    constraints.push(rule((text) => expression.test(text), wanted.pattern(pattern)));
  }
  const isFormatted = FORMATS.get(format as string);
  if (isFormatted) constraints.push(rule(isFormatted, wanted.format(format as string)));
  return constraints;
}

/** JSON Schema reads patterns as Unicode. That mode forbids needless escapes such as `\-`, which people do write. */
function compilePattern(pattern: string): RegExp {
  try {
    return new RegExp(pattern, 'u');
  } catch {
    return new RegExp(pattern);
  }
}
