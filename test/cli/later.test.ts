import { join } from 'node:path';
import { project, run } from './command';

const OFFICE = join(__dirname, 'fixtures/office.ts');
const chat = (folder: string, ...lines: string[]) =>
  run(folder, ['chat', OFFICE, '--session', 's'], lines.map((line) => `${line}\n`).join(''));

it("chats on while a call waits for the app, and shows the outcome's turn once", async () => {
  const { stdout, code } = await chat(project(), '!pay', 'later', 'Thanks', '/pending', 'y', '/pending');
  expect(stdout).toMatch(/\? pay[^]*Heard: Thanks[^]*\? pay[^]*Outcome of pay Paid Acme.\nClerk: Heard: Paid Acme/);
  expect({ code, outcomes: stdout.split('Outcome of').length - 1 }).toEqual({ code: 0, outcomes: 1 });
});

it('asks about a call that is set aside when its session is opened again', async () => {
  const folder = project();
  expect((await chat(folder, '!pay', 'later', 'Thanks')).stderr).toContain('still pending');
  expect((await chat(folder, 'Too dear')).stdout).toMatch(/Outcome of pay .*Too dear/);
});

it('waits for a background call before it leaves', async () => {
  const { stdout } = await chat(project(), '!report');
  expect(stdout).toMatch(/report goes on in the background[^]*Outcome of report Sales are up.\nClerk: Heard: Sales/);
});

it('runs a reminder that is due, and lists one that is not', async () => {
  const { stdout, stderr } = await chat(project(), '!remind {"ms":86400000}', '!remind {"ms":0}');
  expect(stdout.match(/Heard: Water the plants/g)).toHaveLength(1);
  expect(stderr).toMatch(/\d\d:\d\d {2}Reminder: Water the plants.\n.*still pending/);
});
