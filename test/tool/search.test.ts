import { searchTools } from '../../src/tool/search';

const tool = (name: string, description = '', properties = {}) => ({
  name,
  description,
  parameters: { type: 'object', properties },
});

const tools = [
  tool('cancelOrder', 'Stop an order before it ships.'),
  tool('cancel_order_line', 'Cancel one line of an order. To cancel the order, use cancelOrder.'),
  tool('getHTTPStatus'),
  tool('convert', 'Change money.', {
    to: { anyOf: [{ enum: ['euro', 'yen'] }] },
    opts: { properties: { roundingMode: {} } },
  }),
  tool('book', 'Réserver un hôtel.'),
  tool('tianqi', '查询城市的天气预报'),
];

const names = (query: string, limit = 8, among = tools) => searchTools(among, query, limit).map(({ name }) => name);

describe('tool search', () => {
  it.each([
    ['shipping', 'cancelOrder'],
    ['http', 'getHTTPStatus'],
    ['yen', 'convert'],
    ['rounding', 'convert'],
    ['HOTEL', 'book'],
    ['明天天气怎么样', 'tianqi'],
  ])('finds by %s', (query, name) => {
    expect(names(query)).toEqual([name]);
  });

  it('puts an exact name first, gives back the very tools, and keeps to the limit', () => {
    expect(searchTools(tools, 'cancelOrder', 1)[0]).toBe(tools[0]);
    expect([names('order', 1).length, names('order', 0).length]).toEqual([1, 0]);
  });

  it.each(['', 'the of a', 'zebra', 'conv', '__proto__ constructor (*'])('finds nothing for %j', (query) => {
    expect(names(query)).toEqual([]);
  });

  it('takes no notice of numbers, which are arguments, or of a word that is repeated', () => {
    const own = [tool('alpha', 'Such as 2024.'), tool('beta', 'Feeds zebras.'), tool('gamma', 'Feeds lions.')];
    expect(names('2024', 8, own)).toEqual([]);
    expect(names('lions lions lions zebras', 8, own)).toEqual(['beta', 'gamma']);
  });

  it('follows changes to the array and to its tools', () => {
    const own = [tool('alpha'), tool('beta')];
    expect(names('alphas', 8, own)).toEqual(['alpha']);
    own.reverse();
    expect(names('alphas', 8, own)).toEqual(['alpha']);
    own[0]!.description = 'Feeds zebras.';
    expect(names('zebra', 8, own)).toEqual(['beta']);
  });
});
