import type { JsonSchema } from '../../core/types';
import { referredTo, TypePrinter } from '../type-text';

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
  /** For a `json` control, the type of its value as TypeScript. */
  readonly shape?: string;
}

/** What each field holds. Only a `text` needs `null`, which the others can spell. */
export type Values = ReadonlyMap<string, string | null>;

export function fieldsOf(root: JsonSchema): Field[] {
  const { properties = {}, required = [] } = root;
  const resolved = (part: JsonSchema): JsonSchema =>
    (typeof part.$ref === 'string' && referredTo(root, part.$ref)) || part;
  return Object.entries(properties as Record<string, JsonSchema>).map(([name, schema]) => {
    const members = ((resolved(schema).anyOf ?? [schema]) as JsonSchema[]).map(resolved);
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
      shape: control === 'json' ? shapeOf(schema, root) : undefined,
    };
  });
}

function shapeOf(schema: JsonSchema, root: JsonSchema): string {
  const printer = new TypePrinter();
  return [printer.print(schema, '', root), ...printer.declarations].join('\n\n');
}

/** What a field holds. A choice that the tool no longer offers, as after an edit of its file, counts as empty. */
export function valueOf({ name, control, choices }: Field, values: Values): string | null {
  const value = values.get(name);
  return value === undefined || (control === 'choice' && !choices.includes(value!)) ? '' : value;
}

/** People also write `.5`, `5.`, `+5` and `05`, which JSON does not allow. No digit is lost. */
function jsonNumber(text: string): string {
  const [, sign, whole, fraction, exponent = ''] =
    /^(?:\+|(-))?(?=\.?\d)0*(\d*)\.?(\d*)(e[+-]?\d+)?$/i.exec(text) ?? [];
  return whole === undefined ? text : `${sign ?? ''}${whole || 0}${fraction && `.${fraction}`}${exponent}`;
}

/**
 * The arguments that a form's values stand for. An empty field is left out, unless it is a required string. What is
 * typed is kept as it is, so that the tool's own checks judge it and a long number loses no digit. Throws for a field
 * that should hold JSON and does not.
 */
export function argumentsOf(fields: readonly Field[], values: Values): string {
  const members = fields.flatMap((field) => {
    const { name, control, required } = field;
    const value = valueOf(field, values);
    const key = JSON.stringify(name);
    if (control === 'text' || value === null) return value === '' && !required ? [] : `${key}:${JSON.stringify(value)}`;
    if (!value.trim()) return [];
    const json = control === 'number' ? jsonNumber(value.trim()) : value.trim();
    parse(json, control === 'number' ? `${name} is not a number` : `${name} is not valid JSON`);
    return `${key}:${json}`;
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
