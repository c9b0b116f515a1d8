import { App } from '../../src/app/app';
import { DESK, project, REFUND_REQUEST } from '../cli/command';
import * as desk from '../cli/fixtures/desk';
import { startPostgres, type TestPostgres } from '../support/postgres';
import { button, expectCount, expectText, page, serve, tab } from './inspector-page';

/* An inspector that is started on a store which another process has filled. */

let postgres: TestPostgres;
let app: App;
let dev: Awaited<ReturnType<typeof serve>>;
let oldest: string;

async function talk(text: string, id: string, userId = 'local', agent = desk.FrontDesk) {
  return app.runner.run(agent, text, { context: await desk.context(), session: { id, userId } });
}

beforeAll(async () => {
  postgres = await startPostgres();
  app = new App('desk.ts', desk, { store: postgres.url, onError() {} });
  ({ runId: oldest } = await talk('A needle in the hay', 'needle'));
  await talk('Are you open on Sundays?', 'sunday').catch(() => {});
  await talk('For billing', 'private', 'kim', desk.Billing as typeof desk.FrontDesk);
  await talk(REFUND_REQUEST, 'teapot');
  for (let count = 1; count <= 226; count++) await talk(`Message ${count}`, `visit-${count % 56}`);
  dev = await serve(project(), DESK, '--store', postgres.url, '--run', oldest);
});
afterAll(async () => {
  dev.child.kill();
  await Promise.all([dev.ended, app.close()]);
  await postgres.stop();
});
beforeEach(() => page.goto(dev.url));

const titles = () => page.locator('.entry > .name');

it('opens the run that --run names, and pages through all runs, each once', async () => {
  await page.getByRole('heading', { name: 'A needle in the hay' }).waitFor();
  const seen: string[] = [];
  for (const first of [226, 176, 126, 76, 26]) {
    await expectText(titles().first(), `Message ${first}`);
    seen.push(...(await titles().allTextContents()));
    await button('Older').click({ force: true });
  }
  expect([seen.length, new Set(seen).size]).toEqual([230, 230]);
  await button('Newer').click();
  await expectText(titles().first(), 'Message 76');
});

it.each([
  ['Search runs', 'NEEDLE in', 'A needle in the hay'],
  ['Status', 'waiting', REFUND_REQUEST],
  ['Status', 'failed', 'Are you open on Sundays?'],
  ['Agent', 'Billing', 'For billing'],
  ['User', 'kim', 'For billing'],
])('narrows the runs by %s: %s', async (label, value, title) => {
  await expectCount(titles(), 50);
  const control = page.getByLabel(label, { exact: true });
  await (['Status', 'Agent'].includes(label) ? control.selectOption(value) : control.fill(value));
  await expectText(titles(), title);
  expect(await titles().count()).toBe(1);
});

it('reaches the timeline in a few presses of Tab', async () => {
  await expectCount(titles(), 50);
  await page.locator('.step').first().waitFor();
  for (let press = 0; press < 13; press++) await page.keyboard.press('Tab');
  expect(await page.locator('.step:focus').count()).toBe(1);
});

it("says that a conversation is another user's", async () => {
  await page.goto(dev.url.replace(/#.*/, '#chat/private'));
  await expectText(page.getByRole('log'), /The user local has no conversation private.*--user kim/);
});

it('leads back to a conversation from a run, and to a waiting approval from the list', async () => {
  await tab('Continue in Chat');
  await expectText(page.locator('.bubble'), 'A needle in the hay');
  await button('Older').click();
  await page.getByRole('link', { name: /My teapot.*waiting/ }).click();
  await button('Approve').click();
  await page.getByText('I am sorry about the teapot').waitFor();
});
