import { memo } from '../../core/memo';
import type { JsonSchema } from '../../core/types';
import { type Constraint, limitsOf, textRulesOf } from './constraints';
import { wanted } from '../messages';
import { isRecord } from '../parse';
import {
  BARE,
  type Converter,
  type AnnotatedSchema,
  isConverter,
  isDto,
  LENIENCY,
  type Leniency,
  PARSED,
  REVIVAL,
  type Revival,
} from '../describe/revival';
import { resolve } from '../subschemas';

/**
 * Who decides whether a value is valid.
 * - `own`: the decoder.
 * - `library`: the schema's own validator, so the decoder checks only the structure.
 * - `remote`: a server, so the decoder rejects nothing that the server might accept.
 */
export type Authority = 'own' | 'library' | 'remote';

const [NULL, BOOLEAN, INTEGER, FRACTION, STRING, ARRAY, OBJECT] = [1, 2, 4, 8, 16, 32, 64];
const EVERY_TYPE = 127;
const TYPES = new Map<unknown, number>([
  ['null', NULL],
  ['boolean', BOOLEAN],
  ['integer', INTEGER],
  ['number', INTEGER | FRACTION],
  ['string', STRING],
  ['array', ARRAY],
  ['object', OBJECT],
]);

function typeOf(value: unknown): number {
  if (typeof value === 'string') return STRING;
  if (typeof value === 'number') return Number.isInteger(value) ? INTEGER : FRACTION;
  if (typeof value === 'object') return value === null ? NULL : Array.isArray(value) ? ARRAY : OBJECT;
  return typeof value === 'boolean' ? BOOLEAN : INTEGER;
}

export interface Property {
  readonly plan: Plan;
  readonly required: boolean;
}

/** One node of a schema, read once into the form that decoding needs, with its references followed. */
export class Plan {
  types = EVERY_TYPE;
  values: ReadonlySet<unknown> | undefined;
  constraints: readonly Constraint[] = [];
  /** False for a bare union or intersection, which leaves the inside of a value to its options and parts. */
  hasMembers = true;
  readonly properties = new Map<string, Property>();
  required: readonly string[] = [];
  /** For properties without a name of their own. Absent on a closed object. */
  rest: Plan | undefined;
  /** What the names of those properties must fit. */
  names: Plan | undefined;
  prefix: readonly Plan[] = [];
  items: Plan = this;
  /** At least one of these must fit too. */
  options: readonly Plan[] | undefined;
  /** All of these must fit too. */
  parts: readonly Plan[] | undefined;
  /** This node without the keywords that describe a DTO's validators. Those run separately, after its transforms. */
  bare: Plan = this;
  readonly revival: Revival | undefined;
  /** It, or something inside it, must be converted from JSON. */
  needsRevival = false;
  /** The bare plans of a DTO's members, in their order. */
  memberPlans: readonly Plan[] = [];
  /** For text that a transform parses: what the result must fit. */
  parsed: Plan | undefined;
  /** Set on a plan that admits any value, since its library may accept one that does not fit `declared`. */
  lenient: { readonly mode: Leniency; readonly declared: Plan; readonly anything: Plan } | undefined;

  constructor(readonly schema: AnnotatedSchema) {
    this.revival = schema[REVIVAL];
  }

  /** Whether the value is of the right type, or among the listed values. Looks no deeper. */
  admits(value: unknown): boolean {
    if ((this.types & typeOf(value)) === 0 || this.values?.has(value) === false) return false;
    if (this.options && !this.options.some((option) => option.admits(value))) return false;
    return !this.parts || this.parts.every((part) => part.admits(value));
  }

  /** Whether the schema itself allows `null`. Where it does not, a `null` may only mean that the value was left out. */
  get declaresNull(): boolean {
    if (this.lenient) return this.lenient.declared.declaresNull;
    return this.admits(null) && (this.options?.some((option) => option.declaresNull) ?? true);
  }

  get takesFractions(): boolean {
    return (this.types & FRACTION) !== 0;
  }

  get takesStrings(): boolean {
    return (this.types & STRING) !== 0;
  }

  /** What is admitted, as alternatives for a message. */
  expectations(): string[] {
    if (this.lenient) return this.lenient.declared.expectations();
    const { type, format } = this.schema;
    if (this.values) return [...this.values].map(wanted.value);
    if (this.revival === 'date') return [wanted.format(format as string)];
    if (this.revival === 'bigint') return [wanted.bigint];
    if (this.types === 0) return [];
    if (type !== undefined) return ([type].flat() as string[]).map(wanted.type);
    const inner = this.options ?? this.parts;
    return inner ? [...new Set(inner.flatMap((plan) => plan.expectations()))] : [wanted.type('any value')];
  }
}

const MEMBER_KEYWORDS = ['properties', 'required', 'additionalProperties', 'items', 'prefixItems'];

const listOf = (value: unknown): readonly unknown[] | undefined => (Array.isArray(value) ? value : undefined);

/** Compiles a schema to a `Plan`. Unknown or malformed keywords are ignored. */
export function planOf(root: JsonSchema, authority: Authority): Plan {
  const anything = new Plan({});
  anything.rest = anything;
  const nothing = Object.assign(new Plan({}), { types: 0 });
  const plans = new Map<unknown, Plan>();
  const unfilled: Plan[] = [];

  function read(schema: unknown): Plan {
    if (!isRecord(schema)) return schema === false ? nothing : anything;
    let plan = plans.get(schema);
    if (plan) return plan;
    // Members are read later. A schema that reaches itself here is a bare cycle of references, which allows anything.
    plans.set(schema, anything);
    if (schema.nullable === true) plan = read({ anyOf: [{ ...schema, nullable: false }, { type: 'null' }] });
    else if (typeof schema.$ref === 'string') plan = read(resolve(root, schema.$ref));
    else if (schema !== root && '$id' in schema) plan = anything;
    else unfilled.push((plan = readOwn(schema, authority, read)));
    const mode = (schema as AnnotatedSchema)[LENIENCY];
    if (mode) plan = Object.assign(new Plan({}), { hasMembers: false, lenient: { mode, declared: plan, anything } });
    plans.set(schema, plan);
    return plan;
  }

  const plan = read(root);
  for (const each of unfilled) readMembers(each, authority, read);
  for (const each of unfilled) {
    if (isDto(each.revival))
      each.memberPlans = each.revival.members.map(({ key }) => each.properties.get(key)!.plan.bare);
  }
  return plan;
}

const planOfLibrary = memo(({ schema, checksFormats }: Converter) =>
  planOf(schema!, checksFormats ? 'library' : 'own'),
);

function readOwn(schema: AnnotatedSchema, authority: Authority, read: (schema: unknown) => Plan): Plan {
  const plan = new Plan(schema);
  if (plan.revival === 'bigint') plan.types = STRING | INTEGER;
  else if (schema.type !== undefined) {
    plan.types = [schema.type].flat().reduce<number>((all, name) => all | (TYPES.get(name) ?? EVERY_TYPE), 0);
  }
  const values = 'const' in schema ? [schema.const] : listOf(schema.enum);
  if (values?.every((value) => typeof value !== 'object' || value === null)) {
    plan.values = new Set(values);
  }
  // Libraries run a pattern even on text that is too long, which can be slow. So `maxLength` is checked first, here.
  plan.constraints = limitsOf(authority !== 'library' ? schema : schema.pattern ? { maxLength: schema.maxLength } : {});
  if (authority === 'own') plan.constraints = [...plan.constraints, ...textRulesOf(schema)];
  const foreign = isConverter(plan.revival) && plan.revival.schema && planOfLibrary(plan.revival);
  plan.options = foreign ? [foreign] : listOf(schema.anyOf ?? schema.oneOf)?.map(read);
  plan.parts = listOf(schema.allOf)?.map(read);
  if (plan.options) plan.types &= plan.options.reduce((all, option) => all | option.types, 0);
  if (plan.options ?? plan.parts) plan.hasMembers = MEMBER_KEYWORDS.some((keyword) => keyword in schema);
  return plan;
}

function readMembers(plan: Plan, authority: Authority, read: (schema: unknown) => Plan): void {
  const { properties, required, additionalProperties, patternProperties, prefixItems, items, additionalItems } =
    plan.schema;
  const names = new Set(listOf(required)?.filter((name) => typeof name === 'string'));
  for (const [name, schema] of Object.entries(isRecord(properties) ? properties : {})) {
    plan.properties.set(name, { plan: read(schema), required: names.has(name) });
  }
  // The library says whether a lenient property may be missing.
  plan.required = [...names].filter((name) => !plan.properties.get(name)?.plan.lenient);
  const rest = patternProperties ? true : additionalProperties;
  plan.rest = rest === false ? undefined : read(rest);
  if (authority === 'own' && plan.schema.propertyNames) plan.names = read(plan.schema.propertyNames);
  plan.prefix = (listOf(prefixItems) ?? listOf(items) ?? []).map(read);
  plan.items = read(Array.isArray(items) ? additionalItems : items);
  if (plan.schema[BARE]) plan.bare = read(plan.schema[BARE]);
  if (plan.schema[PARSED]) plan.parsed = read(plan.schema[PARSED]);
}
