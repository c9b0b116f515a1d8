import type { JsonSchema } from '../core/types';
import { isRecord } from '../schema/parse';
import { resolve } from '../schema/subschemas';

/** A shorter type is cheaper to repeat than to name. */
const WORTH_A_NAME = 60;

/** Prints the return types of tools as TypeScript. An object type that several of them have is named, and printed once. */
export class ReturnTypes {
  /** How often each object type occurs, by its whole text. */
  private readonly uses = new Map<string, number>();
  private readonly named = new Map<string, { readonly name: string; readonly body: string }>();

  /** @param shared The schemas whose common parts get names. Call `of` on these before reading `declarations`. */
  constructor(shared: readonly JsonSchema[]) {
    for (const schema of shared) {
      print(schema, schema, '', (whole, body) => {
        this.uses.set(whole, (this.uses.get(whole) ?? 0) + 1);
        return this.uses.get(whole) === 1 ? body() : whole;
      });
    }
  }

  get declarations(): string[] {
    return [...this.named.values()].map(({ name, body }) => `type ${name} = ${body}`);
  }

  of(schema: JsonSchema, toolName: string): string {
    const type = print(schema, schema, toolName.replace(/^(get|list|find)_?(?=.)/, ''), (whole, body, hint) => {
      if (whole.length < WORTH_A_NAME || (this.uses.get(whole) ?? 0) < 2) return body();
      if (!this.named.has(whole)) {
        const text = body();
        this.named.set(whole, { name: this.freeName(hint), body: text });
      }
      return this.named.get(whole)!.name;
    });
    return 'not' in schema ? 'void' : schema.optional ? `${type} | undefined` : type;
  }

  private freeName(hint: string): string {
    const stem = hint
      .replace(/(?:^|[^a-z\d]+)(.?)/gi, (_, letter: string) => letter.toUpperCase())
      .replace(/^(?![A-Z])/, 'T');
    return [...this.named.values()].some(({ name }) => name === stem) ? stem + this.named.size : stem;
  }
}

/**
 * Decides how an object type is printed: inline, or by name.
 * @param whole Its text with no names in it.
 * @param body Gives its text with names for the object types inside it.
 * @param hint What to call it.
 */
type Objects = (whole: string, body: () => string, hint: string) => string;

const INLINE: Objects = (whole) => whole;

function print(
  schema: unknown,
  root: JsonSchema,
  hint: string,
  objects: Objects,
  above: readonly unknown[] = [],
): string {
  if (!isRecord(schema)) return 'unknown';
  if (above.includes(schema)) return 'object /* recursive */';
  const inner = (part: unknown, name = hint, how = objects): string => print(part, root, name, how, [...above, schema]);
  const { $ref, anyOf, enum: values, type, items, prefixItems, format } = schema;
  if (typeof $ref === 'string') return inner(resolve(root, $ref), $ref.split('/').at(-1));
  if (Array.isArray(values)) return values.map((value) => JSON.stringify(value)).join(' | ');
  if (Array.isArray(anyOf)) return anyOf.map((option) => inner(option)).join(' | ');
  if (Array.isArray(type)) return type.map((one: unknown) => inner({ ...schema, type: one })).join(' | ');
  if (type === 'array' && Array.isArray(prefixItems)) return `[${prefixItems.map((item) => inner(item)).join(', ')}]`;
  if (type === 'array') return `${inner(items).replace(/^[^{].* \| .*|.*\} \| .*/s, '($&)')}[]`;
  if (type === 'string' && typeof format === 'string') return `string /* ${format} */`;
  if (type !== 'object') return type === 'integer' ? 'number' : typeof type === 'string' ? type : 'unknown';

  const { properties = {}, required = [], additionalProperties: rest } = schema;
  if (!rest && !Object.keys(properties as object).length) return 'object';

  const body = (how: Objects): string => {
    const fields = Object.entries(properties as Record<string, JsonSchema>).map(([name, field]) => {
      const key = /^[a-z_$][\w$]*$/i.test(name) ? name : JSON.stringify(name);
      const comment = typeof field.description === 'string' ? ` /* ${field.description.replace(/\s+/g, ' ')} */` : '';
      return `${key}${(required as string[]).includes(name) ? '' : '?'}: ${inner(field, name, how)}${comment}`;
    });
    return `{${[...fields, ...(rest ? [`[key: string]: ${inner(rest, hint, how)}`] : [])].join('; ')}}`;
  };
  return objects(body(INLINE), () => body(objects), hint);
}
