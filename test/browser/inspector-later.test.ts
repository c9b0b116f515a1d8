import { join } from 'node:path';
import { project } from '../cli/command';
import { button, expectCount, expectText, page, say, section, serve, tab } from './inspector-page';

/* Work that outlasts its turn, in the inspector. */

let dev: Awaited<ReturnType<typeof serve>>;
beforeAll(async () => void (dev = await serve(project(), join(__dirname, '../cli/fixtures/office.ts'))));
afterAll(() => (dev.child.kill(), dev.ended));
beforeEach(() => page.goto(dev.url));

const shows = (text: string | RegExp) => expectText(page.getByRole('log'), text);

async function setAside() {
  await say('!pay');
  await button('Approve').waitFor();
  await say('Thanks');
  await shows(/set aside.*Heard: Thanks/);
}

it('approves a call after the chat has gone on, and shows its outcome', async () => {
  await setAside();
  await button('Approve').click();
  await shows(/Heard: Thanks.*Outcome of pay.*Heard: Paid Acme/);
  await expectCount(button('Approve'), 0);
  await tab('Inspect call');
  await expectText(section('What the model read'), 'Paid Acme.');
});

it('withdraws a call that is set aside', async () => {
  await setAside();
  await button('Withdraw').click();
  await expectCount(button('Approve'), 0);
  await expectCount(button('Withdraw'), 0);
});

it('runs a background call and a reminder, and lists one that is for later', async () => {
  await say('!report');
  await shows(/background.*Outcome of report.*Heard: Sales are up/);
  await say('!remind {"ms":500}');
  await shows(/Reminder.*Heard: Water the plants/);
  await say('!remind {"ms":86400000}');
  await shows(/Scheduled for.*Reminder: Water the plants/);
  await tab('Overview');
  await expectText(section('Scheduled'), 'Reminder: Water the plants');
  await tab('Chat');
  await button('Withdraw').click();
  await expectCount(page.getByText('Scheduled for'), 0);
});
