import type { Fields } from './types';

const NUMERIC = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'];

/** The keywords that strict mode takes, for each type. */
const KEPT: Readonly<Record<string, readonly string[]>> = {
  string: ['pattern', 'format'],
  number: NUMERIC,
  integer: NUMERIC,
  array: ['minItems', 'maxItems'],
};

/** Keywords that move to the description when strict mode does not take them. The decoder still enforces them. */
const NOTED = [
  ...new Set(Object.values(KEPT).flat()),
  ...['minLength', 'maxLength', 'contentEncoding', 'contentMediaType', 'uniqueItems', 'contains', 'minContains'],
  ...['maxContains', 'minProperties', 'maxProperties', 'dependentRequired', 'not', 'deprecated', 'default', 'examples'],
];

const FORMATS = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid'];

/** Lookaround, backreferences and Unicode classes, which constrained decoding does not compile. */
export const ADVANCED_PATTERN = /\(\?<?[=!]|\\[1-9kpP]/;

/** A longer pattern beside a `format` is assumed to be a schema library's regex for that format. */
const MAX_PATTERN_BESIDE_FORMAT = 80;

/** The constraints of a schema with these types that strict mode takes. */
export function keptKeywords(schema: Fields, types: readonly string[]): Fields {
  const keywords = types.flatMap((type) => KEPT[type] ?? []).filter((keyword) => canKeep(keyword, schema));
  return Object.fromEntries(keywords.map((keyword) => [keyword, schema[keyword]]));
}

/** Whether a keyword tells the model nothing, like the bounds that zod puts on every integer. */
function isRedundant(keyword: string, schema: Fields): boolean {
  const value = schema[keyword];
  if (keyword === 'default') return value === undefined || value === null;
  if (keyword === 'pattern' && FORMATS.includes(schema.format as string)) {
    return typeof value !== 'string' || value.length > MAX_PATTERN_BESIDE_FORMAT;
  }
  if (keyword === 'minItems' || keyword === 'minLength') return !value;
  return value === undefined || value === false || Math.abs(value as number) === Number.MAX_SAFE_INTEGER;
}

function canKeep(keyword: string, schema: Fields): boolean {
  const value = schema[keyword];
  if (isRedundant(keyword, schema)) return false;
  if (keyword === 'format') return FORMATS.includes(value as string);
  return keyword === 'pattern' ? !ADVANCED_PATTERN.test(value as string) : typeof value === 'number';
}

/** The description, and after it the keywords that could not be sent. */
export function describe(schema: Fields, strict: Fields): string {
  const unsent = NOTED.filter((keyword) => !isRedundant(keyword, schema) && strict[keyword] === undefined);
  const notes = unsent.map((keyword) => {
    const value = schema[keyword];
    if (value === true && keyword !== 'default') return keyword;
    return `${keyword}: ${typeof value === 'string' && keyword !== 'default' ? value : JSON.stringify(value)}`;
  });
  const text = typeof schema.description === 'string' ? schema.description : '';
  if (notes.length === 0) return text;
  return text ? `${text} (${notes.join(', ')})` : notes.join(', ');
}
