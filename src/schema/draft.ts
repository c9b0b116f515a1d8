import { isDeepStrictEqual } from 'node:util';
import { ConfigError } from '../core/errors';
import type { Constraints, Field, ObjectNode, TypeNode, TypeTree } from '../core/metadata';
import type { Class, JsonSchema } from '../core/types';
import { NUMBER_KEYWORDS } from './constraints';
import { FORMATS } from './formats';
import { withCompiledDefault } from './instances';
import { literally, showRules } from './rule-keywords';
import { checkedGettersOf, type PropertyRules, rulesOf } from './rules';
import { type Marks, marksOf, TO_CLASS } from './transformer';

export const REVIVAL = Symbol('revival');
export const BARE = Symbol('bare');
export const COMPUTED = Symbol('computed');

/** A type as a JSON Schema that is not yet compact, with what decoding needs beyond that under symbols. */
export interface Draft extends JsonSchema {
  readonly [REVIVAL]?: Revival;
  /** The node as declared, before a DTO's rules were shown on it. */
  readonly [BARE]?: Draft;
  /** Its default is worked out by the method's own code. */
  readonly [COMPUTED]?: true;
}

/** What JSON turns into, when it does not stay as it is. */
export type Revival = 'date' | 'bigint' | Dto;

/** A class, or a plain object with fields taken from one. */
export interface Dto {
  readonly class: Class | undefined;
  readonly members: readonly Member[];
  /** The getters that have rules, which is how a class checks fields against each other. */
  readonly getters: readonly Member[];
}

export interface Member {
  readonly field: Field;
  /** Its name in JSON. */
  readonly key: string;
  readonly owner: Class | undefined;
  readonly marks: Marks | undefined;
  readonly rules: PropertyRules | undefined;
}

const KEYWORDS = [...NUMBER_KEYWORDS, 'minLength', 'maxLength', 'pattern', 'format', 'minItems', 'maxItems'] as const;

/** The root is never a bare reference. */
export function draftOf({ type, definitions = {}, optional }: TypeTree): Draft {
  const names = new Map<string, string>();
  const $defs: Record<string, Draft> = {};
  const follow = (node: TypeNode): TypeNode =>
    node.kind === 'ref' ? { ...definitions[node.name]!, ...keywordsOf(node) } : node;

  function draft(node: TypeNode): Draft {
    const keywords = keywordsOf(node);
    switch (node.kind) {
      case 'ref':
        return Object.keys(keywords).length > 0 ? draft(follow(node)) : { $ref: `#/$defs/${define(node.name)}` };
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
        return draftObject(node, draft);
      case 'set':
      case 'map':
        throw new ConfigError(`JSON has no ${node.kind}. Declare an array or a Record instead.`);
      default:
        return { type: node.kind, ...keywords };
    }
  }

  /** Gives the definition a name that needs no escaping in a reference. */
  function define(source: string): string {
    let name = names.get(source);
    if (name) return name;
    name = source.replace(/[^A-Za-z\d]+/g, '') || 'Type';
    while (name in $defs) name += names.size;
    names.set(source, name);
    $defs[name] = {};
    $defs[name] = draft(definitions[source]!);
    return name;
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

/** A string survives providers that parse numbers. Only a number can show bounds, or be told from other strings. */
function draftBigint(keywords: JsonSchema, asString: boolean): Draft {
  return {
    ...(asString ? { type: 'string', pattern: '^-?\\d+$' } : { type: 'integer', ...keywords }),
    [REVIVAL]: 'bigint',
  };
}

function draftValues(values: readonly unknown[]): Draft {
  const types = [...new Set(values.map((value) => typeof value))];
  return { type: values.every(Number.isInteger) ? 'integer' : types.length === 1 ? types[0] : types, enum: values };
}

function draftUnion(options: readonly TypeNode[], draft: (node: TypeNode) => Draft): Draft {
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

function draftTuple(node: TypeNode & { kind: 'tuple' }, draft: (node: TypeNode) => Draft): Draft {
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
function draftObject(node: ObjectNode & Constraints, draft: (node: TypeNode) => Draft): Draft {
  const target = node.class?.();
  const members = node.fields.map((field) => memberOf(field, target)).filter(({ marks }) => !marks?.hidden);
  const properties = Object.fromEntries(members.map((member) => [member.key, draftMember(member, draft)]));
  const getters = (target ? checkedGettersOf(target) : []).map((name) =>
    memberOf({ name, type: { kind: 'unknown' } }, target),
  );
  const pattern = node.pattern && [node.pattern, ...members.map(({ key }) => `^${literally(key)}$`)].join('|');
  const required = members.filter(isRequired).map(({ key }) => key);
  return {
    type: 'object',
    ...((members.length > 0 || !node.rest) && { properties }),
    ...(required.length > 0 && { required }),
    ...(pattern && { propertyNames: { pattern } }),
    additionalProperties: node.rest ? draft(node.rest) : false,
    ...((target ?? members.some(({ owner }) => owner)) && { [REVIVAL]: { class: target, members, getters } }),
  };
}

function memberOf(declared: Field, target: Class | undefined): Member {
  const owner = declared.owner?.() ?? target;
  const field = withCompiledDefault(declared, owner);
  const marks = owner && marksOf(owner, field.name, TO_CLASS);
  return { field, key: marks?.key ?? field.name, owner, marks, rules: owner && rulesOf(owner, field.name) };
}

/** On the class itself, `@IsOptional` and `@IsDefined` overrule the type. In `Partial<Dto>` and the like they do not. */
function isRequired({ field, rules }: Member): boolean {
  if (!rules || field.owner) return !field.optional;
  const insists = rules.rules.some(
    ({ name, metadata }) => name === 'isDefined' && !metadata.each && !metadata.validateIf,
  );
  return !rules.optional && (!field.optional || (insists && rules.conditions.length === 0 && !('default' in field)));
}

function draftMember({ field, rules }: Member, draft: (node: TypeNode) => Draft): Draft {
  const declared = draft(field.type);
  const [shown, sentences] = rules ? showRules(declared, rules) : [declared, []];
  const description = [field.description, ...sentences].filter(Boolean).join('\n');
  return {
    ...shown,
    ...(shown !== declared && { [BARE]: declared }),
    ...(description && { description }),
    ...(field.default !== undefined && { default: field.default }),
    ...(field.computed && { [COMPUTED]: true }),
  };
}
