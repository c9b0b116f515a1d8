import { Min } from 'class-validator';
import { ConfigError, Ctx, defineTool, type Integer, Tool, ToolContext, ToolError, Toolset, toolsOf } from 'toolhand';
import { toolContext } from 'toolhand/testing';
import { z } from 'zod';

const byName = (toolset: object) => Object.fromEntries(toolsOf(toolset).map((tool) => [tool.name, tool]));

class Line {
  sku!: string;
  @Min(1) qty!: number;
}

@Toolset()
class Shop {
  /**
   * Add a product.
   * @param sku Stock code
   */
  @Tool()
  add(sku: string, @Ctx() ctx: ToolContext<string[]>, count: Integer = 1) {
    return ctx.context.push(`${count} ${sku}`);
  }
  @Tool() order(line: Line) {
    return line instanceof Line;
  }
  @Tool() find(limit = 20, tag?: string, note: string | null = 'none') {
    return [limit, tag === undefined, note];
  }
  @Tool() sum(a: number, b: number) {
    return a + b;
  }
  @Tool() named(toString?: string, __proto__?: string) {
    return [typeof toString, typeof __proto__];
  }
  @Tool() page(range: { from: number } = { from: 5 }) {
    return range.from;
  }
  @Tool() nothing() {}
  @Tool() fail(visible: boolean): never {
    throw visible ? new ToolError('Try later.') : new Error('password=hunter2');
  }
  @Tool({ needsApproval: ({ euros }) => euros > 10 }) pay(euros: number) {
    return `paid ${euros}`;
  }
  @Tool({ enabled: ({ context }) => context === 'admin' }) wipe() {
    return 'wiped';
  }
}
const shop = byName(new Shop());

test('takes name, description and schema from the method, and hides the context', () => {
  expect(shop.add).toMatchObject({ name: 'add', description: 'Add a product.' });
  expect(shop.add!.parameters).toEqual({
    type: 'object',
    properties: { sku: { type: 'string', description: 'Stock code' }, count: { type: 'integer', default: 1 } },
    required: ['sku'],
    additionalProperties: false,
  });
});

test('injects the context in any position, and stays a plain method', async () => {
  const ctx = toolContext<string[]>([]);
  await shop.add!.invoke('{"sku":"mug"}', ctx);
  new Shop().add('pot', ctx, 2);
  expect(ctx.context).toEqual(['1 mug', '2 pot']);
});

test.each([
  ['order', '{"sku":"mug","qty":1}', 'true'],
  ['order', '{"sku":"mug","qty":0}', expect.stringMatching(/order did not run[^]*- qty: /)],
  ['find', '{"limit":null,"tag":null,"note":null}', '[20,true,null]'],
  ['sum', '{"a":"4","b":"5"}', '9'],
  ['sum', '```json\n{"a":1,"b":2}\n```', '3'],
  ['sum', '{"a":"four","dryRun":true}', expect.stringMatching(/(?=[^]*- a: )(?=[^]*- b: )(?=[^]*- dryRun: )/)],
  ['named', '{}', '["undefined","undefined"]'],
  ['page', '{}', '5'],
  ['nothing', '', 'Done.'],
  ['fail', '{"visible":true}', 'Try later.'],
  ['pay', '{"euros":5}', 'paid 5'],
  ['pay', '{"euros":50}', "pay did not run: it needs a person's approval."],
])('%s with %j', async (name, json, expected) => {
  expect(await shop[name]!.invoke(json)).toEqual(expected);
});

test('gives the app an exception, and the model only a reference to it', async () => {
  const onError = jest.fn();
  const text = await shop.fail!.invoke('{"visible":false}', toolContext(undefined, { onError }));
  const [error, { reference }] = onError.mock.calls[0];
  expect(error.message).toBe('password=hunter2');
  expect(text).toBe(`The tool failed with an internal error (reference ${reference}).`);
});

test('holds `enabled` without a runner', async () => {
  expect(await shop.wipe!.invoke('{}', toolContext('guest'))).toBe('No tool named "wipe" is available.');
  expect(await shop.wipe!.invoke('{}', toolContext('admin'))).toBe('wiped');
});

describe('a subclass', () => {
  @Toolset({ prefix: 'base_' })
  class Base<Id> {
    /** Drop a row. */
    @Tool({ needsApproval: true })
    drop(id: Id) {
      return `dropped ${id}`;
    }
    /** Read a row. */
    @Tool()
    read(@Ctx() ctx: ToolContext, id: Id) {
      return `${ctx.toolName} ${id}`;
    }
  }
  @Toolset({ prefix: 'row_' })
  class Rows extends Base<Integer> {
    @Tool({ description: 'Remove a row.', needsApproval: undefined })
    override drop(id: Integer) {
      return `removed ${id}`;
    }
    override read(ctx: ToolContext, id: Integer) {
      return super.read(ctx, id).toUpperCase();
    }
    @Tool() count() {
      return 0;
    }
  }
  @Toolset()
  class Names extends Base<string> {}

  test('inherits, overrides and adds tools', async () => {
    const rows = byName(new Rows());
    expect(Object.keys(rows)).toEqual(['row_drop', 'row_read', 'row_count']);
    expect(rows.row_read).toMatchObject({
      description: 'Read a row.',
      parameters: { properties: { id: { type: 'integer' } } },
    });
    expect(await rows.row_read!.invoke('{"id":3}')).toBe('ROW_READ 3');
  });

  test('keeps the approval rule of a tool that it marks again', async () => {
    expect(await byName(new Rows()).row_drop!.invoke('{"id":3}')).toMatch('approval');
  });

  test('alters neither its parent nor its siblings', () => {
    expect(toolsOf(new Names()).map(({ name, description }) => [name, description])).toEqual([
      ['base_drop', 'Drop a row.'],
      ['base_read', 'Read a row.'],
    ]);
  });

  test('must close the generics of its base', () => {
    expect(() => toolsOf(new Base())).toThrow(/Base.drop has a generic type that is still open/);
  });
});

test('refuses a name that providers would, and two tools of one name', () => {
  @Toolset()
  class Accented {
    @Tool() café() {}
  }
  @Toolset()
  class Twins {
    @Tool({ name: 'go' }) walk() {}
    @Tool() go() {}
  }
  expect(() => toolsOf(new Accented())).toThrow(ConfigError);
  expect(() => toolsOf(new Twins())).toThrow('Twins.walk and Twins.go are both named go');
});

test('defineTool validates with a Standard Schema', async () => {
  const double = defineTool({
    name: 'double',
    description: 'Double a number.',
    parameters: z.object({ n: z.number().min(0) }),
    execute: ({ n }) => n * 2,
  });
  expect(await double.invoke('{"n":"4"}')).toBe('8');
  expect(await double.invoke('{"n":-1}')).toMatch(/- n: /);
});

test('knows a ToolError from another installed copy, and only a ToolError', () => {
  jest.isolateModules(() => {
    const other = require('../../src/core/errors');
    expect(other.ToolError).not.toBe(ToolError);
    expect(new other.ToolError('x')).toBeInstanceOf(ToolError);
    expect(new other.ConfigError('x')).not.toBeInstanceOf(ToolError);
  });
  class OutOfStock extends ToolError {}
  expect(new OutOfStock('x')).toBeInstanceOf(ToolError);
  expect(new ToolError('x')).not.toBeInstanceOf(OutOfStock);
});

test('reads a long comment that opens on the line of the parameter before', () => {
  // prettier-ignore
  @Toolset()
  class Diary {
    @Tool() note(_text: string, /**
      * @format date
      */
      _day: string) {}
  }
  expect(toolsOf(new Diary())[0]!.parameters).toMatchObject({ properties: { _day: { format: 'date' } } });
});

test('lets no call through on an approval rule that reads an argument which does not exist', async () => {
  @Toolset()
  class Payments {
    @Tool({ needsApproval: ({ order }) => order?.euros > 20 }) pay(order: { euros: number }) {
      return `paid ${order.euros}`;
    }
  }
  const onError = jest.fn();
  expect(await byName(new Payments()).pay!.invoke('{"euros":50}', toolContext(0, { onError }))).toMatch('failed');
  expect(String(onError.mock.calls[0][0])).toMatch('reads order, but its arguments are: euros');
});

test('lets no call through on a rule that misspells a name further down', async () => {
  @Toolset()
  class Payments {
    @Tool({ needsApproval: ({ lines }) => lines.some((line: { euro: number }) => line.euro > 20) })
    pay(_to: string, lines: { euros: number }[] | null) {
      return lines;
    }
  }
  const onError = jest.fn();
  await byName(new Payments()).pay!.invoke('{"_to":"x","lines":[{"euros":50}]}', toolContext(0, { onError }));
  expect(String(onError.mock.calls[0][0])).toMatch('reads euro, but its arguments are: euros');
});

test('refuses a misspelt option and a decorator without brackets, where no types are checked', () => {
  const mark = [Shop.prototype, 'sum', { value() {} }] as const;
  expect(() => Tool({ needApproval: true } as never)(...mark)).toThrow('@Tool on Shop.sum has no option needApproval');
  expect(() => defineTool({ name: 'a', description: '', execute() {}, enabled: false as never })).toThrow(
    'must be a function',
  );
  expect(() => Reflect.apply(Tool, undefined, mark)).toThrow('Write @Tool().');
});

test('has the model give an argument that the rule reads and that was left to a computed default', async () => {
  const usual = () => 500;
  @Toolset({ needsApproval: ({ euros }) => euros > 20 })
  class Payments {
    @Tool() pay(euros: number = usual()) {
      return euros;
    }
    @Tool() tip({ euros = usual() }: { euros?: number }) {
      return euros;
    }
    @Tool() thank() {}
  }
  const { pay, tip, thank } = byName(new Payments());
  expect(await Promise.all([pay!.invoke('{}'), tip!.invoke('{}')])).toEqual(
    Array(2).fill(expect.stringMatching('a value for: euros')),
  );
  expect(await Promise.all([pay!.invoke('{"euros":5}'), thank!.invoke('{}')])).toEqual(['5', 'Done.']);
});

test('tells the model what the values of a numeric enum mean', () => {
  enum Urgency {
    Low,
    High,
  }
  @Toolset()
  class Triage {
    @Tool() rate(/** How soon */ _urgency: Urgency, _others?: Urgency[]) {}
  }
  expect(toolsOf(new Triage())[0]!.parameters.properties).toMatchObject({
    _urgency: { description: 'How soon (0 = Low, 1 = High)' },
    _others: { description: '(0 = Low, 1 = High)' },
  });
});
