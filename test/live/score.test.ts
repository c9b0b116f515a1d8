import { isRight } from './score';

const expected: Parameters<typeof isRight>[1] = [
  { name: 'geo.find', acceptable: { city: ['New York', 'NYC'], limit: [5, ''] } },
  { name: 'geo.find', acceptable: { city: ['Oslo'], near: [{ point: [[1, 2]], unit: ['km', ''] }] } },
];
const oslo = { city: 'Oslo', near: { point: [1, 2] } };
const score = (...calls: (object | string)[]) =>
  isRight(
    calls.map((args) => ({ name: 'geo_find', arguments: typeof args === 'string' ? args : JSON.stringify(args) })),
    expected,
  );

describe('scoring a BFCL answer', () => {
  it('takes any acceptable value, in any order of calls', () => {
    expect(score({ city: 'new-york', limit: 5 }, oslo)).toBe(true);
    expect(score(oslo, { city: 'NYC', limit: null })).toBe(true);
  });

  it.each([
    ['a missing call', [oslo]],
    ['a repeated call', [oslo, oslo, { city: 'NYC' }]],
    ['a wrong value', [oslo, { city: 'NYC', limit: 6 }]],
    ['a number as text', [oslo, { city: 'NYC', limit: '5' }]],
    ['a missing argument', [oslo, { limit: 5 }]],
    ['an extra argument', [oslo, { city: 'NYC', fast: true }]],
    ['a wrong nested value', [{ ...oslo, near: { point: [2, 1] } }, { city: 'NYC' }]],
    ['broken JSON', [oslo, '{"city": "NYC"']],
  ])('refuses %s', (_, calls) => expect(score(...calls)).toBe(false));
});
