import { createWorkspace, newestNode } from './workspace';

const { createApp, runNode } = createWorkspace(['@mastra/core@1.85', 'zod@4']);

/** What each case starts with. Every request gets new tools and a new agent, as it would on another replica. */
const APP = `
  process.env.MASTRA_TELEMETRY_DISABLED = '1';
  const { Mastra } = await import('@mastra/core');
  const { Agent } = await import('@mastra/core/agent');
  const { InMemoryStore } = await import('@mastra/core/storage');
  const { defineTool } = await import('toolhand');
  const { toAiTools } = await import('toolhand/ai-sdk');
  const { z } = await import('zod');

  const storage = new InMemoryStore();
  const paid = [];
  let price = 5;
  let calls = 1;
  let rule = () => ({ details: { price }, expiresInMs: 3_600_000 });
  let options = {};
  const pay = defineTool({
    name: 'pay',
    description: 'Pay.',
    parameters: z.object({ count: z.number(), note: z.string().optional() }),
    needsApproval: () => rule(),
    execute: async () => (await new Promise((resolve) => setTimeout(resolve, 20)), paid.push(price)),
  });

  // A scripted model. It uses the same call ids in every run, and its arguments need repair.
  const doGenerate = async ({ prompt }) => {
    const call = (_, n) => ({ type: 'tool-call', toolCallId: 'c' + n, toolName: 'pay', input: '{"count":"1","note":null}' });
    const { role, content } = prompt.at(-1);
    const reply = role === 'tool'
      ? { content: [{ type: 'text', text: JSON.stringify(content.at(-1).output) }], finishReason: 'stop' }
      : { content: Array.from({ length: calls }, call), finishReason: 'tool-calls' };
    return { ...reply, usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 }, warnings: [] };
  };
  const model = { specificationVersion: 'v2', provider: 'openai', modelId: 'gpt-4o', supportedUrls: {}, doGenerate };

  function shop() {
    const tools = toAiTools([pay], { userId: 'ann', tenantId: 'acme', ...options });
    const agent = new Agent({ id: 'shop', name: 'shop', instructions: 'Sell.', model, tools });
    return new Mastra({ agents: { agent }, storage, logger: false }).getAgent('agent');
  }
  const ask = () => shop().generate('Pay.');
  const approve = ({ runId }) => shop().approveToolCallGenerate({ runId, toolCallId: 'c0' });
  const decline = ({ runId }) => shop().declineToolCallGenerate({ runId, toolCallId: 'c0' });
  const skipHours = (hours) => { const now = Date.now; Date.now = () => now() + hours * 3_600_000; };
  let last;`;

const REFUSED = expect.stringContaining('has none that is still valid');
const RAN = expect.stringMatching(/"value":"?\d/);

it.each([
  ['runs an approved call', `last = await approve(await ask());`, [5], RAN],
  ['runs one whose rule has no terms', `rule = () => true; last = await approve(await ask());`, [5], RAN],
  ['runs it again for a new approval', `await approve(await ask()); last = await approve(await ask());`, [5, 5], RAN],
  ['does not run a declined call', `last = await decline(await ask());`, [], expect.stringContaining('not approved')],
  [
    'refuses a call whose details have changed, whatever `approve` says',
    `options = { approve: () => true }; const run = await ask(); price = 500; last = await approve(run);`,
    [],
    REFUSED,
  ],
  [
    'refuses a call whose details have changed, though a later call was asked about with the new ones',
    `const run = await ask(); price = 500; await ask(); last = await approve(run);`,
    [],
    REFUSED,
  ],
  ['refuses a late approval', `const run = await ask(); skipHours(2); last = await approve(run);`, [], REFUSED],
  [
    "refuses another tenant's approval",
    `const run = await ask(); options = { tenantId: 'other' }; last = await approve(run);`,
    [],
    REFUSED,
  ],
  [
    'refuses a call that needs approval only because of the one before it',
    `calls = 2; rule = () => paid.length > 0; last = await ask();`,
    [5],
    REFUSED,
  ],
  [
    'refuses such a call even if one with the same id was once declined',
    `rule = () => true; calls = 2;
    const run = await ask();
    await decline(run);
    await shop().declineToolCallGenerate({ runId: run.runId, toolCallId: 'c1' });
    rule = () => paid.length > 0; last = await ask();`,
    [5],
    REFUSED,
  ],
  [
    'refuses a call whose details are gone because its rule no longer asks',
    `const run = await ask(); rule = () => false; last = await approve(run);`,
    [],
    REFUSED,
  ],
  [
    "leaves the app's decision to `approve`",
    `rule = () => ({ from: 'app' }); options = { approve: () => true }; last = await ask();`,
    [5],
    RAN,
  ],
])('in Mastra, %s', (_, steps, paid, text) => {
  const folder = createApp({ 'app.mjs': `${APP}\n${steps}\nconsole.log(JSON.stringify({ paid, text: last.text }));` });
  expect(JSON.parse(runNode(folder, './app.mjs', newestNode))).toEqual({ paid, text });
});
