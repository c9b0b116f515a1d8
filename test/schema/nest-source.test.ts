import 'reflect-metadata';
import { Transform, Type } from 'class-transformer';
import { IsEmpty, IsNotEmpty, IsOptional, IsString, Matches, MaxLength, Min, ValidateNested } from 'class-validator';
import { Tool, toolsOf } from 'toolhand';
import { definitionsOf } from '../../src/tool/toolset';
import { pathsOf, problemsOf, valueOf } from './trees';

/* eslint-disable @typescript-eslint/no-unused-vars -- Only the signatures matter here. */

abstract class Step {
  note?: string;
}
class Wait extends Step {
  @Min(1) seconds!: number;
}
class Group extends Step {
  @Type(() => Step, {
    discriminator: {
      property: 'kind',
      subTypes: [
        { name: 'wait', value: Wait },
        { name: 'group', value: Group },
      ],
    },
  })
  @ValidateNested()
  steps!: Step[];
}

class LineDto {
  @Min(1) count!: number;
  @IsOptional() @MaxLength(1) unit?: string;
}
class Order {
  @Type(() => LineDto) lines!: { count: number }[];
}

class Query {
  @Transform(({ value }) => value === 'true') dryRun?: boolean;
  @Transform(({ value }) => (value as string).split(',')) tags?: ('a' | 'b')[];
  @Transform(({ value }) => JSON.parse(value as string) as unknown) range?: { from: Date };
}

class Room {
  @IsEmpty({ groups: ['create'] }) @IsNotEmpty({ groups: ['update'] }) id?: string;
}

class Draft {
  @IsOptional() owner?: string;
  @IsOptional() @Matches(/^(\w+\s?)*$/) @MaxLength(16) name?: string;
}
class Final extends Draft {
  declare owner: string;
}

class Tools {
  @Tool() plan(group: Group) {}
  @Tool() order(order: Order) {}
  @Tool() query(query: Query) {}
  /** @groups create */
  @Tool() create(room: Room) {}
  /** @groups update */
  @Tool() update(room: Room) {}
  @Tool() finish(item: Final) {}
}

const shape = (name: string) => definitionsOf(Tools).find((one) => one.name === name)!.shape;

test('a discriminator picks the class, at any depth, and an approver sees its tag', async () => {
  const sent = { steps: [{ kind: 'group', steps: [{ kind: 'wait', seconds: 2 }] }] };
  const value = await valueOf(shape('plan'), sent);
  const [wait] = ((value as unknown as Group).steps[0] as Group).steps;
  expect([wait!.constructor, { ...wait }]).toEqual([Wait, { seconds: 2 }]);
  expect(shape('plan').view(value).arguments).toEqual(sent);
  expect(await problemsOf(shape('plan'), { steps: [{ kind: 'run' }, { kind: 'wait', seconds: 0 }] })).toEqual([
    'steps[0].kind: expected "wait" or "group", got "run"',
    'steps[1].seconds: seconds must not be less than 1',
  ]);
});

test('@Type gives its class, rules and further fields to a field of another type', async () => {
  expect((await valueOf(shape('order'), { lines: [{ count: 1, unit: 'g' }] })).lines).toEqual([expect.any(LineDto)]);
  expect(await pathsOf(shape('order'), { lines: [{ count: 0, unit: 'kg' }] })).toEqual([
    'lines[0].count',
    'lines[0].unit',
  ]);
});

test('a field whose transform parses query text is sent as text, and held to its type', async () => {
  expect(shape('query').schema.properties).toEqual({
    dryRun: { type: 'string', enum: ['true', 'false'] },
    tags: { type: 'string', description: expect.stringMatching(/with commas[^]*"a","b"/) },
    range: { type: 'string', description: expect.stringContaining('"from"') },
  });
  const from = '2030-01-01T00:00:00Z';
  expect(await valueOf(shape('query'), { dryRun: 'true', tags: 'a,b', range: JSON.stringify({ from }) })).toEqual({
    dryRun: true,
    tags: ['a', 'b'],
    range: { from: new Date(from) },
  });
  expect(await pathsOf(shape('query'), { dryRun: true, tags: 'a,c', range: '{}' })).toEqual([
    'dryRun',
    'tags[1]',
    'range.from',
  ]);
  expect(await pathsOf(shape('query'), { range: 'no JSON' })).toEqual(['range']);
});

test('a tool names its validation groups, and must where they contradict each other', async () => {
  expect([await pathsOf(shape('create'), {}), await pathsOf(shape('create'), { id: 'a' })]).toEqual([[], ['id']]);
  expect([await pathsOf(shape('update'), {}), await pathsOf(shape('update'), { id: 'a' })]).toEqual([['id'], []]);
  class Vague {
    @Tool() save(room: Room) {}
  }
  expect(() => toolsOf(new Vague())).toThrow('@groups update');
});

test('a subclass may require a field, and a bound spares a pattern', async () => {
  expect(await problemsOf(shape('finish'), { name: `${'a'.repeat(28)}!` })).toEqual([
    'owner: is required: expected a string',
    'name: name must be shorter than or equal to 16 characters',
  ]);
});

test('a transform never turns a boolean round in silence', async () => {
  class Flags {
    @Transform(({ value }) => value === '1') one?: boolean;
    @Type(() => String) @Transform(({ value }) => value === 'yes') yes?: boolean;
    @Transform(({ value }) => value !== 'false') on?: boolean;
    @Transform(({ obj }) => (obj as Flags).on !== undefined) derived?: boolean;
  }
  class Odd {
    @Transform(({ value }) => value === 'ja') dry!: boolean;
  }
  class Switches {
    @Tool() flags(flags: Flags) {}
  }
  class Odds {
    @Tool() odd(odd: Odd) {}
  }
  const [flags] = definitionsOf(Switches);
  const value = await valueOf(flags!.shape, { one: '1', yes: 'yes', on: 'false', derived: false });
  expect(value).toEqual({ one: true, yes: true, on: false, derived: true });
  expect(await pathsOf(flags!.shape, { one: true, yes: true, on: false })).toEqual(['one', 'yes', 'on']);
  expect(() => toolsOf(new Odds())).toThrow('Odd.dry cannot tell true from false');
});

test("a field's type can be taken by index where its decorators add no rule", async () => {
  class Person {
    @IsOptional() @IsString() name?: string;
  }
  class People {
    @Tool() greet(name: Person['name']) {}
  }
  expect(await valueOf(definitionsOf(People)[0]!.shape, { name: 'Jo' })).toEqual({ name: 'Jo' });
});
