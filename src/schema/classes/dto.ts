import { ConfigError } from '../../core/errors';
import {
  type Constraints,
  type Field,
  LIMITED_KINDS,
  mapLimited,
  type ObjectNode,
  type TypeNode,
} from '../../core/metadata';
import { type Class, isThenable } from '../../core/types';
import { blankOf, withCompiledDefault } from './instances';
import { notes } from '../messages';
import { refuses } from '../describe/rule-keywords';
import { type PropertyRules, ruledPropertiesOf, rulesOf } from './validator';
import { type Marks, marksOf, TO_CLASS } from './transformer';

/** A class, or a plain object of which some fields come from a class or have a default to fill in. */
export interface Dto {
  readonly class: Class | undefined;
  readonly members: readonly Member[];
  /** The names of all its fields, including hidden ones. */
  readonly names: ReadonlySet<string>;
  /** The properties that have rules but are not sent. A getter is how a class checks fields against each other. */
  readonly unsent: readonly Member[];
}

export interface Member {
  readonly field: Field;
  /** Its name in JSON. */
  readonly key: string;
  readonly owner: Class | undefined;
  readonly marks: Marks | undefined;
  readonly rules: PropertyRules | undefined;
  /** Set where a transform parses the field from text, which is then what is sent. Its result must have this type. */
  readonly parsed?: TypeNode;
}

/** @param groups The validation groups in force. Without any, all rules apply, as in Nest. */
export function dtoOf(node: ObjectNode, groups?: readonly string[]): Dto {
  const target = node.class?.();
  const members = node.fields.map((field) => memberOf(field, target, groups)).filter(({ marks }) => !marks?.hidden);
  const unsent = (target ? ruledPropertiesOf(target) : [])
    .filter((name) => !members.some(({ field }) => field.name === name))
    .map((name) => memberOf({ name, type: { kind: 'unknown' } }, target, groups));
  return { class: target, members, unsent, names: new Set(node.fields.map(({ name }) => name)) };
}

function memberOf(declared: Field, target: Class | undefined, groups?: readonly string[]): Member {
  const owner = declared.owner?.() ?? target;
  const { name } = declared;
  if (!owner) return { field: declared, key: name, owner, marks: undefined, rules: undefined };
  const marks = marksOf(owner, name, TO_CLASS, groups);
  const rules = rulesOf(owner, declared, groups);
  let field = withApiProperty(withCompiledDefault(declared, owner), owner);
  // class-transformer sets an exposed field even when it is left out, and so undoes its default.
  if (marks.exposed && !field.owner) field = { ...field, default: undefined };
  const text = marks.transform && asQueryText(field, marks, owner);
  return { field: text ?? field, key: marks.key, owner, marks, rules, parsed: text && field.type };
}

/**
 * Whether a field must be sent. On the class itself its validators decide, as in Nest. In a mapped type such as
 * `Partial<Dto>`, the type decides.
 */
export function isRequired({ field, owner, marks, rules }: Member): boolean {
  if (!rules || field.owner) return !field.optional;
  if (rules.optional || field.patch) return false;
  if (!field.optional) return true;
  const hasDefault = (): boolean => field.default !== undefined || blankOf(owner!)[field.name] !== undefined;
  const insists = rules.conditions.length === 0 && rules.rules.some((rule) => refuses(rule, undefined));
  return marks!.exposed ? !marks!.transform && (insists || hasDefault()) : insists && !hasDefault();
}

/** Adds the description and bounds of `@nestjs/swagger`'s `@ApiProperty`. The field's own comment comes first. */
function withApiProperty(field: Field, owner: Class): Field {
  type Options = Record<string, unknown> & { description?: string };
  const options = Reflect.getMetadata?.('swagger/apiModelProperties', owner.prototype as object, field.name) as
    Options | undefined;
  if (!options) return field;
  let { type } = field;
  for (const name of Object.keys(LIMITED_KINDS) as (keyof Constraints)[]) {
    // OpenAPI 3.0 has a flag beside the bound, where JSON Schema has another bound.
    const given = options[name] === true ? options[name.replace('exclusiveM', 'm')] : options[name];
    const limit = name === 'pattern' && isRegExp(given) ? given.source : given;
    if (name === 'format' || typeof limit !== (name === 'pattern' ? 'string' : 'number')) continue;
    type = mapLimited(type, LIMITED_KINDS[name], (part) => ({ [name]: limit, ...part }));
  }
  return { ...field, type, description: field.description ?? options.description };
}

function isRegExp(value: unknown): value is RegExp {
  return typeof (value as RegExp | undefined)?.source === 'string';
}

const SAMPLES: Partial<Record<TypeNode['kind'], unknown>> = {
  number: 1,
  integer: 1,
  array: [],
  object: {},
  ref: {},
};

const FAILED = Symbol('failed');
const TRUTHS = ['true/false', '1/0', 'yes/no', 'on/off'];

/**
 * The field as text, if its transform was written for a query string: one that fails on a plain value of the declared
 * type, as `value.split(',')` does, or that cannot tell `true` from `false`, as `value === 'true'` cannot.
 */
function asQueryText(field: Field, { transform, cast }: Marks, owner: Class): Field | undefined {
  const [type, other] =
    field.type.kind === 'union' ? field.type.options.filter(({ kind }) => kind !== 'null') : [field.type];
  if (!type || other) return undefined;
  let readsOthers = false;
  const attempt = (value: unknown): unknown => {
    const get = (_: object, name: unknown): unknown => (name === field.name ? value : void (readsOthers = true));
    try {
      const result = transform!(cast ? cast(value) : structuredClone(value), new Proxy({}, { get }));
      if (isThenable(result)) result.then(undefined, () => {});
      return result;
    } catch {
      return FAILED;
    }
  };
  if (type.kind === 'boolean') {
    const result = attempt(true);
    if (result !== FAILED && result !== attempt(false)) return undefined;
    const words = TRUTHS.map((pair) => pair.split('/')).find(
      ([yes, no]) => attempt(yes) === true && attempt(no) === false,
    );
    const options = words?.map((value): TypeNode => ({ kind: 'literal', value }));
    if (options) return { ...field, type: { kind: 'union', options }, default: undefined };
    if (readsOthers) return undefined;
    throw new ConfigError(
      `The @Transform of ${owner.name}.${field.name} cannot tell true from false. Let it pass a boolean through, or read one of: ${TRUTHS.join(', ')}.`,
    );
  }
  const sample = SAMPLES[type.kind];
  if (cast || !sample || attempt(sample) !== FAILED || attempt(JSON.stringify(sample)) === FAILED) return undefined;
  const isList = Array.isArray(sample) && (attempt('1,2') as unknown[] | undefined)?.length === 2;
  const description = [field.description, isList && notes.commaList].filter(Boolean).join('\n');
  return { ...field, type: { kind: 'string' }, description, default: undefined };
}

/** The definitions of one tree, to which `retype` adds. */
export interface Named {
  follow(node: TypeNode): TypeNode;
  /** A reference to the type that `make` gives. It is made once for each key, since such a type may contain itself. */
  define(name: string, key: readonly unknown[], make: () => TypeNode): TypeNode;
}

/** The member's type, with the class that `@Type` names in the place of each object. */
export function retype({ field, owner, marks }: Member, named: Named): TypeNode {
  if (!marks?.type || marks.cast) return field.type;
  const place = `${owner!.name}.${field.name}`;
  const target = marks.fixedType(place);
  const { discriminator } = marks;
  const known = (field.classes ?? []).map(named.follow);
  const nodeOf = (wanted: unknown, nodes = known): ObjectNode | undefined =>
    nodes.find((node): node is ObjectNode => node.kind === 'object' && node.class?.() === wanted);

  const instance = (node: ObjectNode): TypeNode =>
    named.define(target!.name, [node, target], () => {
      const more = nodeOf(target)?.fields.filter(({ name }) => !node.fields.some((one) => one.name === name)) ?? [];
      const fields = [
        ...node.fields.map((one) => ({ ...one, owner: undefined })),
        ...more.map((one) => ({ ...one, optional: true as const })),
      ];
      return { ...node, fields, class: () => target! };
    });

  const subTypes = (declared: TypeNode[]): TypeNode[] =>
    discriminator!.subTypes.map(({ name: tag, value }) => {
      const node = nodeOf(value, [...declared, ...known]);
      if (!node)
        throw new ConfigError(
          `${place} may be a ${value.name}, whose fields are unknown. Name it in the field's type.`,
        );
      const { property: name, isKept } = discriminator!;
      return named.define(value.name, [node, name, tag, isKept], () => {
        const tagField: Field = { name, type: { kind: 'literal', value: tag }, tag: isKept ? undefined : true };
        return { ...node, fields: [tagField, ...node.fields.filter((one) => one.name !== name)] };
      });
    });

  const visit = (type: TypeNode, depth: number): TypeNode => {
    const node = named.follow(type);
    if (depth > 10) return type;
    if (node.kind === 'array') return { ...node, items: visit(node.items, depth + 1) };
    const options = node.kind === 'union' ? node.options : [type];
    const objects = options.filter((one) => mayBeInstance(named.follow(one)));
    const others =
      node.kind === 'union' ? options.filter((one) => !objects.includes(one)).map((one) => visit(one, depth + 1)) : [];
    if (objects.length === 0) return node.kind === 'union' ? { kind: 'union', options: others } : type;
    const classes = discriminator
      ? subTypes(objects.map(named.follow))
      : objects.map((one) => {
          const object = named.follow(one);
          if (object.kind === 'object') return object.class?.() === target ? one : instance(object);
          return nodeOf(target) ? field.classes![0]! : instance(ANY_OBJECT);
        });
    const all = [...classes, ...others];
    return all.length === 1 ? all[0]! : { kind: 'union', options: all };
  };
  return discriminator || (target && target.name !== 'Object') ? visit(field.type, 0) : field.type;
}

const ANY_OBJECT: ObjectNode = { kind: 'object', fields: [], rest: { kind: 'unknown' } };

/** Whether `@Type` applies to the node itself. On a `Record` it describes the values, whose type is already known. */
function mayBeInstance(node: TypeNode): boolean {
  return (
    node.kind === 'unknown' ||
    (node.kind === 'object' && (node.fields.length > 0 || (node.rest?.kind ?? 'unknown') === 'unknown'))
  );
}
