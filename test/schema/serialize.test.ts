import 'reflect-metadata';
import { Exclude, Expose, instanceToPlain, Transform, Type } from 'class-transformer';
import fc from 'fast-check';
import { ToolError } from '../../src/core/errors';
import { serialize } from '../../src/schema/serialize';

class User {
  name = 'Jo';
  @Exclude() password: string = 'hunter2';
}

describe('a result', () => {
  it('of plain data is what JSON.stringify gives', () => {
    fc.assert(
      fc.property(fc.jsonValue(), (value) => serialize(value) === JSON.stringify(value)),
      { seed: 7 },
    );
  });

  it.each<[unknown, unknown]>([
    [new Date(0), '1970-01-01T00:00:00.000Z'],
    [2n ** 64n, '18446744073709551616'],
    [new Map([['pen', new Set([1n])]]), { pen: ['1'] }],
    [
      new Map<unknown, string>([
        [1, 'a'],
        ['1', 'b'],
      ]),
      [
        [1, 'a'],
        ['1', 'b'],
      ],
    ],
    [
      [NaN, -Infinity],
      ['NaN', '-Infinity'],
    ],
    [Buffer.from('hi'), 'aGk='],
    [new Float32Array([0.5]), [0.5]],
    [new URL('https://example.com/a'), 'https://example.com/a'],
    [/a/g, '/a/g'],
    [{ toJSON: () => new Set([1]) }, [1]],
    [new TypeError('postgres://user:hunter2@db'), { name: 'TypeError' }],
    [new ToolError('Sold out.'), { name: 'ToolError', message: 'Sold out.' }],
  ])('keeps the content of %p at any depth, and leaves the original alone', (value, expected) => {
    const result = { list: [value] };
    expect(JSON.parse(serialize(result))).toEqual({ list: [expected] });
    expect(result.list[0]).toBe(value);
  });

  it('hides excluded fields wherever the instance is', () => {
    class Admin extends User {
      toJSON() {
        return { ...this };
      }
    }
    const result = { a: [new User()], b: new Map([['k', new Set([new Admin()])]]), c: { toJSON: () => new User() } };
    expect(serialize(result)).toBe('{"a":[{"name":"Jo"}],"b":{"k":[{"name":"Jo"}]},"c":{"name":"Jo"}}');
  });

  it('agrees with class-transformer', () => {
    class Account {
      @Expose({ name: 'account_id' }) id: number = 1;
      @Exclude({ toClassOnly: true }) created: string = 'today';
      @Exclude({ toPlainOnly: true }) pin: number = 1234;
      @Expose({ groups: ['admin'] }) notes: string = 'late payer';
      @Transform(({ value }) => (value as string).slice(-2), { toPlainOnly: true }) card: string = '123456';
      @Type(() => User) owners: object[] = [{ name: 'Al', password: 'hunter2' }];
      @Expose() get label(): string {
        return `#${this.id}`;
      }
      @Expose() total(): number {
        return this.id + 1;
      }
    }
    expect(JSON.parse(serialize(new Account()))).toEqual(instanceToPlain(new Account()));
  });

  it('shows only exposed fields of an excluded class, and of its subclasses', () => {
    @Exclude()
    class Row {
      @Expose() id: number = 1;
      secret = 'x';
    }
    expect(serialize([new Row(), new (class extends Row {})()])).toBe('[{"id":1},{"id":1}]');
  });

  it('may repeat an object, but not contain itself', () => {
    const shared: Record<string, unknown> = {};
    expect(serialize([shared, shared])).toBe('[{},{}]');
    shared.children = [new Map([['parent', shared]])];
    expect(() => serialize(shared)).toThrow('result.children[0].parent contains itself');
  });

  it.each([Promise.resolve(), new WeakMap(), new Date(NaN), new Map().values(), new Blob(['x'])])(
    'is refused with the path of %p',
    (value) => {
      expect(() => serialize({ rows: [value] })).toThrow('result.rows[0] is');
    },
  );

  it('is refused if it is a function or nested without end', () => {
    const endless = (): object => ({
      get next() {
        return endless();
      },
    });
    expect(() => serialize(endless)).toThrow('is a function');
    expect(() => serialize(endless())).toThrow('levels deep');
  });
});
