import { isDeepStrictEqual } from 'node:util';
import { ConfigError } from '../../core/errors';
import type { Constraints, Field, ObjectNode, SchemaNode, TypeNode, TypeTree } from '../../core/metadata';
import type { JsonSchema } from '../../core/types';
import { NUMBER_KEYWORDS } from '../decode/constraints';
import { schemaConverter, valueConverter } from '../libraries/converter';
import { dtoOf, isRequired, type Member, type Named, retype } from '../classes/dto';
import { FORMATS } from '../formats';
import { notes } from '../messages';
import { isRecord } from '../parse';
import { BARE, type AnnotatedSchema, FALLBACK, PARSED, REVIVAL } from './revival';
import { literally, showRules } from './rule-keywords';
import { mapSubschemas, resolve } from '../subschemas';

const KEYWORDS = [...NUMBER_KEYWORDS, 'minLength', 'maxLength', 'pattern', 'format', 'minItems', 'maxItems'] as const;

/** Builds the annotated JSON Schema of a type. Its root is never just a `$ref`. */
export function draftOf({ type, definitions: given, optional, groups, isAnswer }: TypeTree): AnnotatedSchema {
  const definitions = new Map(Object.entries(given ?? {}));
  const names = new Map<unknown, string>();
  const $defs: Record<string, AnnotatedSchema> = {};
  const added: (readonly [name: string, ...key: unknown[]])[] = [];
  const named: Named = {
    follow: (node) => (node.kind === 'ref' ? definitions.get(node.name)! : node),
    define(stem, key, make) {
      let name = added.find((entry) => key.every((part, index) => part === entry[index + 1]))?.[0];
      if (!name) {
        added.push([(name = `${stem}${'_'.repeat(added.length + 1)}`), ...key]);
        definitions.set(name, make());
      }
      return { kind: 'ref', name };
    },
  };
  const follow = (node: TypeNode): TypeNode =>
    node.kind === 'ref' ? { ...named.follow(node), ...keywordsOf(node) } : node;

  function draft(node: TypeNode): AnnotatedSchema {
    const keywords = keywordsOf(node);
    switch (node.kind) {
      case 'ref':
        return Object.keys(keywords).length > 0
          ? draft(follow(node))
          : refer(node.name, node.name, () => draft(named.follow(node)));
      case 'unknown':
        return keywords;
      case 'literal':
        return draftValues([node.value]);
      case 'date':
        return { type: 'string', format: node.format === 'date' ? 'date' : 'date-time', [REVIVAL]: 'date' };
      case 'bigint':
        return draftBigint(keywords, !NUMBER_KEYWORDS.some((keyword) => keyword in keywords));
      case 'array':
        return { type: 'array', items: draft(node.items), ...keywords };
      case 'tuple':
        return draftTuple(node, draft);
      case 'union':
        return draftUnion(node.options, draft);
      case 'object':
        return draftObject(node, draft, named, groups);
      case 'value':
        return { anyOf: [draft(node.sent)], [REVIVAL]: valueConverter(node, isAnswer) };
      case 'schema':
        return draftSchema(node);
      case 'set':
      case 'map':
        throw new ConfigError(`JSON has no ${node.kind}. Declare an array or a Record instead.`);
      default:
        return { type: node.kind, ...keywords };
    }
  }

  /** A reference to the definition that `make` gives once for each key, under a name that needs no escaping. */
  function refer(key: unknown, stem: string, make: () => AnnotatedSchema): AnnotatedSchema {
    let name = names.get(key);
    if (!name) {
      name = stem.replace(/[^A-Za-z\d]+/g, '') || 'Type';
      while (name in $defs) name += names.size;
      names.set(key, name);
      $defs[name] = {};
      $defs[name] = make();
    }
    return { $ref: `#/$defs/${name}` };
  }

  /** The library's own JSON Schema, with its definitions moved among ours. */
  function draftSchema(node: SchemaNode): AnnotatedSchema {
    const converter = schemaConverter(node);
    const move = ({ $ref, $defs: _moved, $id: _id, ...rest }: JsonSchema): AnnotatedSchema => {
      const copy = mapSubschemas(rest, move, true);
      if ($ref === undefined) return copy;
      const target = resolve(converter.schema, $ref);
      if (!isRecord(target))
        throw new ConfigError(`${node.name} refers to ${$ref as string}, which it does not contain.`);
      const stem = $ref === '#' ? node.name : ($ref as string).replace(/.*\//, '');
      return { ...copy, ...refer(target, stem, () => move(target)) };
    };
    return { anyOf: [move(converter.schema)], [REVIVAL]: converter };
  }

  return { ...draft(follow(type)), ...(optional && { optional }), $defs };
}

function keywordsOf(node: TypeNode): JsonSchema {
  if (node.format !== undefined && !FORMATS.has(node.format)) {
    const known = [...FORMATS.keys()].join(', ');
    throw new ConfigError(`@format ${node.format} cannot be enforced. Use @pattern, or one of: ${known}.`);
  }
  const keywords: Record<string, unknown> = {};
  for (const keyword of KEYWORDS) if (node[keyword] !== undefined) keywords[keyword] = node[keyword];
  return keywords;
}

/**
 * A bigint is sent as a string, since some providers round large numbers. It is sent as a number only if it has bounds,
 * or is in a union with strings.
 */
function draftBigint(keywords: JsonSchema, asString: boolean): AnnotatedSchema {
  return {
    ...(asString ? { type: 'string', pattern: '^-?\\d+$' } : { type: 'integer', ...keywords }),
    [REVIVAL]: 'bigint',
  };
}

function draftValues(values: readonly unknown[]): AnnotatedSchema {
  const types = [...new Set(values.map((value) => typeof value))];
  return { type: values.every(Number.isInteger) ? 'integer' : types.length === 1 ? types[0] : types, enum: values };
}

function draftUnion(options: readonly TypeNode[], draft: (node: TypeNode) => AnnotatedSchema): AnnotatedSchema {
  const flatten = (node: TypeNode): TypeNode[] => (node.kind === 'union' ? node.options.flatMap(flatten) : [node]);
  const all = options.flatMap(flatten);
  if (all.length === 0) return { not: {} };
  let values = all.flatMap((node) => (node.kind === 'literal' ? [node.value] : []));
  const hasString = all.some(({ kind }) => kind === 'string');
  const anyOf = all
    .filter(({ kind }) => kind !== 'literal')
    .map((node) => (node.kind === 'bigint' && hasString ? draftBigint(keywordsOf(node), false) : draft(node)));
  if (values.includes(true) && values.includes(false)) {
    values = values.filter((value) => typeof value !== 'boolean');
    anyOf.unshift({ type: 'boolean' });
  }
  if (values.length > 0) anyOf.unshift(draftValues(values));
  return anyOf.length === 1 ? anyOf[0]! : { anyOf };
}

function draftTuple(node: TypeNode & { kind: 'tuple' }, draft: (node: TypeNode) => AnnotatedSchema): AnnotatedSchema {
  const minItems = Math.max(node.required, node.minItems ?? 0);
  const maxItems = Math.min(node.rest ? Infinity : node.items.length, node.maxItems ?? Infinity);
  const members = node.rest ? [...node.items, node.rest] : node.items;
  // Only the list form can be sent in strict mode.
  const uniform = members.every((member) => isDeepStrictEqual(member, members[0]));
  return {
    type: 'array',
    ...(uniform
      ? { items: members[0] ? draft(members[0]) : {} }
      : { prefixItems: node.items.map(draft), ...(node.rest && { items: draft(node.rest) }) }),
    ...(minItems > 0 && { minItems }),
    ...(maxItems < Infinity && { maxItems }),
  };
}

/** The `pattern` of an object limits the keys of its index signature. */
function draftObject(
  node: ObjectNode & Constraints,
  draft: (node: TypeNode) => AnnotatedSchema,
  named: Named,
  groups: TypeTree['groups'],
): AnnotatedSchema {
  const dto = dtoOf({ ...node, fields: node.fields.map(withSchemaDefault) }, groups);
  const { members } = dto;
  const properties = Object.fromEntries(members.map((member) => [member.key, draftMember(member, named, draft)]));
  const pattern = node.pattern && [node.pattern, ...members.map(({ key }) => `^${literally(key)}$`)].join('|');
  const required = members.filter(isRequired).map(({ key }) => key);
  return {
    type: 'object',
    ...((members.length > 0 || !node.rest) && { properties }),
    ...(required.length > 0 && { required }),
    ...(pattern && { propertyNames: { pattern } }),
    additionalProperties: node.rest ? draft(node.rest) : false,
    ...((dto.class ?? members.some(({ field }) => field.owner ?? field.filled)) && { [REVIVAL]: dto }),
  };
}

/** A field that its type requires may be left out if its schema then supplies it. */
function withSchemaDefault(field: Field): Field {
  const { type, optional } = field;
  const isSupplied = type.kind === 'schema' && !optional && !type.side && schemaConverter(type).hasDefault;
  return isSupplied ? { ...field, optional: true, filled: 'schema' } : field;
}

function draftMember(member: Member, named: Named, draft: (node: TypeNode) => AnnotatedSchema): AnnotatedSchema {
  const { field, rules, parsed } = member;
  const type = retype(member, named);
  let declared = draft(type);
  const content = parsed && draft(named.follow(parsed));
  if (content) declared = { ...declared, [PARSED]: content };
  if (type.kind === 'schema' && field.filled !== 'schema') {
    // A default that will not be applied, as under `Partial`, is not shown.
    const [{ default: _unused, ...only }] = declared.anyOf as [JsonSchema];
    declared = { ...declared, anyOf: [only] };
  }
  const [shown, sentences]: [AnnotatedSchema, string[]] = rules ? showRules(declared, rules, !!parsed) : [declared, []];
  if (content && type.kind === 'string') sentences.unshift(notes.parsed(content));
  const description = [field.description, ...sentences].filter(Boolean).join('\n');
  const fallback = field.default === undefined ? field.stated : field.default;
  return {
    ...shown,
    ...(shown !== declared && { [BARE]: declared }),
    ...(description && { description }),
    ...(fallback !== undefined && { default: fallback }),
    ...(field.stated !== undefined && field.default === undefined && { [FALLBACK]: 'stated' }),
    ...(field.computed && { [FALLBACK]: 'computed' }),
  };
}
