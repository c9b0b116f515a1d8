import { join } from 'node:path';
import { Agent, BaseAgent, Runner } from 'toolhand';
import { project, run } from './command';

const APP = `
  import { setTimeout as sleep } from 'node:timers/promises';
  import { Agent, BaseAgent, Ctx, Runner, Tool, ToolContext, Toolset } from 'toolhand';
  import { scriptedModel } from 'toolhand/testing';
  @Toolset() export class Tools {
    @Tool() async count(@Ctx() { state, tenantId, context }: ToolContext) {
      return [tenantId, context, await state.update('app:n', (n: number = 0) => n + 1)];
    }
    @Tool() wait() { return sleep(1500); }
  }
  @Agent({ toolsets: [Tools] }) export class Clerk extends BaseAgent {}
  export const options = { store: 'store.db' };
  export const context = ({ tenantId }: { tenantId?: string }) => 'for ' + tenantId;
  new Runner({ ...options, model: scriptedModel(['Done.']) }).work({ agents: [Clerk] });`;

@Agent()
class Clerk extends BaseAgent {}

it('acts as the tenant that --tenant names', async () => {
  const folder = project({ 'app.ts': APP });
  const counts = [];
  for (const tenant of ['acme', 'globex', 'acme'])
    counts.push(JSON.parse((await run(folder, ['call', 'app.ts', 'count', '--tenant', tenant])).stdout));
  expect(counts).toEqual([
    ['acme', 'for acme', 1],
    ['globex', 'for globex', 1],
    ['acme', 'for acme', 2],
  ]);
});

it("lets the file's worker take none of the store's runs", async () => {
  const folder = project({ 'app.ts': APP });
  const model = { name: 'scripted', provider: 'scripted', respond: () => Promise.reject(new Error('Not here.')) };
  await using runner = new Runner({ store: join(folder, 'store.db'), model });
  const due = await runner.tenant('acme').start(Clerk, 'Sum up', { at: new Date(0) });
  expect((await run(folder, ['call', 'app.ts', 'wait'])).stderr).toContain('it takes no runs');
  expect(await due.status()).toBe('queued');
});
