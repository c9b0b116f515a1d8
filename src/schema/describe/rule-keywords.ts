import type { JsonSchema } from '../../core/types';
import { notes } from '../messages';
import { explain, isBuiltIn, type PropertyRules, type Rule } from '../classes/validator';

/** A rule as schema keywords, or `undefined` where its options leave no exact form. */
type Translation = (...constraints: never[]) => JsonSchema | undefined;

export const literally = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
const text = (keywords: JsonSchema): JsonSchema => ({ type: 'string', ...keywords });
const plain =
  (keywords: JsonSchema): Translation =>
  (...options: unknown[]) =>
    options.every((option) => option === undefined) ? text(keywords) : undefined;
const listed = (values: readonly unknown[]): JsonSchema | undefined =>
  values.every((value) => value === null || ['string', 'number', 'boolean'].includes(typeof value))
    ? { enum: [...new Set(values)].filter((value) => value !== null) }
    : undefined;

const TRANSLATIONS: Readonly<Record<string, Translation>> = {
  isString: () => text({}),
  isBoolean: () => ({ type: 'boolean' }),
  isArray: () => ({ type: 'array' }),
  isObject: () => ({ type: 'object' }),
  isInt: () => ({ type: 'integer' }),
  isNumber: ({ maxDecimalPlaces }: { maxDecimalPlaces?: number } = {}) =>
    maxDecimalPlaces === undefined
      ? { type: 'number' }
      : { type: 'number', multipleOf: Number(`1e-${maxDecimalPlaces}`) },
  min: (minimum: number) => ({ type: 'number', minimum }),
  max: (maximum: number) => ({ type: 'number', maximum }),
  isPositive: () => ({ type: 'number', exclusiveMinimum: 0 }),
  isNegative: () => ({ type: 'number', exclusiveMaximum: 0 }),
  isDivisibleBy: (multipleOf: number) => ({ type: 'number', multipleOf }),
  isLatitude: () => ({ type: 'number', minimum: -90, maximum: 90 }),
  isLongitude: () => ({ type: 'number', minimum: -180, maximum: 180 }),
  minLength: (minLength: number) => text({ minLength }),
  maxLength: (maxLength: number) => text({ maxLength }),
  isLength: (minLength: number, maxLength?: number) =>
    text(maxLength === undefined ? { minLength } : { minLength, maxLength }),
  matches: (pattern: RegExp | string, modifiers?: string) => {
    const { source, flags } = new RegExp(pattern, typeof pattern === 'string' ? modifiers : undefined);
    return /[imsvy]/.test(flags) ? undefined : text({ pattern: source });
  },
  contains: (seed: string) => text({ pattern: literally(seed) }),
  isAlpha: plain({ pattern: '^[A-Za-z]+$' }),
  isAlphanumeric: plain({ pattern: '^[A-Za-z0-9]+$' }),
  isMongoId: plain({ pattern: '^[0-9A-Fa-f]{24}$' }),
  isMilitaryTime: plain({ pattern: '^([01]\\d|2[0-3]):[0-5]\\d$' }),
  isEmail: () => text({ format: 'email' }),
  isUrl: () => text({ format: 'uri' }),
  isUuid: () => text({ format: 'uuid' }),
  isFqdn: () => text({ format: 'hostname' }),
  isRFC3339: () => text({ format: 'date-time' }),
  isIp: (version?: string | number) => (version ? text({ format: `ipv${version}` }) : undefined),
  arrayMinSize: (minItems: number) => ({ type: 'array', minItems }),
  arrayMaxSize: (maxItems: number) => ({ type: 'array', maxItems }),
  arrayNotEmpty: () => ({ type: 'array', minItems: 1 }),
  arrayUnique: () => ({ type: 'array', uniqueItems: true }),
  isNotEmptyObject: () => ({ type: 'object', minProperties: 1 }),
  equals: (value: unknown) => listed([value]),
  isIn: listed,
  isEnum: (entity: Record<string, unknown>) =>
    listed(Object.keys(entity).flatMap((key) => (Number.isNaN(parseInt(key)) ? [entity[key]] : []))),
};

/** Rules that say no more than the declared type does, or that are shown by other means. */
const IMPLIED = new Set(['isDate', 'isInstance', 'isDefined', 'isNotEmpty']);

/** Whether the rule is certain to refuse a missing value or a `null`, as nearly all of the library's own do. */
export function refuses(rule: Rule, value: null | undefined): boolean {
  const [given] = (rule.metadata.constraints ?? []) as unknown[];
  if (rule.metadata.validateIf || !isBuiltIn(rule) || rule.name === 'isEmpty') return false;
  if (rule.name === 'equals' || rule.name === 'isIn') return ![given].flat().includes(value);
  return rule.name === 'notEquals' || rule.name === 'isNotIn' ? [given].flat().includes(value) : true;
}

/**
 * A property's schema with its rules shown: as keywords where there are some, or else as sentences.
 * @param isParsed The rules speak of what a transform makes of the text, and so are all sentences.
 */
export function showRules(
  declared: JsonSchema,
  { rules, conditions, optional, nested }: PropertyRules,
  isParsed: boolean,
): [JsonSchema, string[]] {
  const always = conditions.length === 0;
  const takesNull = !always || optional || !(nested || rules.some((rule) => refuses(rule, null)));
  let schema = takesNull ? declared : withoutNull(declared);
  const sentences: string[] = [];
  // Decorators run from the bottom up.
  for (const rule of rules.toReversed()) {
    const { constraints = [], each, validateIf } = rule.metadata;
    if (!always || validateIf) continue;
    const keywords = rule.name === 'isNotEmpty' ? text({ minLength: 1 }) : translate(rule.name, constraints);
    const narrow = (target: JsonSchema): JsonSchema | undefined =>
      narrowed(target, keywords!, rule.name !== 'isNotEmpty');
    const shown = keywords && !isParsed && (each ? withinItems(schema, narrow) : narrow(schema));
    if (shown) schema = shown;
    else if (!IMPLIED.has(rule.name)) sentences.push(...sentenceFor(rule));
  }
  return [schema, sentences];
}

function translate(name: string, constraints: unknown[]): JsonSchema | undefined {
  try {
    return Object.hasOwn(TRANSLATIONS, name) ? TRANSLATIONS[name]!(...(constraints as never[])) : undefined;
  } catch {
    return undefined; // The app's own rule, under the name of a built-in one.
  }
}

function withoutNull(schema: JsonSchema): JsonSchema {
  const options = schema.anyOf as JsonSchema[] | undefined;
  return options?.some(({ type }) => type === 'null')
    ? { anyOf: options.filter(({ type }) => type !== 'null') }
    : schema;
}

function withinItems(
  schema: JsonSchema,
  narrow: (schema: JsonSchema) => JsonSchema | undefined,
): JsonSchema | undefined {
  if (schema.anyOf) return narrowOptions(schema, (option) => withinItems(option, narrow), true);
  if (schema.type !== 'array') return narrow(schema);
  const items = schema.prefixItems ? undefined : narrow(withoutNull(schema.items as JsonSchema));
  return items && { ...schema, items };
}

/**
 * Adds the keywords to the options of a union, and keeps `null`. An `exclusive` rule removes the options of other
 * types.
 */
function narrowOptions(
  union: JsonSchema,
  narrow: (option: JsonSchema) => JsonSchema | undefined,
  exclusive: boolean,
): JsonSchema | undefined {
  const options = union.anyOf as JsonSchema[];
  const results = options.map((option) => (option.type === 'null' ? undefined : narrow(option)));
  if (!results.some(Boolean)) return undefined;
  return {
    anyOf: options.flatMap((option, index) => results[index] ?? (exclusive && option.type !== 'null' ? [] : option)),
  };
}

/** The schema with the keywords added, or `undefined` if they are for another type or clash with those it has. */
function narrowed(schema: JsonSchema, keywords: JsonSchema, exclusive: boolean): JsonSchema | undefined {
  if (schema.anyOf) return narrowOptions(schema, (option) => narrowed(option, keywords, exclusive), exclusive);
  if (schema.$ref) return keywords.type === 'object' && Object.keys(keywords).length === 1 ? schema : undefined;
  if (!exclusive && (schema.type === undefined || schema.enum || schema.format)) return undefined;
  const merged: Record<string, unknown> = { ...schema };
  for (const [keyword, value] of Object.entries(keywords)) {
    merged[keyword] = keyword in schema ? tighter(keyword, schema[keyword], value) : value;
    if (merged[keyword] === undefined) return undefined;
  }
  return merged;
}

function tighter(keyword: string, old: unknown, value: unknown): unknown {
  if (old === value) return old;
  if (keyword === 'enum')
    return (old as unknown[]).filter((item) => item === null || (value as unknown[]).includes(item));
  if (keyword === 'type')
    return [old, value].every((type) => type === 'number' || type === 'integer') ? 'integer' : undefined;
  if (/min/i.test(keyword)) return Math.max(old as number, value as number);
  return /max/i.test(keyword) ? Math.min(old as number, value as number) : undefined;
}

/** The rule's default message, if it is worded as a requirement, such as "must be an IBAN". */
function sentenceFor(rule: Rule): string[] {
  const { name, each = false, constraints = [] } = rule.metadata;
  const [first] = constraints as unknown[];
  if (name === 'minDate' || name === 'maxDate') return typeof first === 'function' ? [] : [notes[name](first as Date)];
  if (name === undefined) return [];
  try {
    const about = { property: '\0', targetName: '', object: {}, value: undefined, constraints };
    const message = explain({ ...rule, metadata: { ...rule.metadata, message: '' } }, about);
    const demand = /\0 ((?:must|should) .*?)\.?$/.exec(message)?.[1];
    return demand && !demand.includes('undefined') ? [notes.rule(demand.replaceAll('\0', 'it'), each)] : [];
  } catch {
    return []; // Its message needs a value. The rule still runs.
  }
}
