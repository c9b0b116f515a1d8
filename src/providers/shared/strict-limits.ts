interface StrictSchema {
  readonly properties?: Readonly<Record<string, StrictSchema>>;
  readonly items?: StrictSchema;
  readonly anyOf?: readonly StrictSchema[];
  readonly enum?: readonly unknown[];
  readonly $ref?: string;
  readonly $defs?: Readonly<Record<string, StrictSchema>>;
}

const MAX_LEVELS = 10;
const MAX_PROPERTIES = 5000;
const MAX_ENUM_VALUES = 1000;
/** The most characters in property names, definition names and enum values together. */
const MAX_CHARS = 120_000;
/** An enum with more values than this has a limit of its own. */
const LARGE_ENUM = { values: 250, maxChars: 15_000 };

/** Whether a schema in strict form is small enough for strict mode. Each object or array is a level. */
export function withinLimits(root: StrictSchema): boolean {
  const definitions = root.$defs ?? {};
  const heights = new Map([['#', 0]]);
  let properties = 0;
  let values = 0;
  let chars = Object.keys(definitions).join('').length;
  let enumsFit = true;

  function height(schema: StrictSchema): number {
    const { $ref } = schema;
    if ($ref) {
      // Recursion adds nothing, and each definition is counted once.
      if (!heights.has($ref)) {
        heights.set($ref, 0);
        heights.set($ref, height(definitions[$ref.slice('#/$defs/'.length)]!));
      }
      return heights.get($ref)!;
    }
    if (schema.anyOf) return tallest(schema.anyOf);
    const names = Object.keys(schema.properties ?? {});
    const { length } = schema.enum ?? [];
    const enumChars = schema.enum?.join('').length ?? 0;
    properties += names.length;
    values += length;
    chars += names.join('').length + enumChars;
    enumsFit &&= length <= LARGE_ENUM.values || enumChars <= LARGE_ENUM.maxChars;
    if (!schema.properties && !schema.items) return 0;
    return 1 + tallest(Object.values(schema.properties ?? {}).concat(schema.items ?? []));
  }

  function tallest(schemas: readonly StrictSchema[]): number {
    return schemas.reduce((most, schema) => Math.max(most, height(schema)), 0);
  }

  const levels = height(root);
  return (
    levels <= MAX_LEVELS && properties <= MAX_PROPERTIES && values <= MAX_ENUM_VALUES && chars <= MAX_CHARS && enumsFit
  );
}
