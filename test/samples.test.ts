import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from './cli/command';
import { runScript } from './support/script';
import { root } from './support/type-check';

const folder = mkdtempSync(join(tmpdir(), 'toolhand samples é '));
afterAll(() => rmSync(folder, { recursive: true }));

async function sample(name: string, args: string[] = [], env = {}) {
  const output = await runScript(join(root, 'samples', `${name}.ts`), { cwd: folder, args, env });
  expect(output.split('\n')[0]).toMatch(name === 'inspect-tool' ? 'No model' : 'scripted');
  return output;
}

test.each([
  ['task-manager', ['"title":"Write release notes","priority":1,"done":false', '2 tasks, 1 done']],
  ['inspect-tool', ["lookUpOrder: Look up an order's status", '"items":["mug","teapot"]', '- fast: unknown property']],
  ['shop', ['"total":40', 'You serve Sam in a kitchen shop. Answer in English. Lines in the basket: 2.']],
  [
    'subclassing',
    ['- email: ', '"welcomed":["sales@example.com"]', '{"name":"Sales desk","email":"sales@example.com"}'],
  ],
  [
    'evaluations',
    ['TaskManager', 'ShopAssistant', 'Secretary', 'Cook', 'Analyst', 'FrontDesk'].map(
      (agent) => `${agent}: 2 of 2 trials passed`,
    ),
  ],
])('%s', async (name, expected) => {
  const output = await sample(name);
  for (const text of expected) expect(output).toContain(text);
});

test('scripts pauses for the large refund, and makes each refund once', async () => {
  const output = await sample('scripts');
  expect(output.match(/Approving refund|< Refunded \d+/g)).toEqual([
    '< Refunded 12',
    'Approving refund',
    '< Refunded 30',
  ]);
  expect(output).toContain('10 calls took 2 model requests.');
});

test('memory recalls in a second process what the first was told', async () => {
  expect(await sample('memory')).toContain('saveNote');
  expect(await sample('memory')).toContain('< {"allergies":"Allergic to peanuts"}');
});

test('support-desk refunds only after a second command, and once', async () => {
  const asked = await sample('support-desk');
  expect(asked).toMatch(/DutyManager: [^]*Researcher: [^]*refund waits/);
  expect(asked).not.toContain('Refunded');
  expect(await sample('support-desk', ['approve'])).toContain('< Refunded 24 euros.');
  expect(await runScript(join(root, 'samples/support-desk.ts'), { cwd: folder, args: ['approve'] })).toMatch(
    'Nothing waits',
  );
});

test('ticket-report reads an export as spreadsheets save it', async () => {
  const clean = await sample('ticket-report');
  expect(clean).toContain('The quarters are: 2026-Q1, 2026-Q2.');
  expect(clean).toContain('{"category":"login","count":2,"meanHours":0.63}');

  const rows = readFileSync(join(root, 'samples/data/tickets.csv'), 'utf8').replaceAll(',', ';').replaceAll('.', ',');
  const TICKETS = join(folder, 'export été.csv');
  writeFileSync(TICKETS, `\ufeff${rows.replaceAll('\n', '\r\n;;;\r\n\r\n')}Total;;;99\r\n`);
  // Two of its calls run in parallel, so their lines can come in any order.
  const linesOf = (output: string) => output.split('\n').sort();
  expect(linesOf(await sample('ticket-report', [], { TICKETS }))).toEqual(linesOf(clean));
});

test("the web sample's generated types are up to date", async () => {
  const outcome = await run(root, ['types', 'samples/web.ts', '--out', 'samples/web/chat.d.ts', '--check']);
  expect(outcome).toMatchObject({ code: 0 });
});
