import type { JsonSchema } from '../../core/types';

/** One argument of a tool, as a form shows it. */
export interface Field {
  readonly name: string;
  /** A `text` is sent as a string. The others hold JSON. */
  readonly control: 'text' | 'choice' | 'number' | 'json';
  readonly type: string;
  readonly required: boolean;
  readonly description?: string;
  /** As JSON. */
  readonly choices: readonly string[];
  readonly placeholder: string;
}

export function fieldsOf({ properties = {}, required = [] }: JsonSchema): Field[] {
  return Object.entries(properties as Record<string, JsonSchema>).map(([name, schema]) => {
    const options = (schema.enum ?? (schema.type === 'boolean' ? [true, false] : [])) as unknown[];
    const isNumber = schema.type === 'number' || schema.type === 'integer';
    const control = options.length ? 'choice' : schema.type === 'string' ? 'text' : isNumber ? 'number' : 'json';
    return {
      name,
      control,
      type: [schema.format ?? schema.type ?? 'JSON'].flat().join(' | '),
      required: (required as string[]).includes(name),
      description: schema.description as string | undefined,
      choices: options.map((option) => JSON.stringify(option)),
      placeholder: 'default' in schema ? JSON.stringify(schema.default) : control === 'json' ? 'JSON' : '',
    };
  });
}

/**
 * The arguments that a form's values stand for. An empty field is left out, unless it is a required string. What is
 * typed is kept as it is, so that the tool's own checks judge it and a long number loses no digit.
 */
export function argumentsOf(fields: readonly Field[], values: ReadonlyMap<string, string>): string {
  const members = fields.flatMap(({ name, control, required }) => {
    const value = values.get(name) ?? '';
    if (control === 'text' ? !value && !required : !value.trim()) return [];
    return `${JSON.stringify(name)}:${control !== 'text' && isJson(value) ? value.trim() : JSON.stringify(value)}`;
  });
  return `{${members.join(',')}}`;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
