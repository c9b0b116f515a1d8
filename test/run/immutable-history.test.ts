import { Agent, BaseAgent, defineTool, type Hooks, Runner } from 'toolhand';
import { call, scriptedModel } from 'toolhand/testing';

/** Masks the digits in everything that it can change, as a careless logger would. */
function mask(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  for (const [key, child] of Object.entries(value)) {
    if (typeof child === 'string') Reflect.set(value, key, child.replace(/\d/g, '*'));
    else mask(child);
  }
}

const lookUp = defineTool({ name: 'lookUp', description: 'Look up.', execute: () => 'Order 12' });
@Agent({ tools: [lookUp], guardrails: { input: [({ items }) => mask(items)] } })
class Desk extends BaseAgent {}

const aroundModel: Hooks['aroundModel'] = async (request, next) => {
  const reply = await next(request);
  mask(request.items);
  (request.items as unknown[]).length = 0;
  return reply;
};

test.each<[string, Hooks[], boolean]>([
  ['a guardrail', [], false],
  ['a listener', [{ onEvent: mask }], false],
  ['a hook', [{ aroundModel }], false],
  ["a stream's reader", [], true],
])('%s cannot change the history', async (_, hooks, isStreamed) => {
  const model = scriptedModel([call('lookUp'), 'Your code is 4711.', 'Ok.']);
  const runner = new Runner({ model, store: ':memory:', hooks });
  const session = { id: 's' };
  if (isStreamed) for await (const event of runner.stream(Desk, 'I am 99.', { session })) mask(event);
  else mask((await runner.run(Desk, 'I am 99.', { session })).toInputList());
  const second = await runner.run(Desk, 'Again?', { session });
  const contents = second.toInputList().map(({ content }) => content);
  expect(contents).toEqual(['I am 99.', '', 'Order 12', 'Your code is 4711.', 'Again?', 'Ok.']);
});
