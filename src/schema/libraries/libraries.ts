import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { ConfigError } from '../../core/errors';
import { memo } from '../../core/memo';
import { type Awaitable, type JsonSchema, own } from '../../core/types';
import type { Leniency, Verdict } from '../describe/revival';
import { FORMATS } from '../formats';
import { isRecord } from '../parse';
import { mapSubschemas } from '../subschemas';

/* What each schema library needs beyond Standard Schema. */

/* eslint-disable @typescript-eslint/no-explicit-any -- Their types must not become a dependency. */

/** @template Helper The part of the library that the build step imported, where a schema alone is not enough. */
export interface Library<Schema = any, Helper = any> {
  /** The JSON Schema of its input. Rules that have no keyword are left out, and types that JSON lacks throw. */
  describe(schema: Schema, helper: Helper): JsonSchema;
  validate(schema: Schema, value: unknown, helper: Helper, side?: 'input'): Awaitable<Verdict>;
  /** The schemas of an object's fields, unless it is transformed as a whole. */
  fields?(schema: Schema): object | undefined;
  /** Whether it has rules that speak of several fields. */
  hasRules?(schema: Schema): boolean;
  item?(schema: Schema): unknown;
}

/** Marks the text that becomes a `Date` or a `bigint` before the library sees it. */
export const SENT_AS = 'x-toolhand';

/** Marks a part that accepts more than its JSON Schema says. Its value is a `Leniency`. */
export const LENIENT = 'x-toolhand-lenient';

function sentAs(type: string): JsonSchema {
  if (type === 'date') return { type: 'string', format: 'date-time', [SENT_AS]: type };
  if (type === 'bigint') return { type: 'string', pattern: '^-?\\d+$', [SENT_AS]: type };
  throw new Error(`JSON has no ${type}`);
}

function convert(schema: any, helper: any, libraryOptions?: Record<string, unknown>): JsonSchema {
  const target = 'draft-2020-12';
  const converter = (schema as Partial<StandardJSONSchemaV1> | undefined)?.['~standard']?.jsonSchema;
  if (converter) return converter.input({ target, libraryOptions });
  if (helper) return helper(schema, { target, io: 'input', typeMode: 'input', ...libraryOptions });
  throw new Error('it is not a Standard Schema that gives its JSON Schema, as zod 4.2 and ArkType do');
}

const standard: Library = {
  describe: convert,
  validate(schema: StandardSchemaV1, value, _helper, side) {
    const verdict = schema['~standard'].validate(value);
    if (!side) return verdict;
    const asSent = (settled: Verdict): Verdict => (settled.issues ? settled : { value });
    return 'then' in verdict ? verdict.then(asSent) : asSent(verdict);
  },
};

const NOT_JSON = /^(?:date|bigint|map|set|symbol|function|custom|nan|promise|void|undefined|file)$/;

function leniencyInZod({ type, coerce, in: input }: any): Leniency | undefined {
  if (type === 'pipe' && input._zod.def.type === 'transform') return 'preprocess';
  return type === 'catch' || coerce ? 'repair' : undefined;
}

const zod: Library = {
  ...standard,
  describe: (schema, helper) =>
    convert(schema, helper, {
      unrepresentable: 'any',
      override({ zodSchema, jsonSchema }: any) {
        const { def } = zodSchema._zod;
        if (NOT_JSON.test(def.type)) Object.assign(jsonSchema, sentAs(def.type));
        const leniency = leniencyInZod(def);
        if (leniency) jsonSchema[LENIENT] = leniency;
      },
    }),
  fields: (schema) => schema._zod.def.shape,
  hasRules: (schema) => schema._zod.def.checks?.length > 0,
  item: (schema) => schema._zod.def.element,
};

const valibot: Library = {
  ...standard,
  describe(schema, helper) {
    const described = convert(schema, helper, {
      errorMode: 'ignore',
      overrideSchema({ valibotSchema, jsonSchema, errors }: any) {
        const { type, entries = {}, item, value, wrapped } = valibotSchema;
        if (errors && (NOT_JSON.test(type) || type === 'instance')) return { ...jsonSchema, ...sentAs(type) };
        // This hook is not called for a pipe, so a fallback around one is seen only from its parent.
        for (const key of Object.keys(entries)) markFallback(entries[key], jsonSchema.properties?.[key]);
        markFallback(item, jsonSchema.items);
        markFallback(value, jsonSchema.additionalProperties);
        markFallback(wrapped, jsonSchema);
        markFallback(valibotSchema, jsonSchema);
        return undefined;
      },
    });
    markFallback(schema, described);
    return described;
  },
  fields: (schema) => (isTransformed(schema) ? undefined : schema.entries),
  hasRules: (schema) => stepsOf(schema).filter(({ kind }) => kind !== 'metadata').length > 1,
  item: (schema) => (isTransformed(schema) ? undefined : schema.item),
};

function markFallback(schema: any, described: unknown): void {
  if (schema && 'fallback' in schema && isRecord(described)) described[LENIENT] = 'repair' satisfies Leniency;
}

/** A valibot schema and the steps after it, through pipes inside pipes. */
const stepsOf = (schema: any): any[] => schema.pipe?.flatMap(stepsOf) ?? [schema];
const isTransformed = (schema: any): boolean => stepsOf(schema).some(({ kind }) => kind === 'transformation');

const arktype: Library = {
  ...standard,
  describe: (schema) =>
    convert(schema, undefined, {
      fallback: {
        default: ({ code, base, domain, proto }: any) =>
          /^(?:date|domain|proto|unit)$/.test(code) ? { ...base, ...sentAs(domain ?? proto?.name ?? code) } : base,
      },
    }),
  fields: (schema) =>
    schema.json.domain === 'object'
      ? Object.fromEntries(
          schema.props.map((prop: any) => [prop.key, 'default' in prop ? defaulted(prop) : prop.value]),
        )
      : undefined,
  hasRules: (schema) => 'predicate' in schema.json,
  item: (schema) => (schema.json.sequence ? schema.structure.sequence.variadic : undefined),
};

/** ArkType keeps a default on the object, and not on the field's own schema. */
function defaulted({ value: schema, default: given }: any): object {
  const fallback = (): unknown => (typeof given === 'function' ? given() : given);
  return {
    '~standard': {
      jsonSchema: { input: () => ({ ...arktype.describe(schema, undefined), default: fallback() }) },
      validate: (value: unknown) => schema['~standard'].validate(value === undefined ? fallback() : value),
    },
  };
}

/** A TypeBox schema is a JSON Schema of an older draft, with a few types of its own. */
export const typebox: Library = {
  describe(root, Value) {
    const $defs: Record<string, JsonSchema> = {};
    const visit = (schema: JsonSchema): JsonSchema => {
      const { $id, $defs: _inner, additionalItems: _closed, ...copy } = mapSubschemas(schema, visit, true);
      const { type, items, $ref, patternProperties } = copy;
      if (typeof type === 'string' && !/^(?:string|number|integer|boolean|null|array|object)$/.test(type)) {
        return { description: copy.description, ...sentAs(type.toLowerCase()) };
      }
      const format = copy.format as string;
      const isForeign = type === 'string' && format && !FORMATS.has(format) && Symbol.for('TypeBox.Kind') in schema;
      if (isForeign && [...Value.Errors(schema, '')].some(({ message }) => message.startsWith('Unknown format')))
        throw new ConfigError(`TypeBox has no format ${format}. Add it with FormatRegistry.Set, or use a pattern.`);
      if (typeof $ref === 'string') copy.$ref = `#/$defs/${encodeURIComponent($ref.replaceAll('/', '~1'))}`;
      if (Array.isArray(items)) Object.assign(copy, { prefixItems: items, items: undefined, maxItems: items.length });
      // `Value.Default` supplies a field that has a default.
      const isNeeded = (name: string): boolean => own(own(copy.properties, name), 'default') === undefined;
      if (Array.isArray(copy.required)) copy.required = copy.required.filter(isNeeded);
      const values = own(patternProperties, '^(.*)$') ?? own(patternProperties, '^.*$');
      if (values) Object.assign(copy, { additionalProperties: values, patternProperties: undefined });
      if (typeof $id === 'string') $defs[$id] = copy;
      return copy;
    };
    const schema = visit(root);
    return JSON.parse(JSON.stringify({ ...schema, $defs })) as JsonSchema;
  },
  validate(source, given, Value, side) {
    const schema = Symbol.for('TypeBox.Kind') in source ? withoutFormats(source) : source;
    const value: unknown = Value.Default(schema, Value.Clone(given));
    if (Value.Check(schema, value)) return { value: side ? value : Value.Decode(schema, value) };
    const pathOf = (pointer: string): PropertyKey[] =>
      pointer
        .split('/')
        .slice(1)
        .map((step) => (/^\d+$/.test(step) ? Number(step) : step));
    const errors = [...Value.Errors(schema, value)];
    return {
      issues: errors.map(({ path, instancePath, message }) => ({ path: pathOf(path ?? instancePath), message })),
    };
  },
  fields: (schema) => (Symbol.for('TypeBox.Transform') in schema || '~codec' in schema ? undefined : schema.properties),
  hasRules: (schema) => '~refine' in schema || 'minProperties' in schema || 'maxProperties' in schema,
  item: (schema) => schema.items,
};

/** Before version 1, TypeBox fails each format that the app has not registered. The decoder checks those that it knows. */
const withoutFormats: (schema: object) => object = memo((schema: any) => {
  const visit = (part: unknown): unknown =>
    Array.isArray(part) ? part.map(visit) : isRecord(part) ? withoutFormats(part) : part;
  const copy = { ...schema };
  for (const key of Object.keys(copy)) if (key !== 'default') copy[key] = visit(copy[key]);
  if (FORMATS.has(copy.format)) delete copy.format;
  return copy;
});

export function libraryOf(schema: any): Library {
  const vendor: unknown = schema?.['~standard']?.vendor;
  if (vendor === 'zod' && schema._zod) return zod;
  if (vendor === 'valibot') return valibot;
  if (vendor === 'arktype') return arktype;
  return isRecord(schema) && (Symbol.for('TypeBox.Kind') in schema || '~kind' in schema) ? typebox : standard;
}
