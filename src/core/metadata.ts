import type { Class } from './types';

/** The key of the static method that the build step adds to a class. */
export const STAMP: unique symbol = Symbol.for('toolhand.meta');

/** The values that `@format` may have. */
export const FORMAT_NAMES = 'date-time date time duration email hostname ipv4 ipv6 uuid uri url'.split(' ');

/** The further values that OpenAPI has for numbers. The build step turns them into a type and bounds. */
export const NUMBER_FORMATS = ['int32', 'int64', 'float', 'double'];

/** Rules from JSDoc tags. Each is shown to the model and enforced. */
export interface Constraints {
  readonly minimum?: number;
  readonly maximum?: number;
  readonly exclusiveMinimum?: number;
  readonly exclusiveMaximum?: number;
  readonly multipleOf?: number;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly pattern?: string;
  readonly format?: string;
  readonly minItems?: number;
  readonly maxItems?: number;
}

const NUMBERS = ['number', 'integer', 'bigint'];
const LISTS = ['array', 'tuple'];

/** The kinds of type that each constraint can limit. */
export const LIMITED_KINDS: Readonly<Record<keyof Constraints, readonly string[]>> = {
  minimum: NUMBERS,
  maximum: NUMBERS,
  exclusiveMinimum: NUMBERS,
  exclusiveMaximum: NUMBERS,
  multipleOf: NUMBERS,
  minLength: ['string'],
  maxLength: ['string'],
  pattern: ['string'],
  format: ['string', 'date'],
  minItems: LISTS,
  maxItems: LISTS,
};

/**
 * Applies `change` to each part of the type that has one of these kinds. It looks inside unions, arrays and the JSON
 * form of value classes.
 */
export function mapLimited(type: TypeNode, kinds: readonly string[], change: (part: TypeNode) => TypeNode): TypeNode {
  const visit = (part: TypeNode): TypeNode => mapLimited(part, kinds, change);
  if (kinds.includes(type.kind)) return change(type);
  if (type.kind === 'union') return { ...type, options: type.options.map(visit) };
  if (type.kind === 'value') return { ...type, sent: visit(type.sent) };
  return type.kind === 'array' ? { ...type, items: visit(type.items) } : type;
}

/** A TypeScript type that describes data. Constraints are on the node that they limit, never on a union. */
export type TypeNode = Constraints &
  (
    | { readonly kind: 'string' | 'number' | 'integer' | 'boolean' | 'null' | 'date' | 'bigint' | 'unknown' }
    | { readonly kind: 'literal'; readonly value: string | number | boolean }
    | { readonly kind: 'array'; readonly items: TypeNode }
    | {
        readonly kind: 'tuple';
        readonly items: readonly TypeNode[];
        readonly required: number;
        readonly rest?: TypeNode;
      }
    | { readonly kind: 'union'; readonly options: readonly TypeNode[] }
    | { readonly kind: 'ref'; readonly name: string }
    | ObjectNode
    | SchemaNode
    | ValueNode
    | CollectionNode
  );

/** An object with fixed fields, an index signature (`rest`), or both. A `Record` has only `rest`, whose keys a `pattern` on the node limits. */
export interface ObjectNode {
  readonly kind: 'object';
  readonly fields: readonly Field[];
  readonly rest?: TypeNode;
  /** Set when the type is a class: the value is revived as an instance of it. */
  readonly class?: () => Class;
  /** The class's name in the source, which minifiers leave alone. */
  readonly className?: string;
}

/** A type that is inferred from the schema of a library such as zod. Only in inputs. */
export interface SchemaNode {
  readonly kind: 'schema';
  /** What to call the schema in an error. */
  readonly name: string;
  readonly schema: () => unknown;
  /** The part of the library that describes or checks a schema which cannot do so itself. */
  readonly helper?: () => unknown;
  /** The type is the schema's input, so the method gets the value as it was sent. */
  readonly side?: 'input';
  /** The path to the part of the schema that the type refers to. `null` stands for the items of an array. */
  readonly keys?: readonly (string | null)[];
  /** It is a field of a type such as `Partial`, which cannot keep a rule that speaks of several fields. */
  readonly isReshaped?: true;
}

/** A class that is sent as another type, such as a `URL` as text. Only in inputs. */
export interface ValueNode {
  readonly kind: 'value';
  readonly className: string;
  readonly sent: TypeNode;
  /** The function that `@decodeWith` names. Without one, the constructor of `class` takes what was sent. */
  readonly decode?: () => (sent: never) => unknown;
  readonly class?: () => Class;
}

/** The defaults in a destructuring pattern, by key or index. */
export interface Bindings {
  readonly [key: string]: Pick<Field, 'default' | 'computed' | 'bindings'>;
}

/** Only in the types of `@Persist` fields. */
export type CollectionNode =
  | { readonly kind: 'set'; readonly items: TypeNode }
  | { readonly kind: 'map'; readonly keys: TypeNode; readonly values: TypeNode };

/** A property of an object, or a parameter of a tool. */
export interface Field {
  readonly name: string;
  readonly type: TypeNode;
  readonly description?: string;
  /** Marked `?`, admits `undefined`, or has an initialiser. */
  readonly optional?: true;
  /** The initialiser as JSON, when it is a constant. It is only shown to the model, since JavaScript applies it. */
  readonly default?: unknown;
  /** Its class is known only by a declaration file, which hides initialisers, and can be made without arguments. */
  readonly compiled?: true;
  /** A parameter, or a destructured part of one, whose initialiser is not a constant. */
  readonly computed?: true;
  /** For a field that `Partial`, `Pick`, `Omit` or an intersection took from a class: the class that holds its rules. */
  readonly owner?: () => Class;
  /** Of a parameter that is destructured. */
  readonly bindings?: Bindings;
  /** The decoder must apply the default, because no initialiser does. It comes from a `@default` tag or a schema. */
  readonly filled?: 'default' | 'schema';
  /** The `@default` tag of an optional field. It is shown and never applied, since in a patch it would overwrite a value. */
  readonly stated?: unknown;
  /** It comes through Nest's `PartialType`, so its initialiser is undone. */
  readonly patch?: true;
  /** A subclass has declared it again, without the `?` of its parent. */
  readonly required?: true;
  /** The classes that its `@Type` names. */
  readonly classes?: readonly TypeNode[];
  /** A discriminator, which selects a class and is not set on the instance. */
  readonly tag?: true;
}

/** What `ref` nodes name: the recursive types, and object types used more than once. */
export type Definitions = Readonly<Record<string, TypeNode>>;

/** A type with everything that it refers to. */
export interface TypeTree {
  /** It is the answer to a question, which is checked and then sent on to the model. */
  readonly isAnswer?: true;
  readonly type: TypeNode;
  readonly definitions?: Definitions;
  /** Only of a result: it may be `undefined`. That of `void` is an empty union. */
  readonly optional?: true;
  /** Only of a `@Persist` field: its project is not `strict`, so `null` may stand anywhere. */
  readonly allowsNull?: true;
  /** The validation groups in force. */
  readonly groups?: readonly string[];
  /** The defaults that the method applies when it destructures the value. */
  readonly bindings?: Bindings;
}

export interface ToolStamp {
  readonly description?: string;
  /** The `@example` tags that are JSON. */
  readonly examples?: readonly string[];
  /** In the method's order. `null` stands for a `@Ctx()` parameter. */
  readonly parameters: readonly (Field | null)[];
  readonly definitions?: Definitions;
  /** The awaited return type, when it is data that a schema can describe. */
  readonly returns?: TypeTree;
  /** The `T` of a `Question<T>` in the return type. */
  readonly answer?: TypeTree;
  /** From its `@groups` tag. */
  readonly groups?: readonly string[];
}

/** A constructor parameter. */
export interface Dependency {
  /** The type as written, for error messages. */
  readonly typeName: string;
  /** Absent unless the type is a class. Gives `undefined` while a circular import is still loading. */
  readonly class?: () => Class | undefined;
  readonly optional?: true;
}

/** What the build step knows of a class. From `stampOf`, it includes inherited members, with generics resolved. */
export interface Stamp {
  /** The class's name in the source. */
  readonly name: string;
  readonly description?: string;
  /** By method name. */
  readonly tools?: Readonly<Record<string, ToolStamp>>;
  /**
   * The tools of a generic base whose types are still open, with `unknown` for each type parameter. They hold what a
   * subclass cannot read from a `.d.ts` file.
   */
  readonly templates?: Readonly<Record<string, ToolStamp>>;
  /**
   * Methods that are tools only if a base class from a `.d.ts` file marks them, which `stampOf` finds out at run time.
   * A string says why the method cannot be a tool. `null` means that it still has type parameters.
   */
  readonly candidates?: Readonly<Record<string, ToolStamp | string | null>>;
  /** Of a toolset: a field that its own methods change, which makes an instance unsafe to share between users. */
  readonly changedField?: string;
  /** The parameters of the class's constructor, or of the one that it inherits. */
  readonly dependencies?: readonly Dependency[];
  /** An agent's `C`, if that is a class which may have `@Persist` fields. */
  readonly context?: () => Class | undefined;
  /** An agent's `O`, unless that is `string`. */
  readonly output?: TypeTree;
  /** The declared types of `@Persist` fields, by field name. */
  readonly persisted?: Readonly<Record<string, TypeTree>>;
}
