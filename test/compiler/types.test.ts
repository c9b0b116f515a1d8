import { Min } from 'class-validator';
import {
  Agent,
  BaseAgent,
  Ctx,
  Injectable,
  type Integer,
  Persist,
  RunContext,
  Tool,
  type ToolContext,
  Toolset,
} from 'toolhand';
import { stampOf } from '../../src/core/stamp';
import type { Class } from '../../src/core/types';

/* eslint-disable @typescript-eslint/no-unused-vars -- Only the signatures matter here. */

const toolOf = (target: Class, method = 'run') => stampOf(target)!.tools![method]!;
const typesOf = (target: Class) => Object.fromEntries(toolOf(target).parameters.map((one) => [one!.name, one!.type]));
const literals = (...values: unknown[]) => ({
  kind: 'union',
  options: values.map((value) => ({ kind: 'literal', value })),
});
const [string, number] = [{ kind: 'string' }, { kind: 'number' }];

class Line {
  @Min(1) count = 1;
  sku!: string;
  private secret = 0;
  total() {
    return this.secret;
  }
}

test('reads primitives, brands, dates, lists and records', () => {
  class Tools {
    @Tool() run(
      whole: Integer,
      flag: boolean,
      big: bigint,
      day: Date,
      json: unknown,
      id: string & { brand: 'id' },
      code: `a.${number}`,
      list: readonly string[],
      tuple: [string, number?, ...boolean[]],
      stock: Record<string, number>,
      note: string | null,
    ) {}
  }
  expect(typesOf(Tools)).toEqual({
    whole: { kind: 'integer' },
    flag: { kind: 'boolean' },
    big: { kind: 'bigint' },
    day: { kind: 'date' },
    json: { kind: 'unknown' },
    id: string,
    code: { kind: 'string', pattern: '^a\\.-?\\d+(?:\\.\\d+)?$' },
    list: { kind: 'array', items: string },
    tuple: { kind: 'tuple', items: [string, number], required: 1, rest: { kind: 'boolean' } },
    stock: { kind: 'object', fields: [], rest: number },
    note: { kind: 'union', options: [string, { kind: 'null' }] },
  });
});

test('keeps alternatives and fields in the order in which they were written', () => {
  enum Size {
    Small = 's',
    Large = 'l',
  }
  const days = ['sun', 'mon'] as const;
  type Row = { zebra: 1; apple: 2; id: 3 };
  class Tools {
    @Tool() run(up: 'a' | 'b', down: ('b' | 'a')[], size: Size, day: (typeof days)[number], row: Omit<Row, 'id'>) {}
  }
  expect(typesOf(Tools)).toMatchObject({
    up: literals('a', 'b'),
    down: { items: literals('b', 'a') },
    size: literals('s', 'l'),
    day: literals('sun', 'mon'),
    row: { fields: [{ name: 'zebra' }, { name: 'apple' }] },
  });
});

test('names recursive and repeated types, and tells apart those of one name', () => {
  type Json = string | Json[];
  type Box<T> = { value: T };
  interface Folder {
    children: Folder[];
  }
  class Tools {
    @Tool() run(
      folders: Folder[],
      json: Json,
      boxes: [Box<string>, Box<string>, Box<number>, Box<number>, Box<null>],
    ) {}
  }
  const ref = (name: string) => ({ kind: 'ref', name });
  expect(toolOf(Tools).definitions).toEqual({
    Folder: { kind: 'object', fields: [{ name: 'children', type: { kind: 'array', items: ref('Folder') } }] },
    Json: { kind: 'union', options: [string, { kind: 'array', items: ref('Json') }] },
    Box: { kind: 'object', fields: [{ name: 'value', type: string }] },
    Box2: { kind: 'object', fields: [{ name: 'value', type: number }] },
  });
  expect(typesOf(Tools).boxes).toMatchObject({
    items: [ref('Box'), ref('Box'), ref('Box2'), ref('Box2'), { kind: 'object' }],
  });
});

test('refers to a DTO, and names it as the owner of fields that are mapped from it', () => {
  class Tools {
    @Tool() run(line: Line, patch: Partial<Line>, picked: Pick<Line, 'count'>) {}
  }
  const [line, patch, picked] = toolOf(Tools).parameters.map(
    (one) => one!.type as Extract<typeof one & object, object>['type'] & { kind: 'object' },
  );
  expect(line!.class!()).toBe(Line);
  expect(line!.fields).toEqual([
    { name: 'count', type: number, optional: true, default: 1 },
    { name: 'sku', type: string },
  ]);
  expect(patch!.fields.map((field) => [field.name, field.optional, field.default, field.owner!()])).toEqual([
    ['count', true, undefined, Line],
    ['sku', true, undefined, Line],
  ]);
  expect(picked!.fields[0]).toMatchObject({ optional: true, default: 1 });
});

test('shows a default only when it is a constant', () => {
  const LIMITS = { page: 20 } as const;
  const TAGS = ['a'];
  class Tools {
    @Tool() run(
      a = -1,
      b = 60 * 1000,
      c: number = LIMITS.page,
      d = TAGS,
      e = { x: [null] },
      f = Date.now(),
      g = a,
      h = Infinity,
    ) {}
  }
  const parameters = toolOf(Tools).parameters;
  expect(parameters.map((one) => one!.default)).toEqual([
    -1,
    60000,
    20,
    ['a'],
    { x: [null] },
    undefined,
    undefined,
    undefined,
  ]);
  expect(parameters.every((one) => one!.optional)).toBe(true);
});

test('finds JSDoc wherever it stands', () => {
  // prettier-ignore
  class Tools { /** On the brace. */
    @Tool() first() {} /** About the first. */
    @Tool() second() {}
    @Tool()
    /**
     * Below, for @alice. See {@link Line} and `a @param b`.
     *
     * More.
     * @param {string} a - From a tag
     *   on two lines
     * @param box.size Nested
     */
    third(a: string, /** Inline */ b: string, box: { size: number }, @Ctx() ctx: ToolContext) {}
  }
  expect(toolOf(Tools, 'first').description).toBe('On the brace.');
  expect(toolOf(Tools, 'second').description).toBeUndefined();
  expect(toolOf(Tools, 'third')).toMatchObject({
    description: 'Below, for @alice. See Line and `a @param b`.\n\nMore.',
    parameters: [
      { description: 'From a tag\n  on two lines' },
      { description: 'Inline' },
      { type: { fields: [{ description: 'Nested' }] } },
      null,
    ],
  });
});

test('puts constraints on the parts of a type that they limit', () => {
  /** @format email */
  type Email = string;
  class Tools {
    @Tool() run(
      /** @minimum 1 @maximum 5 */ rank: Integer | null,
      /** @minItems 1 @pattern ^\w+@x$ */ tags: string[],
      /** @maxLength 9 */ to: Email,
      copies: Email[],
    ) {}
  }
  expect(typesOf(Tools)).toEqual({
    rank: { kind: 'union', options: [{ kind: 'integer', minimum: 1, maximum: 5 }, { kind: 'null' }] },
    tags: { kind: 'array', minItems: 1, items: { kind: 'string', pattern: '^\\w+@x$' } },
    to: { kind: 'string', format: 'email', maxLength: 9 },
    copies: { kind: 'array', items: { kind: 'string', format: 'email' } },
  });
});

test('gives a destructured parameter a name, and its fields their own defaults and texts', () => {
  interface Page {
    size?: number;
  }
  class Tools {
    /** @param size How many */
    @Tool() run({ size = 10 }: Page, other: Page) {}
  }
  const { parameters, definitions } = toolOf(Tools);
  expect(parameters[0]).toMatchObject({
    name: 'options',
    type: { fields: [{ default: 10, description: 'How many' }] },
  });
  expect(definitions!.Page).toEqual({ kind: 'object', fields: [{ name: 'size', type: number, optional: true }] });
});

test('describes a result only when its JSON has that shape', () => {
  class Money {
    toJSON() {
      return [1, 'EUR'];
    }
  }
  class Tools {
    @Tool() async run() {
      return { count: 1 };
    }
    @Tool() nothing() {}
    @Tool() maybe(): string | undefined {
      return undefined;
    }
    @Tool() map() {
      return new Map<string, number>();
    }
    @Tool() money() {
      return [new Money()];
    }
  }
  expect(toolOf(Tools).returns).toEqual({ type: { kind: 'object', fields: [{ name: 'count', type: number }] } });
  expect(toolOf(Tools, 'nothing').returns).toEqual({ type: { kind: 'union', options: [] }, optional: true });
  expect(toolOf(Tools, 'maybe').returns).toEqual({ type: string, optional: true });
  expect(toolOf(Tools, 'map').returns).toEqual({ type: { kind: 'object', fields: [], rest: number } });
  expect(toolOf(Tools, 'money').returns).toBeUndefined();
});

describe('a subclass', () => {
  abstract class Base<T> {
    /**
     * Change one.
     * @param patch What to change
     */
    @Tool() update(patch: Partial<T>) {}
    /**
     * List them.
     * @param limit At most
     */
    @Tool() list(@Ctx() ctx: ToolContext, /** @maximum 50 */ limit = 20) {}
  }

  test('resolves generics, through a base that has no stamp', () => {
    class Middle<T> extends Base<{ rows: T[] }> {}
    @Toolset()
    class Leaf extends Middle<number> {}
    expect(Object.keys(stampOf(Base)!.templates!)).toEqual(['update']);
    expect(stampOf(Leaf)!.templates).toEqual({});
    expect(toolOf(Leaf, 'update').parameters).toMatchObject([
      { description: 'What to change', type: { fields: [{ name: 'rows', optional: true, type: { items: number } }] } },
    ]);
    expect(toolOf(Leaf, 'list')).toEqual(toolOf(Base, 'list'));
  });

  test('inherits texts, limits and the context into an override, but not its default', () => {
    @Toolset()
    class Leaf extends Base<Line> {
      override list(_: unknown, count?: number) {}
    }
    expect({ ...toolOf(Leaf, 'list'), returns: undefined }).toEqual({
      description: 'List them.',
      parameters: [
        null,
        { name: 'count', description: 'At most', optional: true, type: { kind: 'number', maximum: 50 } },
      ],
    });
    expect(toolOf(Base, 'list').parameters[1]).toMatchObject({ name: 'limit', default: 20 });
  });

  test('gets the tools of a mixin', () => {
    function crud<T>() {
      class Mixed {
        @Tool() run(item: T) {}
      }
      return Mixed;
    }
    @Toolset()
    class Leaf extends crud<Date>() {}
    expect(typesOf(Leaf)).toEqual({ item: { kind: 'date' } });
  });
});

test('records the constructor in force, with generics resolved', () => {
  class Base<T> {
    constructor(first: T, context: RunContext, port = 80, line?: Line) {}
  }
  @Injectable()
  class Service extends Base<Line> {}
  expect(stampOf(Service)!.dependencies!.map((one) => [one.class?.(), one.optional])).toEqual([
    [Line, undefined],
    [RunContext, undefined],
    [undefined, true],
    [Line, true],
  ]);
});

test('records an output type unless it is text', () => {
  abstract class Lister<T> extends BaseAgent<unknown, T[]> {}
  @Agent()
  class Numbers extends Lister<number> {}
  @Agent()
  class Talker extends BaseAgent {}
  expect(stampOf(Numbers)!.output).toEqual({ type: { kind: 'array', items: number } });
  expect(stampOf(Talker)!.output).toBeUndefined();
});

test('records the types of persisted fields, with collections and private fields', () => {
  class Context {
    @Persist() lines = new Map<string, Set<Line>>();
    other = () => 1;
  }
  const fields = [{ name: 'count' }, { name: 'sku' }, { name: 'secret' }];
  expect(stampOf(Context)!.persisted).toMatchObject({
    lines: { type: { kind: 'map', keys: string, values: { kind: 'set', items: { className: 'Line', fields } } } },
  });
});
