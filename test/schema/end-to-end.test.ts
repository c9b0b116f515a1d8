import { Equals, IsEmail, Min } from 'class-validator';
import Ajv from 'ajv';
import { defineTool, type FunctionTool, type Integer, Tool, Toolset, toolsOf } from 'toolhand';
import { z } from 'zod';
import { strictSchema } from '../../src/providers/shared/strict';
import { definitionsOf } from '../../src/tool/toolset';

/** @minimum 1 */
type Count = Integer;
type Maybe<T> = T | null;
type Branded = Count & { brand: 'count' };

interface Page<T> {
  rows: T[];
  next?: Page<T>;
}

interface Line {
  /** How many. @maximum 9 */
  qty: number;
}

interface Gift extends Line {
  qty: Integer;
}

class Deposit {
  readonly kind = 'deposit';
  amount!: number;
}

class Withdrawal {
  readonly kind = 'withdrawal';
  amount!: number;
}

class Stay {
  #email = '';
  /** @param from First night */
  constructor(
    public from: number,
    public to: number,
  ) {}

  @Equals(true, { message: 'from must come before to' }) get isOrdered() {
    return this.from < this.to;
  }

  @IsEmail() get email() {
    return this.#email;
  }

  set email(email: string) {
    this.#email = email;
  }
}

class Step {
  @Min(1) minutes: number = 5;
  due?: Date;
  after?: (Step | { wait?: bigint })[];
}

class Picky {
  name: string;
  constructor({ name }: { name: string }) {
    this.name = name;
  }
}

type DeepPartial<T> = { [K in keyof T]?: T[K] extends object ? DeepPartial<T[K]> : T[K] };

@Toolset()
class Tools {
  @Tool() picky(picky: Picky) {
    return picky;
  }

  @Tool() rate(stars: (1 | 2) & Integer) {
    return stars;
  }

  @Tool() total(): { /** @minimum 0 */ cents: bigint } {
    return { cents: 1n };
  }

  @Tool() wrapped(
    record?: Record<string, Count>,
    keyed?: Record<'a', Count>,
    page?: Page<Count>,
    plain?: Page<Integer>,
    maybe?: Maybe<Count>,
    frozen?: Readonly<Count[]>,
    rest?: [string, ...Count[]],
    branded?: Branded,
    some?: Partial<Record<'a', Count>>,
    deep?: DeepPartial<{ a: { b: Count } }>,
  ) {
    return { ran: [record, keyed, page, plain, maybe, frozen, rest, branded, some, deep].filter(Boolean) };
  }

  @Tool() borrowed(indexed?: Line['qty'], gift?: Gift, both?: { qty: Integer } & Line) {
    return { ran: [indexed, gift, both] };
  }

  @Tool() keys(byId?: Record<number, string>, bySku?: Record<`sku-${string}`, Date>) {
    return { ran: [byId, bySku] };
  }

  @Tool() book(entry: Deposit | Withdrawal) {
    return entry.constructor.name;
  }

  @Tool() stay(stay: Stay) {
    return `booked ${stay.email}`;
  }

  @Tool() open(path: `${string}/${string}::${string}.json`) {
    return path;
  }

  @Tool() plan(step: Step, patch: Partial<Step>) {
    return { step, patch };
  }
}

const tool = (name: string) => toolsOf(new Tools()).find((one) => one.name === name)!;
const call = (name: string, args: unknown) => tool(name).invoke(JSON.stringify(args));

/** Calls with arguments that the strict form admits. */
function callStrictly({ parameters, invoke }: FunctionTool, args: unknown) {
  expect(new Ajv({ strict: false, validateFormats: false }).validate(strictSchema(parameters)!, args)).toBe(true);
  return invoke(JSON.stringify(args));
}

test.each([
  [{ record: { a: 0 } }, 'record.a'],
  [{ keyed: { a: 0 } }, 'keyed.a'],
  [{ page: { rows: [], next: { rows: [0] } } }, 'page.next.rows[0]'],
  [{ maybe: 0 }, 'maybe'],
  [{ frozen: [0] }, 'frozen[0]'],
  [{ rest: ['a', 0] }, 'rest[1]'],
  [{ branded: 0 }, 'branded'],
  [{ some: { a: 0 } }, 'some.a'],
  [{ deep: { a: { b: 0 } } }, 'deep.a.b'],
])('an alias keeps its limits inside another type: %j', async (args, path) => {
  expect(await call('wrapped', args)).toContain(`${path}: expected at least 1`);
});

test('the limits of an alias do not spread to the type that it stands for', async () => {
  expect(await call('wrapped', { plain: { rows: [0] } })).toBe('{"ran":[{"rows":[0]}]}');
});

test('a field keeps its limits and text when it is indexed, declared again or intersected', async () => {
  const reply = await call('borrowed', { indexed: 10, gift: { qty: 10 }, both: { qty: 10 } });
  for (const path of ['indexed', 'gift.qty', 'both.qty']) expect(reply).toContain(`${path}: expected at most 9`);
  const described = { properties: { qty: { type: 'integer', description: 'How many.' } } };
  expect(tool('borrowed').parameters).toMatchObject({ properties: { gift: described, both: described } });
});

test('the keys of a record are shown and checked', async () => {
  expect(tool('keys').parameters).toMatchObject({
    properties: { byId: { propertyNames: { pattern: expect.any(String) } } },
  });
  expect(await call('keys', { byId: { 7: 'a' }, bySku: { 'sku-1': '2030-01-31T09:00:00Z' } })).toContain('"ran"');
  const reply = await call('keys', { byId: { seven: 'a' }, bySku: { mug: '2030-01-31T09:00:00Z' } });
  expect(reply).toMatch(/byId\.seven: expected a name[^]*bySku\.mug: expected a name/);
});

test('a tag with an initialiser must be sent, since it picks the class', async () => {
  expect(await callStrictly(tool('book'), { entry: { kind: 'withdrawal', amount: 1 } })).toBe('Withdrawal');
  expect(await call('book', { entry: { amount: 1 } })).toContain('entry.kind: is required');
  expect(await call('book', { entry: { kind: null, amount: 1 } })).toContain('entry.kind: expected');
});

test('a DTO keeps the rules of its getters, its setters and the texts of its constructor', async () => {
  expect(await call('stay', { from: 2, to: 1, email: 'jo@example.com' })).toContain('from must come before to');
  expect(await call('stay', { from: 'x', to: 1 })).not.toContain('from must come before to');
  expect(await call('stay', { from: 1, to: 2, email: 'jo' })).toContain('email must be an email');
  expect(await call('stay', { from: 1, to: 2, email: 'jo@example.com' })).toBe('booked jo@example.com');
  expect(tool('stay').parameters).toMatchObject({ properties: { from: { description: 'First night' } } });
});

test('a DTO whose constructor needs arguments is named, with the fix', () => {
  const { shape } = definitionsOf(Tools).find(({ name }) => name === 'picky')!;
  expect(() => shape.decode('{"name":"a"}')).toThrow(/new Picky\(\) failed.*without arguments/);
});

test('a bigint in a result is described as the string that is sent', () => {
  const { returns } = definitionsOf(Tools).find(({ name }) => name === 'total')!;
  expect(returns!().schema).toMatchObject({ properties: { cents: { type: 'string' } } });
});

test('literals stay literals when they are also an Integer', async () => {
  expect(await call('rate', { stars: 3 })).toContain('expected 1 or 2');
});

test('a template literal ends each part at its first delimiter, so that matching never backtracks', async () => {
  expect(await call('open', { path: 'a/b/c:d::e::f.json' })).toBe('a/b/c:d::e::f.json');
  expect(await call('open', { path: 'a::b/c.json' })).toContain('expected a string matching');
  expect(JSON.stringify(tool('open').parameters).split('[\\\\s\\\\S]*')).toHaveLength(2);
});

test('the nulls that strict mode forces are absent at every depth', async () => {
  const empty = { minutes: null, due: null, after: null };
  const step = { ...empty, after: [empty, { wait: null }, { wait: '7' }] };
  expect(JSON.parse(await callStrictly(tool('plan'), { step, patch: empty }))).toEqual({
    step: { minutes: 5, after: [{ minutes: 5 }, {}, { wait: '7' }] },
    patch: {},
  });
});

test('the same holds for a recursive zod schema with unions and defaults', async () => {
  const node = z.object({
    size: z.number().default(3),
    pay: z.discriminatedUnion('by', [
      z.object({ by: z.literal('card'), last4: z.string().optional() }),
      z.object({ by: z.literal('cash') }),
    ]),
    get more() {
      return z.array(node).optional();
    },
  });
  const echo = defineTool({ name: 'echo', description: '', parameters: node, execute: (args) => args });
  const leaf = { size: null, pay: { by: 'card', last4: null }, more: null };
  const read = { size: 3, pay: { by: 'card' } };
  expect(JSON.parse(await callStrictly(echo, { ...leaf, more: [leaf] }))).toEqual({ ...read, more: [read] });
});
