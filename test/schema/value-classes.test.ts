import Decimal from 'decimal.js';
import { ask, type Question, Tool, ToolError, toolsOf } from 'toolhand';
import { z } from 'zod';
import { serialize } from '../../src/schema/serialize';
import { definitionsOf } from '../../src/tool/toolset';
import { problemsOf, valueOf } from './trees';

/* eslint-disable @typescript-eslint/no-unused-vars, @typescript-eslint/no-empty-object-type -- Only the signatures matter here. */

/** @decodeWith Money.parse */
class Money {
  #cents = 0;

  static parse(/** @maxLength 9 */ text: string) {
    if (text === 'free') throw new ToolError('Nothing is free.');
    if (!/^\d+c$/.test(text)) throw new Error('A secret');
    const money = new this();
    money.#cents = parseInt(text);
    return money;
  }

  get cents() {
    return this.#cents;
  }
}

/** @decodeWith toSet */
type Days = Set<number>;
const toSet = (days: Date[]) => new Set(days.map((day) => day.getUTCDate()));

const Priced = z.object({ price_text: z.string() }).transform(({ price_text }) => ({ price: Money.parse(price_text) }));
const Paged = z.object({ limit: z.number().optional() });

type Json = string | number | null | JsonList | { toJSON(): unknown };
interface JsonList extends ReadonlyArray<Json> {}

const usual = () => 500;

class Tools {
  @Tool() values(page?: URL, amount?: Decimal, price?: Money | null, days?: Days, json?: Json) {}
  @Tool() priced(input: z.infer<typeof Priced>) {}
  @Tool() paged({ limit = 500 }: z.infer<typeof Paged>) {}
  @Tool() item([first = 500]: number[]) {}
  @Tool() rest([, ...[{ euros = 500 } = {}]]: { euros?: number }[]) {}
  @Tool() index({ euros = 500, ...others }: Record<string, number>) {}
  @Tool() union({ euros = 500 }: { kind: 'a'; euros?: number } | { kind: 'b'; euros?: number }) {}
  @Tool({ needsApproval: ({ items }) => items[0] > 20 }) computed([first = usual()]: number[]) {
    return first;
  }
}

const shape = (name: string) => definitionsOf(Tools).find((one) => one.name === name)!.shape;
const viewOf = async (name: string, sent: object) => shape(name).view(await valueOf(shape(name), sent)).arguments;

const sent = { page: 'https://example.com/a', amount: '0.10000000000000000001', price: '5c', json: [1, ['a']] };

test('a value class is made from what it is sent as', async () => {
  expect(shape('values').schema.properties).toMatchObject({
    page: { type: 'string', format: 'url' },
    amount: { type: 'string' },
    price: { type: ['string', 'null'], maxLength: 9 },
    days: { items: { format: 'date-time' } },
  });
  const value = await valueOf(shape('values'), { ...sent, days: ['2030-01-09T00:00:00Z'] });
  expect(value).toEqual({
    page: new URL(sent.page),
    amount: new Decimal(sent.amount),
    price: expect.any(Money),
    days: new Set([9]),
    json: sent.json,
  });
});

test('the model reads why a value was refused only if that is a ToolError', async () => {
  expect(await problemsOf(shape('values'), { price: 'free' })).toEqual(['price: Nothing is free.']);
  expect(await problemsOf(shape('values'), { price: '5' })).toEqual(['price: is not a valid Money']);
  expect(await problemsOf(shape('values'), { page: 'here', amount: '1e999999', json: {} })).toHaveLength(3);
});

test('a rule sees the instances, and an approver what they were made from', async () => {
  const view = (await viewOf('values', sent)) as { page: URL; amount: Decimal; price: Money };
  expect([view.page.hostname, view.amount.gt('0.1'), view.price.cents]).toEqual(['example.com', true, 5]);
  expect(JSON.parse(serialize(view))).toEqual(sent);
});

test("a rule finds a transformed value under the method's name and under the schema's", async () => {
  const view = (await viewOf('priced', { price_text: '5c' })) as { price: Money; price_text: string };
  expect([view.price.cents, view.price_text]).toEqual([5, '5c']);
  expect(serialize(view)).toContain('5c');
});

test.each<[string, object, object]>([
  ['paged', {}, { limit: 500 }],
  ['item', { items: [] }, { items: [500] }],
  ['item', { items: [1] }, { items: [1] }],
  ['rest', { items: [{}] }, { items: [{}, { euros: 500 }] }],
  ['index', { options: { a: 1 } }, { options: { a: 1, euros: 500 } }],
  ['union', { options: { kind: 'b' } }, { options: { kind: 'b', euros: 500 } }],
])('a default in a pattern cannot hide from a rule: %s', async (name, given, seen) => {
  expect(await viewOf(name, given)).toEqual(seen);
});

test('a rule that reads an item with a computed default has the model give it', async () => {
  const { invoke } = toolsOf(new Tools()).find(({ name }) => name === 'computed')!;
  expect(await invoke('{"items":[]}')).toMatch('a value for: items[0]');
  expect(await invoke('{"items":[5]}')).toBe('5');
});

test('a rule cannot change a Set that the method will get', async () => {
  const value = await valueOf(shape('values'), { days: ['2030-01-09T00:00:00Z'] });
  const { days } = shape('values').view(value).arguments as { days: Days };
  expect(days.delete(9)).toBe(true);
  expect(value.days).toEqual(new Set([9]));
});

test('an answer is checked by its value class, and reaches the model as it was given', async () => {
  class Asks {
    @Tool() price(): Question<{ price: Money }> {
      return ask({});
    }
  }
  const answer = definitionsOf(Asks)[0]!.answer!();
  expect(serialize(await valueOf(answer, { price: '5c' }))).toBe('{"price":"5c"}');
  expect(await problemsOf(answer, { price: 'free' })).toEqual(['price: Nothing is free.']);
});
