import type { Original, Tally } from './data';

/** Standard JSON Schema, in one spelling for each meaning. */
export type Meaning = {
  type?: string;
  description?: string;
  properties?: Record<string, Meaning>;
  required?: string[];
  additionalProperties?: false;
  items?: Meaning;
  enum?: unknown[];
  default?: unknown;
  format?: string;
  maximum?: number;
};

const TYPES: Record<string, string | undefined> = { dict: 'object', float: 'number', tuple: 'array', any: undefined };

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function hasType(value: unknown, { type, items, enum: values, properties }: Meaning): boolean {
  if (values) return values.includes(value);
  if (type === 'array') return Array.isArray(value) && value.every((item) => hasType(item, items!));
  if (type === 'object')
    return isObject(value) && Object.entries(properties ?? {}).every(([name, field]) => hasType(value[name], field));
  return type === 'integer' ? Number.isInteger(value) : type === undefined || typeof value === type;
}

/**
 * What a BFCL schema means. An object that lists properties takes no others, as in BFCL's own checker. Keywords that
 * contradict their own schema have no TypeScript form, and are tallied.
 */
export function meaningOf(original: Original, tally: Tally, optional = false): Meaning {
  const type = original.type in TYPES ? TYPES[original.type] : original.type;
  const { description, properties, required = [], format, maximum } = original;
  const meaning: Meaning = { type, description: description?.trim() || undefined, format, maximum };
  if (type === 'array') {
    if (original.enum) tally.add('reread: an enum on an array, taken to list its items');
    if (original.items?.description)
      tally.add("left out: a description of an array's items, which has no place in a type");
    meaning.items = meaningOf({ type: 'any', enum: original.enum, ...original.items, description: undefined }, tally);
  } else if (original.enum?.every((value) => hasType(value, { type }))) meaning.enum = [...new Set(original.enum)];
  else if (original.enum) tally.add('left out: an enum whose values are of another type');
  if (required.some((name) => !properties?.[name]))
    tally.add('left out: a required list that names undeclared properties');
  if (properties) {
    const fields = Object.entries(properties).map(([name, field]) => [
      name,
      meaningOf(field, tally, !required.includes(name)),
    ]);
    meaning.properties = Object.fromEntries(fields) as Record<string, Meaning>;
    meaning.required = Object.keys(properties)
      .filter((name) => required.includes(name))
      .sort();
    meaning.additionalProperties = false;
  }
  if ('default' in original) {
    if (!optional) tally.add('left out: a default on something that cannot be omitted');
    else if (hasType(original.default, meaning)) meaning.default = original.default;
    else
      tally.add(
        `left out: a default ${original.default === null ? 'of null on a typed parameter' : 'outside its own type or enum'}`,
      );
  }
  return meaning;
}

/** One of our schemas in the same spelling: references followed, and `required` sorted. */
export function respell(schema: Record<string, unknown>, definitions = schema.$defs): Meaning {
  const { $ref, anyOf, ...rest } = schema as Meaning & { $ref?: string; anyOf?: Meaning[]; $defs?: unknown };
  delete rest.$defs;
  if ($ref) return respell((definitions as Record<string, Meaning>)[$ref.replace('#/$defs/', '')]!, definitions);
  if (anyOf?.length === 1) return { ...respell(anyOf[0]!, definitions), ...rest };
  if (rest.items) rest.items = respell(rest.items, definitions);
  if (rest.properties) {
    rest.properties = Object.fromEntries(
      Object.entries(rest.properties).map(([name, field]) => [name, respell(field, definitions)]),
    );
    rest.required = (rest.required ?? []).toSorted();
  }
  return { ...rest, ...(anyOf && { anyOf }) };
}
