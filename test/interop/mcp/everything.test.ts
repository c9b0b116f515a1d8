import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Agent, BaseAgent, Runner } from 'toolhand';
import { mcpTools } from 'toolhand/mcp';
import { call, scriptedModel } from 'toolhand/testing';
import { hold } from '../../mcp/support';
import { everythingServer } from './peers';

async function overHttp() {
  const args = ['--require', join(__dirname, 'loopback.js'), everythingServer(), 'streamableHttp'];
  const child = spawn(process.execPath, args, { env: {}, stdio: ['ignore', 'pipe', 'ignore'] });
  hold({ close: async () => void child.kill('SIGKILL') });
  for (;;) {
    const port = /port (\d+)/.exec(String(await once(child.stdout, 'data')))?.[1];
    if (port) return { url: `http://127.0.0.1:${port}/mcp`, child };
  }
}

const overStdio = () => ({ command: process.execPath, args: [everythingServer()], stderr: 'ignore' as const });
const SLOW = 'trigger-long-running-operation';

it.each(['stdio', 'HTTP'])('runs an agent on server-everything over %s', async (transport) => {
  const address = transport === 'HTTP' ? { url: (await overHttp()).url } : overStdio();
  const overrides = { echo: { needsApproval: true }, [SLOW]: { timeoutMs: 200 } };
  @Agent({ toolsets: [mcpTools({ ...address, prefix: 'e_', overrides })] })
  class Assistant extends BaseAgent {}
  const calls = [
    call('e_get-sum', { a: '2', b: 3 }),
    call('e_get-structured-content', { location: 'Chicago' }),
    call('e_get-tiny-image'),
    call('e_get-resource-links', { count: 1 }),
    call(`e_${SLOW}`, { duration: 5 }),
    call('e_echo', { message: 'café' }),
  ];
  const runner = hold(new Runner({ model: scriptedModel([calls, 'Done.']), store: ':memory:', onError: () => {} }));
  const { runId, approvals } = await runner.run(Assistant, 'Try them');
  const result = await runner.resume(Assistant, runId, { approve: [approvals[0]!.callId] });
  expect(result.toInputList().flatMap(({ role, content }) => (role === 'tool' ? content : []))).toEqual([
    'The sum of 2 and 3 is 5.',
    expect.stringMatching(/^\{"temperature":[^\n]*\}$/),
    expect.stringContaining('image/png'),
    expect.stringContaining('Link: demo://'),
    expect.stringContaining('did not answer within 0.2 s'),
    'Echo: café',
  ]);
  expect(await result.artifacts.list()).toHaveLength(1);
});

it('does not wait for the timeout when an HTTP server dies during a call', async () => {
  const { url, child } = await overHttp();
  const [slow] = await hold(mcpTools({ url, include: [SLOW], timeoutMs: 20_000 })).listTools();
  const logged = jest.spyOn(console, 'error').mockImplementation();
  setTimeout(() => child.kill('SIGKILL'), 500);
  expect(await slow!.invoke('{"duration":60}')).toContain('The tool was interrupted');
  logged.mockRestore();
});
