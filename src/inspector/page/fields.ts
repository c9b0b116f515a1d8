import type { JsonSchema } from '../../core/types';

/** One argument of a tool, as a form shows it. */
export interface Field {
  readonly name: string;
  /** A `text` is sent as a string. The others hold JSON. */
  readonly control: 'text' | 'choice' | 'number' | 'json';
  readonly type: string;
  readonly required: boolean;
  readonly nullable: boolean;
  readonly description?: string;
  /** As JSON. */
  readonly choices: readonly string[];
  readonly placeholder: string;
}

/** What each field holds. Only a `text` needs `null`, which the others can spell. */
export type Values = ReadonlyMap<string, string | null>;

export function fieldsOf({ properties = {}, required = [] }: JsonSchema): Field[] {
  return Object.entries(properties as Record<string, JsonSchema>).map(([name, schema]) => {
    const members = (schema.anyOf ?? [schema]) as JsonSchema[];
    const types = members.flatMap((member) => (member.type ?? 'JSON') as string | string[]);
    const nullable = types.includes('null');
    const only = (...kinds: string[]): boolean => types.every((type) => type === 'null' || kinds.includes(type));
    const listed = members.filter(({ type }) => type !== 'null').map((member) => member.enum as unknown[] | undefined);
    const options = listed.every(Boolean) ? listed.flat() : only('boolean') ? [true, false] : [];
    const control = options.length ? 'choice' : only('string') ? 'text' : only('number', 'integer') ? 'number' : 'json';
    return {
      name,
      control,
      type: (schema.format as string | undefined) ?? [...new Set(types)].join(' | '),
      required: (required as string[]).includes(name),
      nullable,
      description: schema.description as string | undefined,
      choices: [...new Set(nullable ? [...options, null] : options)].map((option) => JSON.stringify(option)),
      placeholder: 'default' in schema ? JSON.stringify(schema.default) : control === 'json' ? 'JSON' : '',
    };
  });
}

/**
 * The arguments that a form's values stand for. An empty field is left out, unless it is a required string. What is
 * typed is kept as it is, so that the tool's own checks judge it and a long number loses no digit. Throws for a field
 * that should hold JSON and does not.
 */
export function argumentsOf(fields: readonly Field[], values: Values): string {
  const members = fields.flatMap(({ name, control, required }) => {
    const value = values.has(name) ? (values.get(name) as string | null) : '';
    const key = JSON.stringify(name);
    if (control === 'text' || value === null) return value === '' && !required ? [] : `${key}:${JSON.stringify(value)}`;
    if (!value.trim()) return [];
    parse(value, control === 'number' ? `${name} is not a number` : `${name} is not valid JSON`);
    return `${key}:${value.trim()}`;
  });
  return `{${members.join(',')}}`;
}

/** The values that stand for these arguments. Throws rather than lose any part of them. */
export function valuesOf(fields: readonly Field[], json: string): Values {
  const given = parse(json);
  if (typeof given !== 'object' || !given || Array.isArray(given)) throw new Error('The arguments must be an object.');
  const long = json.match(/\d{16,}/g)?.find((digits) => !JSON.stringify(given).includes(digits));
  if (long) throw new Error(`The form would round ${long}. Run it as JSON.`);
  const entries = Object.entries(given).map(([name, value]): [string, string | null] => {
    const { control, choices, required, nullable } = fields.find((field) => field.name === name) ?? {};
    const text = JSON.stringify(value);
    const isText = value === null ? nullable : typeof value === 'string' && (value || required);
    if (control === 'text' ? !isText : !control || (control === 'choice' && !choices!.includes(text)))
      throw new Error(`The form cannot hold this ${name}. Change it, or run it as JSON.`);
    return [name, control === 'text' ? (value as string | null) : text];
  });
  return new Map(entries);
}

export function parse(text: string, complaint = 'This is not valid JSON'): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`${complaint}: ${(cause as Error).message}`, { cause });
  }
}
