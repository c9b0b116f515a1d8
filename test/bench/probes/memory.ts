/* Whether the heap stays flat over many runs, and what an unread stream holds. */
import assert from 'node:assert';
import { Agent, BaseAgent, type Model, Runner } from 'toolhand';
import { prepare } from '../contenders/toolhand';
import { heapBytes, report } from '../measure';
import { Mock } from '../mock';
import { core } from '../workloads';

@Agent()
class Talker extends BaseAgent {}

async function bytesPerUnreadDelta(count: number) {
  const model: Model = {
    name: 'scripted',
    async respond({ onText }) {
      for (let n = 0; n < count; n++) onText!(`w${n} `);
      return { text: 'done', calls: [], finish: 'stop' };
    },
  };
  const before = await heapBytes();
  const stream = new Runner({ model }).stream(Talker, 'go');
  await stream.result;
  const held = (await heapBytes()) - before;
  let deltas = 0;
  for await (const delta of stream.text) if (delta) deltas++;
  assert.equal(deltas, count);
  return held / count;
}

report(async () => {
  const job = core.W1!.job();
  const mock = Object.assign(new Mock(job), { requests: undefined });
  const perform = await prepare({ ...job, mock, database: ':memory:', execute: async () => 'ok' });
  const heapMB: number[] = [];
  for (let run = 1; run <= 100_000; run++) {
    mock.asked = 0;
    assert.equal(await perform(() => {}), 'done');
    if (run % 100 === 0) await new Promise(setImmediate);
    if (run === 10_000 || run === 100_000) heapMB.push((await heapBytes()) / 2 ** 20);
  }
  return { heapMB, unread: [await bytesPerUnreadDelta(10_000), await bytesPerUnreadDelta(100_000)] };
});
