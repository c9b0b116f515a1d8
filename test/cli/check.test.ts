import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DESK, project, run } from './command';

const IMPORTS = "import { Agent, BaseAgent, Ctx, Persist, Runner, Tool, ToolContext, Toolset } from 'toolhand';";
const source = (...lines: string[]) => [IMPORTS, ...lines].join('\n');

describe('toolhand check', () => {
  it('finds rules and guardrails that read an argument which no tool has, or compare what is no number', async () => {
    const folder = project({
      'src/app.ts': source(
        "import { type GuardedCall, Injectable } from 'toolhand';",
        'export class Order { qty!: number; get isBulk() { return this.qty > 9; } }',
        '@Toolset({ needsApproval: (args) => args.euros > 20 || args.amount > 20 }) export class Till {',
        '  /** Pay. */ @Tool() pay(amount: number): void {}',
        '  /** Tip. */ @Tool({ needsApproval: ({ sum }) => sum > 20 }) tip(sum: string): void {}',
        '  /** Buy. */ @Tool({ needsApproval: ({ isBulk }) => isBulk }) buy(order: Order): void {}',
        '}',
        '@Injectable() export class Limit {',
        "  check({ arguments: args }: GuardedCall) { if (Number(args.cents) > 9 || args.sum) return { block: 'No' }; }",
        '}',
        '@Agent({ toolsets: [Till], guardrails: { tool: [Limit] } }) export class Desk extends BaseAgent {}',
      ),
    });
    const { stdout } = await run(folder, ['check']);
    expect(stdout.trimEnd().split('\n')).toEqual(
      [
        /^src\/app.ts:4: error: needsApproval of Till reads euros/,
        /^src\/app.ts:6: error: needsApproval of Till.tip compares sum as a number/,
        /^src\/app.ts:9: error: The guardrail Limit reads cents/,
        /^3 errors, 0 warnings/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  it('finds every kind of mistake in the whole app, each with its file and line', async () => {
    const folder = project({
      'src/types.ts': source(
        '@Toolset() export class Loose {',
        '  /** Takes anything. */ @Tool() take(value: any): void {}',
        '}',
        'export class Shopper { @Persist() onPay = () => 1; }',
      ),
      'src/tools.ts': source(
        'export class Ledger {}',
        '@Toolset() export class Bank {',
        '  constructor(readonly ledger: Ledger) {}',
        '  @Tool() pay(): void {}',
        '}',
        '@Toolset() export class Cash {',
        '  /** Pay. @param ctx The context',
        '   * @param amont How much */',
        '  @Tool() pay(@Ctx() ctx: ToolContext, amount: number): void {}',
        '}',
      ),
      'src/agents.ts': source(
        "import { Bank, Cash } from './tools';",
        '@Agent() class Mute extends BaseAgent {}',
        '@Agent({ toolsets: [Cash, Bank], handoffs: () => [Mute] }) export class Teller extends BaseAgent {}',
      ),
      'src/agents.test.ts': source('@Agent() class Fake extends BaseAgent {}', "throw new Error('A test was run');"),
    });
    const { code, stdout } = await run(folder, ['check']);
    expect(code).toBe(1);
    expect(stdout.trimEnd().split('\n')).toEqual(
      [
        /^src\/agents.ts:3: warning: Mute has no description/,
        /^src\/tools.ts:3: error: Bank needs Ledger/,
        /^src\/tools.ts:5: warning: Bank.pay has no description/,
        /^src\/tools.ts:10: warning: .*"@param ctx" describes the context/,
        /^src\/tools.ts:10: warning: .*"@param amont" names no parameter/,
        /^src\/tools.ts:10: error: Cash.pay and Bank.pay are both named pay/,
        /^src\/types.ts:3: error: .*any/,
        /^src\/types.ts:5: error: .*onPay/,
        /^4 errors, 4 warnings/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  it("uses another file's providers, and lets no file call a model", async () => {
    const folder = project({
      'bank.ts': source(
        'export class Ledger {}',
        '@Toolset() class Bank { constructor(readonly ledger: Ledger) {} /** Pay. */ @Tool() pay(): void {} }',
        '@Agent({ toolsets: [Bank] }) export class Teller extends BaseAgent {}',
        '@Agent() class Hidden extends BaseAgent {}',
        "const respond = () => require('node:fs').writeFileSync('called', '');",
        "void new Runner({ model: { name: 'spy', respond } }).run(Hidden, 'Hello');",
      ),
      'setup.ts': "import { Ledger } from './bank';\nexport const providers = [Ledger];",
      'server.ts': "throw new Error('The server was started');",
    });
    const { code, stdout } = await run(folder, ['check', '--json', '--allow-warnings']);
    expect(JSON.parse(stdout).findings).toEqual([
      { severity: 'warning', file: 'bank.ts', message: expect.stringContaining('starts a run when it is loaded') },
      { severity: 'warning', file: 'bank.ts', line: 5, message: expect.stringContaining('Hidden is neither exported') },
    ]);
    expect(code).toBe(0);
    expect(existsSync(join(folder, 'called'))).toBe(false);
  });

  it("reports a runner's wrong options at their file, and leaves options that are not ours alone", async () => {
    const folder = project({
      'app.ts': source('@Agent() export class Clerk extends BaseAgent {}', "export const options = { stor: 'a.db' };"),
      'http.ts': 'export const options = { port: 3000 };',
      'login.ts': "export const providers = { github: 'GitHub' };",
    });
    expect(JSON.parse((await run(folder, ['check', '--json'])).stdout).findings).toEqual([
      { severity: 'error', file: 'app.ts', message: expect.stringContaining('A runner has no option stor') },
    ]);
  });

  it('finds a setting that is written as a field', async () => {
    const folder = project({ 'app.ts': source("@Agent() export class Clerk extends BaseAgent { model = 'small'; }") });
    expect((await run(folder, ['check'])).stdout).toMatch(/^app.ts:2: error: Clerk has a field model/);
  });

  it('fails with a diff when model-facing text or a schema changes, and only then', async () => {
    const app = source(
      '/** Grades essays. */',
      "@Agent({ instructions: 'Be fair.\\nBe brief.' }) class Judge extends BaseAgent<unknown, { score: number }> {}",
      '@Toolset() class Desk { /** Find an essay. */ @Tool() find(id: string): void {} }',
      '@Agent({ toolsets: [Desk], delegates: () => [Judge] }) export class Clerk extends BaseAgent {}',
    );
    const folder = project({ 'app.ts': app });
    const check = (...flags: string[]) => run(folder, ['check', 'app.ts', '--snapshot', 'prompts.txt', ...flags]);
    const edit = (name: string, change: (text: string) => string) =>
      writeFileSync(join(folder, name), change(readFileSync(join(folder, name), 'utf8')));

    expect(await check()).toMatchObject({ code: 1, stdout: expect.stringContaining('does not exist') });
    expect((await check('--update')).code).toBe(0);
    edit('prompts.txt', (text) => `\uFEFF${text.replaceAll('\n', ' \r\n')}`);
    expect(await check()).toMatchObject({ code: 0, stdout: expect.stringContaining('is up to date') });

    edit('app.ts', (text) =>
      text.replace('Grades', 'Marks').replace('brief', 'kind').replace('score', 'mark').replace('find(', 'seek('),
    );
    const { code, stdout } = await check();
    expect(code).toBe(1);
    expect(stdout).toContain('# Agent Clerk: tool Judge\n-  Grades essays.\n+  Marks essays.\n');
    expect(stdout).toContain('# Agent Judge: instructions\n   Be fair.\n-  Be brief.\n+  Be kind.\n');
    expect(stdout).toMatch(/# Agent Judge: output\n[^#]*\+.*"mark"/);
    expect(stdout).toMatch(/tool seek \(new\)[^]*tool find \(removed\)/);
  });

  it('points out a tool name that has gone, until formerly has it', async () => {
    const app = (tools: string) =>
      source(
        `@Toolset() class Desk { ${tools} }`,
        '@Agent({ toolsets: [Desk] }) export class Clerk extends BaseAgent {}',
      );
    const folder = project({ 'app.ts': app('/** Pay. */ @Tool() pay(id: string) {} /** Old. */ @Tool() fax() {}') });
    const check = async (tools?: string, ...flags: string[]) => {
      if (tools) writeFileSync(join(folder, 'app.ts'), app(tools));
      const { stdout } = await run(folder, ['check', 'app.ts', '--snapshot', 'prompts.txt', ...flags]);
      return stdout.split('\n').filter((line) => line.includes('no longer has'));
    };
    await check(undefined, '--update');
    expect(await check('/** New. */ @Tool() mail() {} /** Pay. */ @Tool() settle(id: string) {}')).toEqual([
      expect.stringMatching(/^Agent Clerk no longer has a tool named pay.* formerly: 'pay' .* Desk.settle/),
      expect.stringMatching(/named fax.* the new tool/),
    ]);
    expect(await check("/** Pay. */ @Tool({ formerly: 'pay' }) settle(id: string) {}", '--update')).toEqual([
      expect.stringContaining('named fax'),
    ]);
  });

  it('finds a huge schema, a hosted tool that the API lacks, and what an inherited guardrail needs', async () => {
    const fields = Array.from({ length: 600 }, (_, index) => `field${index}: string;`).join(' ');
    const app = [
      "import { Agent, BaseAgent, Injectable, openai, Tool, Toolset } from 'toolhand';",
      `@Toolset() export class Desk { /** File it. */ @Tool() file(form: { ${fields} }): void {} }`,
      "const model = openai('small', { api: 'chat', apiKey: 'none' });",
      "@Agent({ model, tools: [{ hosted: { type: 'web_search' } }] }) export class Finder extends BaseAgent {}",
      'class Rules {} @Injectable() class Polite { constructor(readonly rules: Rules) {} check(): undefined {} }',
      '@Agent({ guardrails: { input: [Polite] } }) class Base extends BaseAgent {}',
      '@Agent({ guardrails: { input: [() => undefined] } }) export class Clerk extends Base {}',
    ];
    const { stdout } = await run(project({ 'app.ts': app.join('\n') }), ['check']);
    expect(stdout).toMatch(/app.ts:2: warning: Desk.file has a schema of [\d,]+ tokens/);
    expect(stdout).toMatch(/app.ts:4: error: .*web_search/);
    expect(stdout).toMatch(/error: Polite needs Rules/);
  });

  it('snapshots stored names, and on request what instructions() gives', async () => {
    const folder = project();
    const snapshot = async (...flags: string[]) => {
      expect((await run(folder, ['check', DESK, '--snapshot', 'prompts.txt', '--update', ...flags])).code).toBe(0);
      return readFileSync(join(folder, 'prompts.txt'), 'utf8');
    };
    const plain = await snapshot();
    expect(plain).toContain('# Agent Billing: stored names\n  user:refunds\n');
    expect(plain).not.toContain('You help Sam.');
    expect(await snapshot('--instructions')).toContain('\n  You help Sam. Billing does refunds.\n');
  });

  it('does not write a snapshot over another file', async () => {
    const app = source('@Agent() export class Clerk extends BaseAgent {}');
    const folder = project({ 'app.ts': app });
    expect((await run(folder, ['check', '--update', '--snapshot', 'app.ts'])).stderr).toContain('is not a snapshot');
    expect(readFileSync(join(folder, 'app.ts'), 'utf8')).toBe(app);
  });
});
