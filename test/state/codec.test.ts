import fc from 'fast-check';
import { decode, encode } from '../../src/state/codec';
import { merge } from '../../src/state/merge';

const key = fc.oneof(fc.string(), fc.constantFrom('$date', '$$map', '$class', '__proto__'));
const { value } = fc.letrec<{ value: unknown }>((tie) => ({
  value: fc.oneof(
    { depthSize: 'small' },
    fc.oneof(
      fc.string({ unit: 'binary' }),
      fc.integer(),
      fc.boolean(),
      fc.bigInt(),
      fc.date({ noInvalidDate: true }),
      fc.constant(null),
    ),
    fc.array(tie('value')),
    fc.array(fc.tuple(key, tie('value'))).map((entries) => Object.fromEntries(entries)),
    fc.array(fc.tuple(key, tie('value'))).map((entries) => new Map(entries)),
    fc.array(fc.string()).map((items) => new Set(items)),
  ),
}));

test('whatever can be stored comes back the same', () => {
  fc.assert(
    fc.property(value, (original) => void expect(decode(encode(original, 'k'))).toEqual(original)),
    { seed: 1, numRuns: 200 },
  );
});

test('names what cannot be stored', () => {
  const loop: unknown[] = [];
  loop.push(loop);
  expect(() => encode({ a: [NaN] }, 'k')).toThrow('k.a.0 cannot be stored: it is NaN');
  expect(() => encode({ url: new URL('https://example.com') }, 'k')).toThrow(
    'k.url cannot be stored: it is an instance of URL',
  );
  expect(() => encode(loop, 'k')).toThrow('circular');
});

test('knows a renamed class by its fields', () => {
  class Before {
    n = 1;
  }
  class After {}
  const text = encode(new Before(), 'k', [{ name: 'Before', type: Before, fields: ['n'] }]);
  expect(decode(text, [{ name: 'After', type: After, fields: ['n'] }])).toBeInstanceOf(After);
});

test('a merge keeps both sides if they changed different keys, and otherwise throws', () => {
  const object = fc.dictionary(fc.constantFrom('a', 'b', 'c', 'd'), fc.nat(2));
  fc.assert(
    fc.property(object, object, object, (base, mine, theirs) => {
      const sides = [base, { ...base, ...mine }, { ...base, ...theirs }].map((inner) => JSON.stringify({ inner }));
      const changed = (side: typeof base) => Object.entries(side).filter(([name, n]) => base[name] !== n);
      const run = () => JSON.parse(merge('k', sides[0], sides[1], sides[2])!).inner;
      if (changed(mine).some(([name]) => changed(theirs).some(([other]) => other === name)))
        expect(run).toThrow(/k.inner.\w was changed/);
      else expect(run()).toEqual({ ...base, ...Object.fromEntries([...changed(mine), ...changed(theirs)]) });
    }),
    { seed: 2, numRuns: 200 },
  );
});
