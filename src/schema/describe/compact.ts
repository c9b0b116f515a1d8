import type { JsonSchema } from '../../core/types';
import type { AnnotatedSchema } from './revival';
import { mapSubschemas } from '../subschemas';

const SCALARS: readonly unknown[] = ['string', 'number', 'integer', 'boolean', 'null'];
const PREFIX = '#/$defs/';

/** Converts an annotated schema to the plain JSON Schema that a model sees, in as few tokens as possible. */
export function compact({ $defs, ...root }: AnnotatedSchema): JsonSchema {
  const drafts = $defs as Record<string, AnnotatedSchema>;
  const uses = countUses(root, drafts);
  const kept: Record<string, JsonSchema> = {};
  const shown = new Map<string, JsonSchema>();
  const recursive = new Set<string>();

  /** A definition's body where that is shorter than references to it, or else a reference. */
  function use($ref: string): JsonSchema {
    const name = $ref.slice(PREFIX.length);
    if (shown.has(name)) {
      if (shown.get(name)!.$ref) recursive.add(name);
      return shown.get(name)!;
    }
    shown.set(name, { $ref });
    const body = show(drafts[name]!);
    const [count, size] = [uses.get(name)!, JSON.stringify(body).length];
    const referring = size + name.length + 14 + count * JSON.stringify({ anyOf: [{ $ref }] }).length;
    if (recursive.has(name) || referring < count * size) kept[name] = body;
    else shown.set(name, body);
    return shown.get(name)!;
  }

  function show(draft: AnnotatedSchema): JsonSchema {
    const { $ref, anyOf, ...rest } = mapSubschemas(draft, show, true);
    // Next to named fields it must stay, or the model would assume that no other fields are allowed.
    if (isEmpty(rest.additionalProperties) && !rest.properties) delete rest.additionalProperties;
    const options = typeof $ref === 'string' ? [use($ref)] : anyOf && mergeScalars(anyOf as JsonSchema[]);
    if (!options) return rest;
    const [only, second] = options as JsonSchema[];
    // Older drafts and strict mode allow nothing beside a `$ref`.
    return second || (only?.$ref && !isEmpty(rest)) ? { anyOf: options, ...rest } : { ...only, ...rest };
  }

  const schema = show(root);
  return isEmpty(kept) ? schema : { ...schema, $defs: kept };
}

function isEmpty(schema: unknown): boolean {
  return typeof schema === 'object' && Object.keys(schema!).length === 0;
}

function countUses(root: AnnotatedSchema, drafts: Record<string, AnnotatedSchema>): Map<string, number> {
  const uses = new Map<string, number>();
  const visit = (draft: AnnotatedSchema): AnnotatedSchema => {
    if (typeof draft.$ref !== 'string') return mapSubschemas(draft, visit, true);
    const name = draft.$ref.slice(PREFIX.length);
    uses.set(name, (uses.get(name) ?? 0) + 1);
    return uses.get(name) === 1 ? visit(drafts[name]!) : draft;
  };
  visit(root);
  return uses;
}

/** Writes a union of scalars as one list of types, where each keyword can only mean one of them. */
function mergeScalars(options: readonly JsonSchema[]): readonly JsonSchema[] {
  const types = options.flatMap(({ type }) => type);
  const families = new Set(types.map((type) => (type === 'integer' ? 'number' : type)));
  if (options.length < 2 || families.size < types.length || !types.every((type) => SCALARS.includes(type)))
    return options;
  if (options.some((option) => 'const' in option)) return options;
  const merged = { ...(Object.assign({}, ...options) as JsonSchema), type: types };
  const listed = options.find((option) => option.enum);
  if (!listed) return [merged];
  const nullable = options.length === 2 && types.includes('null');
  return nullable ? [{ ...merged, enum: [...(listed.enum as unknown[]), null] }] : options;
}
