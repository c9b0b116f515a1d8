import { types } from 'node:util';
import { ConfigError } from '../core/errors';
import { type JsonSchema, own } from '../core/types';
import { isRecord } from '../schema/parse';
import { formatPath } from '../schema/problems';
import { resolve } from '../schema/subschemas';

/*
 * No compiler checks an inline approval rule or a tool guardrail against the tools' parameters. In JavaScript both
 * `undefined > 20` and `{} > 20` are false, so a mistake in one would let every call through. This file finds those
 * mistakes by watching what the rule reads.
 */

export type Path = readonly (string | number)[];
type Data = Record<string, unknown>;

/** Names that `await`, `JSON.stringify` and libraries look for on any object. */
const PROBES = /^(then|toJSON|\$\$.*|@@.*)$/;

/** A call's arguments for one rule, with a record of how the rule used them. */
export class WatchedArguments {
  readonly arguments: Readonly<Record<string, unknown>>;
  private readonly absent: Path[] = [];
  /** The values that were read and that JavaScript would compare as NaN. */
  private readonly nonNumbers: { readonly path: Path; readonly isText: boolean }[] = [];
  /** The numbers, text and booleans that were read. No proxy can see what is read from them. */
  private readonly primitives: { readonly path: Path; readonly value: unknown }[] = [];
  private compared?: Path;

  constructor(
    args: Readonly<Record<string, unknown>>,
    private readonly schema: JsonSchema,
  ) {
    this.arguments = this.watch(args, []) as typeof args;
  }

  /**
   * Call this once the rule has run. Throws if the rule cannot have judged the real arguments.
   * @param otherSchemas The parameters of the other tools that the rule is for, since it may read their names too.
   */
  async verify(
    ruleName: string,
    rule: object,
    otherSchemas?: () => Iterable<JsonSchema> | AsyncIterable<JsonSchema>,
  ): Promise<void> {
    const source = String(rule);
    const compared = this.compared ?? this.nonNumbers.find((read) => isComparedIn(source, read))?.path;
    if (compared) throw new ConfigError(notANumber(ruleName, compared));
    const absent = this.primitives.flatMap((read) => missingFieldsIn(source, read)).concat(this.absent);
    let unknown = absent.filter((path) => !mayHave(this.schema, path));
    if (!unknown.length) return;
    const schemas = [this.schema];
    for await (const schema of otherSchemas?.() ?? []) {
      unknown = unknown.filter((path) => !declares(schema, path));
      if (!unknown.length) return;
      schemas.push(schema);
    }
    throw new ConfigError(noSuchArgument(ruleName, unknown[0]!, schemas));
  }

  private watch(value: unknown, path: Path): unknown {
    if (typeof value !== 'object' || !value) return value;
    const isData = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
    // A proxy would keep other code from the private fields of an instance that has no public ones.
    const isWatchable = isData || ((types.isProxy(value) || Object.keys(value).length > 0) && isNaNAsNumber(value));
    if (!isWatchable) return value;
    const get = (target: object, name: string | symbol): unknown => {
      if (name === Symbol.toPrimitive && !(name in target)) {
        return (hint: string) => {
          if (hint === 'number' && isNaNAsNumber(value)) this.compared ??= path;
          return String(value);
        };
      }
      const member: unknown = Reflect.get(target, name);
      if (typeof name === 'string') this.noteRead([...path, name], target, member);
      return !isData && typeof member === 'function' && !Object.hasOwn(target, name) && name !== 'constructor'
        ? member.bind(target)
        : member;
    };
    return new Proxy(isData ? this.copy(value as Data, path) : value, { get });
  }

  /** A proxy of a frozen object must give that object's own members, so the watched members go into a copy. */
  private copy(data: Data, path: Path): object {
    const isArray = Array.isArray(data);
    const copy: Data = isArray ? Object.assign([] as never, data) : { ...data };
    for (const name of Object.getOwnPropertyNames(data)) {
      if (!Object.hasOwn(copy, name)) Object.defineProperty(copy, name, Object.getOwnPropertyDescriptor(data, name)!);
      else if (typeof copy[name] === 'object')
        copy[name] = this.watch(copy[name], [...path, isArray ? Number(name) : name]);
    }
    return Object.freeze(copy);
  }

  private noteRead(path: Path, holder: object, value: unknown): void {
    const name = String(path.at(-1));
    if (value != null && Object(value) !== value) this.primitives.push({ path, value });
    if (value === undefined) {
      const isIndex = Array.isArray(holder) && /^-?\d+$/.test(name);
      if (!(name in holder) && !isIndex && !PROBES.test(name)) this.absent.push(path);
    } else if (typeof value === 'string' ? isNaNAsNumber(value) : !types.isProxy(value) && isOpaque(value)) {
      this.nonNumbers.push({ path, isText: typeof value === 'string' });
    }
  }
}

function isOpaque(value: unknown): boolean {
  return typeof value === 'object' && isNaNAsNumber(value);
}

function isNaNAsNumber(value: unknown): boolean {
  try {
    return Number.isNaN(Number(value));
  } catch {
    // Comparing it throws too, which lets nothing through.
    return false;
  }
}

/** No proxy sees how text is used, so this looks in the rule's source for `name > 20` or `Number(args.name) > limit`. */
function isComparedIn(source: string, { path, isText }: { path: Path; isText: boolean }): boolean {
  const name = String(path.at(-1));
  if (!source.includes(name) || !/^[a-z_]\w*$/i.test(name)) return false;
  const read = String.raw`(?<![\w$.])(?:[\w$]+\??\.)*${name}(?![\w$])`;
  const operator = String.raw`\s*(?<!=)[<>]=?\s*`;
  // Text can be compared with other text, as ISO dates are.
  const other = isText ? String.raw`-?\d` : '';
  const forms = [
    `${read}${operator}${other}`,
    `${other}${operator}${read}(?![.?[(])`,
    String.raw`Number\(${read}\)${operator}`,
  ];
  return new RegExp(forms.join('|')).test(source);
}

/** Looks in the rule's source for `args.price.euros > 20`, where `price` is a number or text and has no `euros`. */
function missingFieldsIn(source: string, { path, value }: { path: Path; value: unknown }): Path[] {
  const name = String(path.at(-1));
  if (!/^[a-z_]\w*$/i.test(name) || !source.includes(`${name}.`)) return [];
  // The same name may also be a local variable, or a field of the context or of the guardrail itself.
  const isLocal = new RegExp(String.raw`(?:const|let|var) ${name}\b`).test(source);
  const holder = String.raw`(?:(?!context\b|this\b)[\w$]+\.)${isLocal ? '+' : '*'}`;
  const compared = new RegExp(String.raw`(?<![\w$.])${holder}${name}\.(\w+)\)?\s*[<>]`, 'g');
  return [...source.matchAll(compared)].flatMap(([, field]) => (field! in Object(value) ? [] : [[...path, field!]]));
}

/** The schemas that the value at `path` may have. A number in the path stands for any item of an array. */
export function schemasAt(root: JsonSchema, path: Path): JsonSchema[] {
  const alternatives = (schema: unknown, above: readonly unknown[] = []): JsonSchema[] => {
    if (!isRecord(schema) || above.includes(schema)) return [];
    const parts = [resolve(root, schema.$ref), schema.anyOf, schema.oneOf, schema.allOf].flat().filter(isRecord);
    const own = parts.length && !schema.properties ? [] : [schema];
    return [...own, ...parts.flatMap((part) => alternatives(part, [...above, schema]))];
  };
  const partsOf = (schema: JsonSchema, step: string | number): unknown[] =>
    typeof step === 'number'
      ? [schema.items, schema.prefixItems].flat()
      : [own(schema.properties, step) ?? schema.additionalProperties];
  return path.reduce(
    (schemas: JsonSchema[], step) =>
      schemas.flatMap((schema) => partsOf(schema, step)).flatMap((part) => alternatives(part)),
    alternatives(root),
  );
}

/** Whether the schema names the last step of the path. */
export function declares(root: JsonSchema, path: Path): boolean {
  return schemasAt(root, path.slice(0, -1)).some(({ properties }) => own(properties, String(path.at(-1))));
}

/** Whether the schema names the last step of the path, or takes any name there. */
export function mayHave(root: JsonSchema, path: Path): boolean {
  const holders = schemasAt(root, path.slice(0, -1));
  const isOpen = ({ type = 'object', properties, additionalProperties, patternProperties }: JsonSchema): boolean =>
    [type].flat().includes('object') && Boolean(patternProperties ?? additionalProperties ?? !properties);
  return !holders.length || holders.some(isOpen) || declares(root, path);
}

export function noSuchArgument(ruleName: string, path: Path, schemas: readonly JsonSchema[]): string {
  const holders = schemas.flatMap((schema) => schemasAt(schema, path.slice(0, -1)));
  const names = [...new Set(holders.flatMap(({ properties }) => Object.keys(properties ?? {})))].slice(0, 30);
  return `${ruleName} reads ${path.at(-1)}, but its arguments are: ${names.join(', ') || 'none'}. Correct the name, or test for it with "in".`;
}

export function notANumber(ruleName: string, path: Path): string {
  return `${ruleName} compares ${formatPath([...path])} as a number, which it is not. Convert it, or compare one of its fields.`;
}
