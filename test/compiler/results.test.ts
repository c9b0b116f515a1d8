import { Tool } from 'toolhand';
import { definitionsOf } from '../../src/tool/toolset';
import { ask, type Question } from '../../src/tool/question';
import { problemsOf, valueOf } from '../schema/trees';

/** @minimum 1 */
type Count = number;

class Tools {
  @Tool() async nothing() {}
  @Tool() lists(): { ids: Set<number>; gaps: (string | undefined)[]; byId: Map<number, string> } | undefined {
    return undefined;
  }
  @Tool() text() {
    return new URL('https://example.com');
  }
  @Tool() async count(known: boolean): Promise<Question<Count> | string> {
    return known ? 'one' : ask();
  }
  @Tool() inferred() {
    return ask<{ count: Count; at: Date }>();
  }
}

const tool = (name: string) => definitionsOf(Tools).find((one) => one.name === name)!;

test('a result is described as it is sent', () => {
  expect(tool('nothing').returns!().schema).toEqual({ not: {}, optional: true });
  expect(tool('text').returns!().schema).toEqual({ type: 'string' });
  expect(tool('lists').returns!().schema).toMatchObject({
    optional: true,
    properties: {
      ids: { type: 'array', items: { type: 'number' } },
      gaps: { items: { type: ['string', 'null'] } },
      byId: { anyOf: [{ items: { prefixItems: [{ type: 'number' }, { type: 'string' }] } }, { properties: {} }] },
    },
  });
});

test('the answer to a question is read as an input, and is among the results', async () => {
  expect(tool('nothing').answer).toBeUndefined();
  expect(tool('count').returns!().schema).toEqual({ type: ['string', 'number'] });
  expect(await problemsOf(tool('count').answer!(), 0)).toEqual([': expected at least 1, got 0']);
  const at = '2030-01-01T00:00:00Z';
  expect(await valueOf(tool('inferred').answer!(), { count: 1, at })).toEqual({ count: 1, at: new Date(at) });
  expect(await problemsOf(tool('inferred').answer!(), { count: 0, at })).toHaveLength(1);
});
