import { join } from 'node:path';
import { App } from '../../src/app/app';
import { DESK, project, REFUND_REQUEST } from '../cli/command';
import * as desk from '../cli/fixtures/desk';
import { button, expectCount, expectText, page, section, serve, tab } from './inspector-page';

/* An inspector that is started as one tenant, on a store that several have filled. */

const DAY = 86_400_000;
const MARKUP = '<b>Söhne & Co</b>';
let app: App;
let dev: Awaited<ReturnType<typeof serve>>;

beforeAll(async () => {
  const folder = project();
  const store = join(folder, 'production.db');
  app = new App('desk.ts', desk, { store, onError() {} });
  const as = async (id: string) => ({ runId: id, context: await desk.context(), session: { id, userId: 'kim' } });
  for (const tenant of ['acme', MARKUP])
    await app.runnerOf(tenant).run(desk.FrontDesk, REFUND_REQUEST, await as('same'));
  const acme = app.runnerOf('acme');
  await acme.run(desk.FrontDesk, 'Are you open on Sundays?', await as('fails')).catch(() => {});
  await acme.start(desk.FrontDesk, 'Ask how the teapot is', { ...(await as('later')), at: new Date(Date.now() + DAY) });
  const none = {
    inputTokens: 0,
    outputTokens: 0,
    cachedTokens: 0,
    cacheWriteTokens: 0,
    hourWriteTokens: 0,
    reasoningTokens: 0,
  };
  const usage = Array.from({ length: 25 }, (_, index) => ({
    at: Date.now() - (index + 2) * DAY,
    kind: { agent: 'Billing', model: 'older' },
    amounts: { ...none, requests: 1, totalTokens: 1000, cost: 1 + (index % 5), unpriced: 0 },
  }));
  await app.runnerOf('globex').services.store.commit({ usage });
  dev = await serve(folder, DESK, '--store', store, '--tenant', 'acme', '--user', 'kim');
});
afterAll(async () => {
  dev.child.kill();
  await Promise.all([dev.ended, app.close()]);
});
beforeEach(() => page.goto(`${dev.url}#overview`));

const pick = (label: string) => page.getByLabel('Tenant').selectOption({ label });

it('shows what a tenant has waiting, failed and scheduled', async () => {
  await expectText(section('Waiting for a person'), /1.*My teapot.*needs approval from the user/);
  await expectText(section('Failed'), /1.*Are you open on Sundays/);
  await expectText(section('Scheduled'), /1.*Ask how the teapot is/);
  await expectText(section('By user'), 'kim');
});

it('adds up all tenants, and charts one by day', async () => {
  await pick('All tenants');
  await expectCount(section('Waiting for a person').locator('a'), 2);
  await expectText(section('By tenant'), MARKUP);
  await tab('globex');
  await page.getByRole('heading', { name: 'globex' }).waitFor();
  await expectText(page.locator('.figures'), 'Spent$75.00');
  await expectCount(page.locator('.days div'), 30);
  await expectCount(page.getByRole('img', { name: ': $5.00, 1 requests' }), 5);
});

it("reads another tenant's run, and acts only in its own, even under the same id", async () => {
  await pick(MARKUP);
  await page.getByRole('heading', { name: MARKUP }).waitFor();
  await section('Waiting for a person').locator('a').click();
  await button('Approve').click();
  await expectText(page.getByRole('alert'), `start toolhand dev with --tenant ${MARKUP}`);
  expect(await app.root.runs.approvals({ allTenants: true })).toHaveLength(2);

  await page.goto(`${dev.url}#runs/same`);
  await button('Approve').click();
  await expectText(page.locator('.summary'), 'done');
  expect(await app.root.runs.approvals({ allTenants: true })).toMatchObject([{ tenantId: MARKUP }]);
});
