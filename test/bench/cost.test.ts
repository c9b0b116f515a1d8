import { Provider } from './cost/provider';

const tool = (name: string, more = {}) => ({ type: 'function', name, description: 'word '.repeat(1500), ...more });
const said = { role: 'user', content: 'word '.repeat(1500) };

/** The input and cached tokens of the second of two requests. */
async function second(first: object, then: object) {
  const provider = new Provider();
  const send = (body: object) =>
    provider.play([{ text: 'Done.' }], async () => void (await provider.fetch('', { body: JSON.stringify(body) })));
  await send(first);
  const before = provider.bill.input;
  await send(then);
  return { input: provider.bill.input - before, cached: provider.bill.cached };
}

describe("the cost benchmark's bill", () => {
  const first = { tools: [tool('a')], input: [said] };

  it('caches the shared start of a request, in steps of 128', async () => {
    const listed = await second(first, { tools: [tool('a'), tool('b')], input: [said] });
    const joined = await second(first, { ...first, input: [said, { type: 'additional_tools', tools: [tool('b')] }] });
    expect([listed.cached, joined.cached]).toEqual([11 * 128, 23 * 128]);
    expect(joined.input).toBe(listed.input);
  });

  it('caches nothing of a short request, and does not count a tool that is not loaded', async () => {
    const short = { tools: [tool('a', { defer_loading: true })], input: [{ role: 'user', content: 'Hello' }] };
    expect(await second(short, short)).toEqual({ input: 6, cached: 0 });
  });
});
