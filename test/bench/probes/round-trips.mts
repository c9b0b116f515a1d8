/* One chat message through a relay that delays each round trip. Arguments: `toolhand` or `langgraph`, and a URL. */
import assert from 'node:assert';
import { teller } from '../contenders/toolsets/teller.js';
import { startDelay } from '../delay.js';
import { report } from '../measure.js';

const MESSAGES = 5;
/** Long enough for CPU time not to matter. */
const LONG_DELAY_MS = 500;

async function langGraph(url: string): Promise<(id: string) => Promise<string>> {
  const { BaseChatModel } = await import('@langchain/core/language_models/chat_models');
  const { PostgresSaver } = await import('@langchain/langgraph-checkpoint-postgres');
  const { AIMessage, createAgent, tool } = await import('langchain');
  const { z } = await import('zod');
  const model = new (class extends BaseChatModel {
    _llmType() {
      return 'scripted';
    }
    bindTools() {
      return this;
    }
    async _generate(messages) {
      const name = ['balance', 'deposit'][((messages.filter(({ type }) => type !== 'system').length - 1) % 6) / 2];
      const tool_calls = name ? [{ type: 'tool_call', id: `call_${messages.length}`, name, args: {} }] : [];
      const text = name ? '' : 'Done.';
      return { generations: [{ text, message: new AIMessage({ content: text, tool_calls }) }] };
    }
  })({});
  const checkpointer = PostgresSaver.fromConnString(url);
  await checkpointer.setup();
  const tools = ['balance', 'deposit'].map((name) =>
    tool(() => 'OK', { name, description: name, schema: z.object({}) }),
  );
  const agent = createAgent({ model, tools, checkpointer });
  const options = { configurable: { thread_id: 'c' }, durability: 'sync' };
  return async () =>
    (await agent.invoke({ messages: [{ role: 'user', content: 'Go' }] }, options)).messages.at(-1).text;
}

report(async () => {
  const [name, url] = process.argv.slice(2);
  const relay = await startDelay(url);
  const send = name === 'toolhand' ? teller(relay.url).send : await langGraph(relay.url);
  let sent = 0;
  /** The fastest of a few messages, since a busy machine only ever adds time. */
  async function sample(delayMs: number, count: number) {
    relay.delayMs = delayMs;
    let [ms, trips] = [Infinity, Infinity];
    while (count--) {
      const [start, before] = [performance.now(), relay.trips];
      assert.match(await send(`m${++sent}`), /Done\./);
      [ms, trips] = [Math.min(ms, performance.now() - start), Math.min(trips, relay.trips - before)];
    }
    return { ms, trips };
  }
  await sample(5, MESSAGES);
  const [near, far] = [await sample(0, MESSAGES), await sample(LONG_DELAY_MS, 3)];
  return { waits: Math.round((far.ms - near.ms) / LONG_DELAY_MS), trips: near.trips };
});
