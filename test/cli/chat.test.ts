import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DESK, LAB, project, REFUND_REQUEST, run, start } from './command';

const folder = project();
const chat = (lines: string[], ...flags: string[]) => run(folder, ['chat', DESK, ...flags], `${lines.join('\n')}\n`);
const lab = (lines: string[], ...flags: string[]) => run(folder, ['chat', LAB, ...flags], `${lines.join('\n')}\n`);

describe('toolhand chat', () => {
  it('shows calls, failures and handoffs, and runs an approved call', async () => {
    const { code, stdout } = await chat([REFUND_REQUEST, 'y']);
    expect(code).toBe(0);
    expect(stdout).toContain('  → lookUpOrder {"orderId":"1001"}\n  ✗ lookUpOrder [model] ');
    expect(stdout).toMatch(/! trackParcel The carrier answered 503.*\n {2}✗ trackParcel \[tool\]/);
    expect(stdout).toContain('⇒ Billing takes over');
    expect(stdout).toContain('\n    Researcher: One teapot, 24 euros.\n');
    expect(stdout).toMatch(/\nBilling: I am sorry about the teapot. Refunded 24 euros/);
  });

  it("orders the basket of the docs' shop when another process approves", async () => {
    const page = readFileSync(join(__dirname, '../../docs/cli.md'), 'utf8');
    const shop = project({
      'shop.ts': /file=shop.ts\r?\n([^]*?)```/.exec(page)![1]!,
      'scripted.ts': `import { call, scriptedModel } from 'toolhand/testing';
        import * as shop from './shop';
        const order = [call('addToBasket', { sku: 'MUG-12' }), call('placeOrder')];
        export const { ShopAssistant, context } = shop;
        const model = scriptedModel(process.argv.includes('--max-turns') ? order : ['Thanks.']);
        export const options = { ...shop.options, model };`,
    });
    const args = ['chat', 'scripted.ts', '--session', 'monday'];
    await run(shop, [...args, '--max-turns', '5'], 'One mug\n');
    expect((await run(shop, args, 'y\n')).stdout).toContain('Ordered 1 lines.');
  });

  it("shows an approval's details, and does not blame the model for a rejection inside a script", async () => {
    const { stdout } = await lab(['script pays', 'n']);
    expect(stdout).toContain('{ "balance": 97 }');
    expect(stdout).toContain('✗ runScript [rejected]');
  });

  it('takes any answer but yes as a rejection, and gives the model the reason', async () => {
    const { stdout } = await chat([REFUND_REQUEST, 'yes, but only half']);
    expect(stdout).toContain('did not run. Reason: yes, but only half');
    expect(stdout).not.toContain('Refunded');
  });

  it('continues a named session in a new process, from the approval that it waits on', async () => {
    expect(await chat([REFUND_REQUEST], '--session', 'visit')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('refund still waits for approval'),
    });
    const { stdout } = await chat(['y', 'Thanks'], '--session', 'visit');
    expect(stdout).toContain('Refunded 24 euros');
    expect(stdout).toContain('Billing: I have heard 2 messages.');
  });

  it('prints no control sequence of a model or a tool', async () => {
    const { stdout } = await chat(['markup']);
    expect(stdout).toContain('FrontDesk: <img src=x');
    expect(stdout).toMatch(/^[ -~\n→←✗]+$/);
  });

  it('stops at the first failed run when its input is a pipe', async () => {
    const { code, stdout, stderr } = await chat(['Are you open on Sundays?', 'Hello']);
    expect(code).toBe(1);
    expect(stderr).toContain('The run failed (model): The model is overloaded.\n');
    expect(stdout).not.toContain('Hello');
  });

  it("points at the app's own code when that fails a run", async () => {
    const app = `import { Agent, BaseAgent, RunContext } from 'toolhand';
      @Agent() export class Host extends BaseAgent<{ name: string }> {
        override instructions({ context }: RunContext<{ name: string }>): string { return context.name; }
      }
      export const options = { model: require('toolhand/testing').scriptedModel([]) };`;
    const { stderr } = await run(project({ 'app.ts': app }), ['chat', 'app.ts'], 'Hello\n');
    expect(stderr).toMatch(/The run failed \(app\): Cannot read .* \(at app.ts:3\)\n/);
  });

  it('streams text, stops the run on SIGINT, and leaves the session usable', async () => {
    const { child, waitFor, ended } = start(folder, 'chat', DESK, '--session', 'stopped');
    child.stdin.write('stream\n');
    await waitFor(/FrontDesk: The first words/);
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 130, stderr: expect.stringContaining('Stopped.') });
    const { stdout, stderr } = await chat(['Hello'], '--session', 'stopped');
    expect(stderr).toContain('The first words');
    expect(stdout).toContain('I have heard 2 messages.');
  });

  it('stops only the run on Ctrl-C in a terminal, where a signal would end the process as on Windows', async () => {
    const app = project({
      'app.ts': `process.stdin.isTTY = process.stderr.isTTY = true;
        process.stderr.hasColors = () => false;
        process.kill = () => process.exit(99);
        export * from ${JSON.stringify(DESK)};`,
    });
    const { child, waitFor, ended } = start(app, 'chat', 'app.ts');
    child.stdin.write('stream\r');
    await waitFor(/The first words/);
    child.stdin.write('\x03');
    await waitFor(/Stopped\./, 'stderr');
    child.stdin.write('Hello\r');
    await waitFor(/I have heard 2 messages/);
    child.stdin.end();
    expect((await ended).code).toBe(0);
  });

  it('approves with other arguments', async () => {
    const { stdout } = await chat([REFUND_REQUEST, 'y {"orderId": "A-1001", "euros": 12}']);
    expect(stdout).toContain('Refunded 12 euros');
  });

  it('shows progress, pictures, reasoning, scripts, cost and a lost cache', async () => {
    const { stdout, stderr } = await lab(['draw', 'script', 'live', 'open']);
    expect(stdout).toContain('… draw "mixing paint"');
    expect(stdout).toMatch(/image-\w+: image\/png, 70 bytes/);
    expect(stdout).toContain('LaboratoryAssistant thinks: A dot will do.\nLaboratoryAssistant: There it is.');
    expect(stdout).toContain('\n      → mirror {"note":"inner"}\n');
    expect(stderr).toContain('2 requests, 20,200 tokens, $0.042');
    expect(stderr.match(/cache lost.*/g)).toEqual([
      'cache lost: the instructions and the tool list (+sell) changed, about 10,000 tokens, $0.018',
    ]);
  });

  it('takes answers, and leaves a question open when the answer does not fit', async () => {
    const first = await lab(['deploy', 'live', '{"count": 0}'], '--session', 'asked');
    expect(first).toMatchObject({ code: 1, stderr: expect.stringContaining('expected at least 1') });
    expect((await lab(['{"count": 2}'], '--session', 'asked')).stdout).toContain('Got live {"count":2}');
  });

  it("lists the user's conversations, and raises the limit on turns", async () => {
    expect((await lab(['persevere'], '--user', 'kim', '--session', 'long', '--max-turns', '25')).code).toBe(0);
    expect((await lab([], '--user', 'kim', '--list')).stdout).toMatch(/^[\d-]+ [\d:]+ {2}long {2}persevere\n$/);
  });
});
