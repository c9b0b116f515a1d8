import { Tool } from 'toolhand';
import { definitionsOf } from '../../src/tool/toolset';
import { pathsOf, problemsOf, valueOf } from './trees';

/* eslint-disable @typescript-eslint/no-unused-vars, @typescript-eslint/no-empty-object-type -- Only the signatures matter here. */

interface Generated {
  /**
   * Format: int64
   * @description The id
   * @example 10
   */
  id?: number;
  /** @format int32 */
  small?: number;
  /** @format double */
  ratio?: number;
  /**
   * @default asc
   * @enum {string}
   */
  order: 'asc' | 'desc';
  /** @default false */
  isPrivate?: boolean;
  /** @default the current user */
  owner?: string;
}

/** @maxItems 1 */
interface Short extends Array<string> {}
interface Stock {
  /** @minimum 1 */
  [name: string]: number;
}
interface Page<T> {
  items: T[];
}
class Account {
  get age() {
    return 1;
  }
  /** @minimum 1 */
  set age(value: number) {}
}

class Tools {
  @Tool() generated(input: Generated) {}
  @Tool() patch(input: Partial<Generated>) {}
  @Tool() places(
    short?: Short,
    stock?: Stock,
    mapped?: { /** @minimum 1 */ [K in 'a']: number },
    argument?: Page</** @minimum 1 */ number>,
    plain?: Page<number>,
    tuple?: [string, /** @minimum 1 */ count: number],
    option?: string | /** @minimum 1 */ number,
    account?: Account,
    /** @maxLength 16 @pattern ^(\w+\s?)*$ */ name?: string,
  ) {}
}

const shape = (name: string) => definitionsOf(Tools).find((one) => one.name === name)!.shape;

test('the comments of openapi-typescript are read', () => {
  expect(shape('generated').schema.properties).toEqual({
    id: { type: 'integer', description: 'The id' },
    small: { type: 'integer', minimum: -2147483648, maximum: 2147483647 },
    ratio: { type: 'number' },
    order: { type: 'string', enum: ['asc', 'desc'], default: 'asc' },
    isPrivate: { type: 'boolean', default: false },
    owner: { type: 'string', description: 'Default: the current user' },
  });
});

test('a @default is filled in only where the type needs a value, and a rule sees no other', async () => {
  const value = await valueOf(shape('generated'), {});
  expect([value, shape('generated').view(value).arguments]).toEqual([{ order: 'asc' }, { order: 'asc' }]);
  expect(await valueOf(shape('patch'), {})).toEqual({});
});

test('a tag is enforced wherever it stands', async () => {
  const values = (n: number) => ({
    short: n ? ['a'] : ['a', 'b'],
    stock: { a: n },
    mapped: { a: n },
    argument: { items: [n] },
    plain: { items: [n] },
    tuple: ['a', n],
    option: n,
    account: { age: n },
  });
  expect(await pathsOf(shape('places'), values(1))).toEqual([]);
  expect(await pathsOf(shape('places'), values(0))).toEqual([
    'short',
    'stock.a',
    'mapped.a',
    'argument.items[0]',
    'tuple[1]',
    'option',
    'account.age',
  ]);
});

test('a pattern is not tried on text that is too long', async () => {
  expect(await problemsOf(shape('places'), { name: `${'a'.repeat(28)}!` })).toEqual([
    'name: expected at most 16 characters, got 29',
  ]);
});

test('a raw line break in a string is repaired', async () => {
  expect(await shape('generated').decode('{\n"owner":"a\\"\n\tb"}')).toMatchObject({
    value: { owner: 'a"\n\tb' },
    repaired: '{\n"owner":"a\\"\\n\\tb"}',
  });
});
