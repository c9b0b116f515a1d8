import fc from 'fast-check';
import { chunk, failing, scripted, sse } from './server';

const piece = (index: number | undefined, id: string | undefined, name: string | undefined, text: string) =>
  chunk({ tool_calls: [{ index, id, function: { name, arguments: text } }] });
const five = '{"euros":5}';

/** The arguments of a stream's calls. The pieces that were reported on the way must add up to the same. */
async function argumentsOf(deltas: object[]) {
  const told: string[] = [];
  const { calls } = await scripted({}, sse(...deltas, chunk({}, 'stop'))).ask({
    onText() {},
    onArguments: ({ index, delta }) => (told[index] = (told[index] ?? '') + delta),
  });
  const texts = calls.map((call) => call.arguments);
  expect(told).toEqual(texts);
  return texts;
}

describe.each([
  ['its id', 'a', 'a'],
  ['no id', 'a', undefined],
  ['no id on either', undefined, undefined],
])('a call that is repeated with %s is one call', (_, id, again) => {
  it.each([
    [
      'whole, after its pieces',
      [piece(0, id, 'f', '{"euros":'), piece(0, undefined, undefined, '5}'), piece(0, again, 'f', five)],
    ],
    ['under the next index', [piece(0, id, 'f', five), piece(1, again, 'f', five)]],
    ['with other spacing', [piece(0, id, 'f', five), piece(0, again, 'f', '{ "euros": 5 }\n')]],
    ['without its name', [piece(0, id, 'f', five), piece(0, again, undefined, five)]],
    ['after a placeholder', [piece(0, id, 'f', '{}'), piece(0, again, 'f', five)]],
    [
      'in pieces after a placeholder',
      [piece(0, id, 'f', '{}'), piece(0, again, undefined, '{"euros"'), piece(0, again, undefined, ':5}')],
    ],
    ['as a placeholder', [piece(0, id, 'f', five), piece(0, again, 'f', '{}')]],
  ])('%s', async (_, deltas) => expect(await argumentsOf(deltas)).toEqual([five]));
});

it.each([
  ['other ids', [piece(0, 'a', 'f', five), piece(1, 'b', 'f', five)], [five, five]],
  ['other arguments', [piece(0, 'a', 'f', five), piece(1, 'a', 'f', '{"euros":6}')], [five, '{"euros":6}']],
  [
    'numbers that differ past a double',
    [piece(0, 'a', 'f', '{"n":9007199254740992}'), piece(1, 'a', 'f', '{"n":9007199254740993}')],
    ['{"n":9007199254740992}', '{"n":9007199254740993}'],
  ],
  ['other names', [piece(0, 'a', 'f', five), piece(0, 'a', 'g', five)], [five, five]],
  ['no arguments for the first', [piece(0, 'a', 'f', '{}'), piece(1, 'b', 'f', five)], ['{}', five]],
])('keeps calls with %s apart', async (_, deltas, texts) => expect(await argumentsOf(deltas)).toEqual(texts));

it('leaves two different objects in one call as invalid arguments', async () => {
  expect(await argumentsOf([piece(0, 'a', 'f', five), piece(0, undefined, undefined, '{"euros":6}')])).toEqual([
    `${five}{"euros":6}`,
  ]);
});

it('gives each call once, however a stream cuts and repeats it', async () => {
  const call = fc.record({
    value: fc.dictionary(fc.constantFrom('a', 'b'), fc.oneof(fc.constantFrom('}{', '{}', {}), fc.nat())),
    size: fc.integer({ min: 1, max: 9 }),
    placeholder: fc.boolean(),
    repeat: fc.constantFrom('never', 'in place', 'next index'),
  });
  const property = fc.asyncProperty(fc.array(call, { minLength: 1, maxLength: 4 }), async (calls) => {
    let index = 0;
    const deltas = calls.flatMap(({ value, size, placeholder, repeat }, position) => {
      const [id, text] = [`id${position}`, JSON.stringify(value)];
      const pieces = text.match(new RegExp(`.{1,${size}}`, 'g'))!.map((cut) => piece(index, undefined, undefined, cut));
      const all = [piece(index, id, 'f', placeholder ? '{}' : ''), ...pieces];
      if (repeat !== 'never') all.push(piece(repeat === 'in place' ? index : ++index, id, 'f', text));
      index++;
      return all;
    });
    expect(await argumentsOf(deltas)).toEqual(calls.map(({ value }) => JSON.stringify(value)));
  });
  await fc.assert(property, { seed: 4, numRuns: 200 });
});

it.each([
  ['{"name":"f","arguments":{"euros":5}}', five],
  ['<function=f>{"euros":5</function>', '{"euros":5'],
])("takes the call %s out of Groq's error", async (failed_generation, text) => {
  const { ask } = scripted(
    {},
    failing(400, { error: { code: 'tool_use_failed', message: 'Failed.', failed_generation } }),
  );
  expect((await ask()).calls).toEqual([{ id: '', name: 'f', arguments: text }]);
});
