import 'reflect-metadata';
import { ValidationPipe } from '@nestjs/common';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
import * as v from 'class-validator';
import fc from 'fast-check';
import type { Field, TypeNode } from '../../src/core/metadata';
import type { Class } from '../../src/core/types';
import { shapeOf } from '../../src/schema/type-shape';
import { t } from './trees';

/* Generated DTOs and values, decoded by toolhand and by Nest's own pipe. */

type Options = { groups?: string[] };
type Mark = (options: Options) => PropertyDecorator;

/** A declared type with the decorators that suit it, and values of that type. */
interface Kind {
  type: TypeNode;
  values: fc.Arbitrary<unknown>;
  /** Always applied, since without `@Type` Nest makes no instance. */
  base?: PropertyDecorator[];
  marks: Mark[];
  fallback?: unknown;
  classes?: TypeNode[];
}

interface Made {
  target: Class;
  fields: Field[];
  values: fc.Arbitrary<Record<string, unknown>>;
}

const transform =
  (change: (value: never) => unknown): Mark =>
  (options) =>
    Transform(({ value }) => change(value as never), options);

const COMMON: Mark[] = [
  v.IsOptional,
  v.IsOptional,
  v.IsDefined,
  v.IsNotEmpty,
  (options) => v.ValidateIf((_, value) => value !== null, options),
  (options) => v.ValidateIf((object: object) => Object.values(object).includes('a'), options),
  (options) =>
    v.ValidateBy({ name: 'later', validator: { validate: (value) => Promise.resolve(value !== 2) } }, options),
  (options) => Expose(options),
];

const LEAVES: Kind[] = [
  {
    type: t.string(),
    values: fc.constantFrom('', 'a', ' a ', '12', 'long text'),
    fallback: 'a',
    marks: [
      v.IsString,
      (options) => v.MaxLength(3, options),
      (options) => v.Matches(/^\w+$/, options),
      (options) => v.IsIn(['a', null], options),
      () => Type(() => Number),
      () => Type(() => Boolean),
      transform((text: unknown) => (typeof text === 'string' ? text.trim() : text)),
      transform((text: unknown) => text || undefined),
      transform((text: string) => `${text}!`),
    ],
  },
  {
    type: t.number(),
    values: fc.constantFrom(-1, 0, 1, 2, 2.5),
    fallback: 0,
    marks: [
      v.IsInt,
      (options) => v.Min(1, options),
      (options) => v.NotEquals(1, options),
      () => Type(() => String),
      transform((n: number) => n * 2),
      transform((n: number) => n ?? 7),
      transform(() => null),
    ],
  },
  {
    type: t.boolean(),
    values: fc.constantFrom(true, false, 'true', 'false'),
    fallback: true,
    marks: [
      v.IsBoolean,
      () => Type(() => String),
      transform((flag: unknown) => flag === 'true'),
      transform((flag: boolean) => !flag),
    ],
  },
  {
    type: t.date(),
    values: fc.constantFrom('2029-01-01T00:00:00Z', '2031-01-01T00:00:00.5+02:00'),
    base: [Type(() => Date)],
    marks: [
      v.IsDate,
      (options) => v.MinDate(new Date('2030-01-01'), options),
      (options) => v.IsDateString({}, options),
    ],
  },
  {
    type: t.array(t.union(t.number(), t.null())),
    values: fc.array(fc.constantFrom(0, 1, null), { maxLength: 2 }),
    marks: [
      v.ArrayNotEmpty,
      (options) => v.Min(1, { ...options, each: true }),
      () => Type(() => String),
      transform((items: number[]) => new Set(items)),
    ],
  },
];

const nodeOf = ({ target, fields }: Made): TypeNode => ({ kind: 'object', fields, class: () => target });
const NESTED: Mark[] = [v.ValidateNested, v.ValidateNested, (options) => v.IsObject(options)];

/** A nested class, declared as itself or as an interface that it implements. */
function nested(made: Made, isInterface: boolean): Kind {
  const type: TypeNode = isInterface ? { kind: 'object', fields: made.fields } : nodeOf(made);
  return {
    type,
    values: made.values,
    base: [Type(() => made.target as never)],
    marks: NESTED,
    classes: [nodeOf(made)],
  };
}

function discriminated(subTypes: Made[], keepDiscriminatorProperty: boolean): Kind {
  const discriminator = {
    property: 'kind',
    subTypes: subTypes.map(({ target }, n) => ({ name: `k${n}`, value: target as never })),
  };
  return {
    type: t.object({}),
    values: fc.oneof(...subTypes.map(({ values }, n) => values.map((value) => ({ ...value, kind: `k${n}` })))),
    base: [Type(() => Object, { discriminator, keepDiscriminatorProperty })],
    marks: NESTED,
    classes: subTypes.map(nodeOf),
  };
}

const listOf = (kind: Kind): Kind => ({
  ...kind,
  type: t.array(kind.type),
  values: fc.array(kind.values, { maxLength: 2 }),
});

const traits = fc.record({
  picks: fc.array(
    fc.tuple(
      fc.nat(99),
      fc.constantFrom<Options['groups']>(undefined, undefined, undefined, ['a'], ['b']),
      fc.boolean(),
    ),
    {
      maxLength: 4,
    },
  ),
  presence: fc.constantFrom('required', 'optional', 'optional', 'default'),
  nullable: fc.boolean(),
  naming: fc.constantFrom('own', 'own', 'own', 'own', 'own', 'own', 'renamed', 'excluded'),
});
type Traits = typeof traits extends fc.Arbitrary<infer T> ? T : never;

/** A class and its parent, each with some of every field's decorators. */
function classOf(members: [Kind, Traits][]): Made {
  const initial: Record<string, unknown> = {};
  class Parent {
    constructor() {
      Object.assign(this, initial);
    }
  }
  class Dto extends Parent {}
  const values: Record<string, fc.Arbitrary<unknown>> = {};
  const fields = members.map(([kind, { picks, presence, nullable, naming }], n): Field => {
    const name = `f${n}`;
    const marks = [...kind.marks, ...kind.marks, ...COMMON];
    for (const mark of kind.base ?? []) mark(Parent.prototype, name);
    for (const [pick, groups, isOwn] of picks)
      marks[pick % marks.length]!({ groups })((isOwn ? Dto : Parent).prototype, name);
    if (naming === 'renamed') Expose({ name: `wire${n}` })(Dto.prototype, name);
    if (naming === 'excluded') Exclude()(Dto.prototype, name);
    else values[naming === 'renamed' ? `wire${n}` : name] = fc.option(kind.values, { freq: 6 });
    initial[name] = presence === 'default' ? kind.fallback : undefined;
    const type = nullable ? t.union(kind.type, t.null()) : kind.type;
    return {
      name,
      type,
      optional: presence !== 'required' || undefined,
      default: initial[name],
      classes: kind.classes,
    };
  });
  return { target: Dto, fields, values: fc.record(values, { requiredKeys: [], noNullPrototype: true }) };
}

const { dto } = fc.letrec<{ dto: Made; kind: Kind; object: Kind }>((tie) => ({
  dto: fc.array(fc.tuple(tie('kind'), traits), { minLength: 1, maxLength: 3 }).map(classOf),
  kind: fc.oneof(
    { maxDepth: 2 },
    { weight: 5, arbitrary: fc.constantFrom(...LEAVES) },
    tie('object'),
    tie('object').map(listOf),
  ),
  object: fc.oneof(
    fc.tuple(tie('dto'), fc.boolean()).map((parts) => nested(...parts)),
    fc.tuple(fc.tuple(tie('dto'), tie('dto')), fc.boolean()).map((parts) => discriminated(...parts)),
  ),
}));

/** With each object's class, and without the fields that are `undefined`. */
function described(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(described);
  if (typeof value !== 'object' || value === null || value instanceof Date || value instanceof Set) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, described(item)]);
  return { class: value.constructor, ...Object.fromEntries(entries) };
}

test('a DTO accepts nothing that the ValidationPipe refuses, and gives the same value', async () => {
  const seen = { accepted: 0, refused: 0 };
  await fc.assert(
    fc.asyncProperty(
      dto,
      fc.constantFrom<Options['groups']>(undefined, undefined, ['a']),
      fc.nat(),
      async (made, groups, seed) => {
        const shape = shapeOf({ type: nodeOf(made), groups });
        try {
          void shape.schema;
        } catch (error) {
          // Such as `!flag` after `@Type(() => String)`, which is always false.
          return expect(String(error)).toMatch('cannot tell true from false');
        }
        const pipe = new ValidationPipe({ transform: true, groups, transformOptions: { groups } });
        for (const value of fc.sample(made.values, { seed, numRuns: 8 })) {
          const text = JSON.stringify(value);
          const ours = await shape.decode(text);
          seen[ours.ok ? 'accepted' : 'refused']++;
          if (!ours.ok) continue;
          // Our repairs come first.
          const theirs: unknown = await pipe
            .transform(JSON.parse(ours.repaired ?? text), { type: 'body', metatype: made.target as never })
            .catch((error: { response?: unknown }) => error.response ?? error);
          expect({ text, value: described(ours.value) }).toEqual({ text, value: described(theirs) });
        }
      },
    ),
    { seed: 14, numRuns: 400 },
  );
  expect(Math.min(seen.accepted, seen.refused)).toBeGreaterThan(500);
});
