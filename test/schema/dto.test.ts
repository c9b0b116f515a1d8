import 'reflect-metadata';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import type { TypeNode } from '../../src/core/metadata';
import type { Class } from '../../src/core/types';
import { checkRules } from '../../src/schema/rules';
import { shapeOf } from '../../src/schema/type-shape';
import { argumentsOf, pathsOf, problemsOf, t, valueOf } from './trees';

const dto = (target: Class, fields: Parameters<typeof t.object>[0]) => t.object(fields, { class: () => target });
const shape = (...parts: Parameters<typeof dto>) => shapeOf({ type: dto(...parts) });

/** A class with the one field `v`. */
function decorated(type: TypeNode, ...decorators: PropertyDecorator[]) {
  class Dto {}
  for (const decorator of decorators.toReversed()) decorator(Dto.prototype, 'v');
  return shape(Dto, { v: type });
}

const trim = Transform(({ value }) => (value as string).trim());

class Line {
  @Transform(({ value }) => `${value as string}!`) sku!: string;
  @v.Min(1) qty!: number;
  note?: string;
  unit: string = 'each';
}
const line = dto(Line, { sku: t.string(), qty: t.number(), 'note?': t.string(), 'unit?': t.string() });

describe('a DTO', () => {
  it('arrives as an instance with its initialisers applied and nothing for an omitted field', async () => {
    const value = await valueOf(shapeOf({ type: line }), { sku: 'a', qty: '2', note: null, unit: null });
    expect(value).toBeInstanceOf(Line);
    expect(Object.entries(value)).toEqual([
      ['sku', 'a!'],
      ['qty', 2],
      ['unit', 'each'],
    ]);
  });

  it('is checked and transformed once at any depth, with or without @Type', async () => {
    class Order {
      @Type(() => Line) @v.ValidateNested() first!: Line;
    }
    const order = shape(Order, { first: line, more: t.record(t.array(t.union(t.object({ x: t.null() }), line))) });
    const [good, bad] = [
      { sku: 'a', qty: 1 },
      { sku: 'a', qty: 0 },
    ];
    const made = Object.assign(new Line(), { sku: 'a!', qty: 1 });
    expect(await valueOf(order, { first: good, more: { k: [good] } })).toEqual({ first: made, more: { k: [made] } });
    expect(await problemsOf(order, { first: bad, more: { k: [good, bad] } })).toEqual([
      'first.qty: qty must not be less than 1',
      'more.k[1].qty: qty must not be less than 1',
    ]);
  });

  it('reports broken rules together with wrong types', async () => {
    expect(
      await pathsOf(argumentsOf({ lines: t.array(line) }), { lines: [{ qty: 0, x: 1 }, { sku: 'a', qty: 'x' }, 3] }),
    ).toEqual(['lines[0].x', 'lines[0].sku', 'lines[1].qty', 'lines[2]', 'lines[0].qty']);
  });

  it('inherits rules and transforms, and leaves its parent alone', async () => {
    class Gift extends Line {
      @v.IsOptional() @v.MaxLength(2) declare note?: string;
    }
    const gift = shapeOf({ type: { ...line, class: () => Gift } as TypeNode });
    expect(await pathsOf(gift, { sku: 'a', qty: 0, note: 'long' })).toEqual(['qty', 'note']);
    expect(await valueOf(gift, { sku: 'a', qty: 1 })).toMatchObject({ sku: 'a!' });
    expect(await pathsOf(shapeOf({ type: line }), { sku: 'a', qty: 1, note: 'long' })).toEqual([]);
  });

  it('keeps its rules and transforms, but not its initialisers, under Partial', async () => {
    const part = (type: TypeNode) => ({ type, owner: () => Line });
    const patch = argumentsOf({ 'sku?': part(t.string()), 'qty?': part(t.number()), 'unit?': part(t.string()) });
    expect(patch.schema.properties).toMatchObject({ qty: { minimum: 1 } });
    expect(await valueOf(patch, { sku: 'a' })).toStrictEqual({ sku: 'a!' });
    expect(await pathsOf(patch, { qty: 0 })).toEqual(['qty']);
  });

  it('has no argument for an excluded field, and takes an exposed name', async () => {
    class User {
      @Exclude() admin: boolean = false;
      @Expose({ name: 'full_name' }) @v.MinLength(2) name!: string;
    }
    const user = shape(User, { 'admin?': t.boolean(), name: t.string() });
    expect(await valueOf(user, { full_name: 'Jo' })).toEqual({ admin: false, name: 'Jo' });
    expect(await pathsOf(user, { admin: true, full_name: 'J' })).toEqual(['admin', 'full_name']);
  });

  it('is told from another in a union by its rules', async () => {
    class Small {
      @v.Max(9) n!: number;
    }
    class Large {
      @v.Min(10) n!: number;
    }
    const either = argumentsOf({ v: t.union(dto(Small, { n: t.number() }), dto(Large, { n: t.number() })) });
    expect((await valueOf(either, { v: { n: 10 } })).v).toBeInstanceOf(Large);
  });
});

describe('a rule', () => {
  enum Size {
    Small,
    Large,
  }

  it.each<[object, TypeNode, PropertyDecorator[], unknown, unknown]>([
    [{ type: 'integer', minimum: 1, maximum: 5 }, t.number({ maximum: 9 }), [v.IsInt(), v.Min(1), v.Max(5)], 5, 1.5],
    [{ exclusiveMinimum: 0, multipleOf: 2 }, t.number(), [v.IsPositive(), v.IsDivisibleBy(2)], 2, 0],
    [{ multipleOf: 0.01 }, t.number(), [v.IsNumber({ maxDecimalPlaces: 2 })], 0.07, 0.071],
    [{ minLength: 2, maxLength: 3 }, t.string(), [v.Length(2, 3)], 'ab', 'a'],
    [{ type: 'string', minLength: 1 }, t.union(t.string(), t.null()), [v.IsNotEmpty()], 'a', null],
    [
      { type: ['string', 'null'], maxLength: 1 },
      t.union(t.string(), t.null()),
      [v.IsOptional(), v.MaxLength(1)],
      null,
      'ab',
    ],
    [{ type: 'string' }, t.unknown(), [v.IsString()], 'a', 1],
    [{ pattern: '^a+$' }, t.string(), [v.Matches(/^a+$/)], 'a', 'A'],
    [{ description: 'Must match /^a+$/i regular expression.' }, t.string(), [v.Matches(/^a+$/i)], 'A', 'b'],
    [{ format: 'email' }, t.string(), [v.IsEmail()], 'a@example.com', 'a'],
    [{ enum: ['a', 'b'] }, t.string(), [v.IsIn(['a', 'b'])], 'a', 'c'],
    [{ enum: [0, 1] }, t.number(), [v.IsEnum(Size)], 1, 2],
    [{ minItems: 1, uniqueItems: true }, t.array(t.number()), [v.ArrayNotEmpty(), v.ArrayUnique()], [1], [1, 1]],
    [{ items: { minimum: 1 } }, t.array(t.number()), [v.Min(1, { each: true })], [1], [1, 0]],
    [{ description: 'Must be an IBAN.' }, t.string(), [v.IsIBAN()], 'GB82WEST12345698765432', 'GB00'],
    [
      { description: 'Not before 2030-01-01T00:00:00.000Z.' },
      t.date(),
      [v.MinDate(new Date('2030-01-01'))],
      '2031-01-01T00:00:00Z',
      '2029-01-01T00:00:00Z',
    ],
    [{ format: 'date-time' }, t.date(), [v.IsDateString()], '2031-01-01T00:00:00Z', 'x'],
  ])('is shown as %j and enforced', async (shown, type, decorators, good, bad) => {
    const subject = decorated(type, ...decorators);
    expect(subject.schema.properties).toMatchObject({ v: shown });
    expect(await problemsOf(subject, { v: good })).toEqual([]);
    expect(await problemsOf(subject, { v: bad })).toHaveLength(1);
  });

  it('sees the value after its transform, and speaks in its own words', async () => {
    const name = decorated(
      t.string(),
      trim,
      v.Length(1, 2, { message: '$property: "$value" is not $constraint1 to $constraint2 long' }),
    );
    expect(await valueOf(name, { v: '  ab  ' })).toEqual({ v: 'ab' });
    expect(await problemsOf(name, { v: ' $&x ' })).toEqual(['v: v: "$&x" is not 1 to 2 long']);
  });

  it('runs when a transform empties a required field', async () => {
    expect(
      await pathsOf(
        decorated(
          t.string(),
          Transform(() => undefined),
          v.IsString(),
        ),
        { v: 'a' },
      ),
    ).toEqual(['v']);
  });

  it('decides whether a field is required', async () => {
    class Payment {
      @v.IsOptional() kind!: string;
      @v.IsDefined() amount?: number;
      @v.ValidateIf((payment: Payment) => payment.kind === 'card') @v.Length(4, 4) last4?: string;
    }
    const payment = shape(Payment, { kind: t.string(), 'amount?': t.number(), 'last4?': t.string() });
    expect(payment.schema.required).toEqual(['amount']);
    expect(await pathsOf(payment, { amount: 1, last4: 'x' })).toEqual([]);
    expect(await pathsOf(payment, { amount: 1, kind: 'card' })).toEqual(['last4']);
  });

  it('is awaited only if it is asynchronous', async () => {
    @v.ValidatorConstraint({ name: 'free' })
    class Free {
      validate = (name: string) => Promise.resolve(name !== 'taken');
    }
    const name = decorated(t.string(), v.Validate(Free));
    expect(await problemsOf(name, { v: 'taken' })).toEqual(['v: does not pass the rule free']);
    expect(await problemsOf(name, { v: 'new' })).toEqual([]);
    expect(decorated(t.number(), v.Min(1)).decode('{"v":1}')).toMatchObject({ ok: true });
  });

  it('throws its own error, unless a wrong value elsewhere caused that', async () => {
    class Range {
      from!: Date;
      @v.ValidateBy({
        name: 'later',
        validator: { validate: (to: Date, about) => +to > (about!.object as Range).from.getTime() },
      })
      to!: Date;
    }
    const to = '2030-01-01T00:00:00Z';
    expect(await pathsOf(shape(Range, { from: t.date(), to: t.date() }), { from: 'x', to })).toEqual(['from']);
    await expect(pathsOf(shape(Range, { 'from?': t.date(), to: t.date() }), { to })).rejects.toThrow(TypeError);
  });
});

describe('a transform of a date', () => {
  it('gets the text, or the Date if @Type asks for it', async () => {
    const transform = jest.fn(({ value }: { value: unknown }) => value);
    const at = '2030-01-01T00:00:00Z';
    expect(await valueOf(decorated(t.date(), Transform(transform)), { v: at })).toEqual({ v: new Date(at) });
    await valueOf(
      decorated(
        t.date(),
        Type(() => Date),
        Transform(transform),
      ),
      { v: at },
    );
    expect(transform.mock.calls.map(([{ value }]) => value)).toEqual([at, new Date(at)]);
  });
});

describe('the rules of a context', () => {
  it.each([undefined, 'text', {}, Object.create(null) as object, new (class Plain {})()])(
    'cost no wait for %p',
    (context) => {
      expect(checkRules(context)).toEqual([]);
    },
  );

  it('are checked with their paths, and without adding values', async () => {
    class Base {
      @v.MinLength(20) token: string = 'hunter2';
    }
    class Context extends Base {
      @v.ValidateNested() lines: Line[] = [Object.assign(new Line(), { qty: 0 })];
    }
    expect(await checkRules(new Context())).toEqual([
      { path: 'lines[0].qty', message: 'qty must not be less than 1' },
      { path: 'token', message: 'token must be longer than or equal to 20 characters' },
    ]);
  });
});
