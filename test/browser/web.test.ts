import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { repository } from '../compiler/files';
import { type Fault, launchChromium, type Replica, startBalancer, startReplica } from './replicas';

/* With PICTURE=docs/web.png, the first test saves the picture for the docs. */

const folder = mkdtempSync(join(tmpdir(), 'toolhand-web-'));
const newReplica = (wordMs: number) =>
  startReplica(join(repository, 'samples/web.ts'), folder, { WORD_MS: `${wordMs}` });
let fast: Replica;
let slow: Replica;
let balancer: Awaited<ReturnType<typeof startBalancer>>;
/** Where every request goes. */
let target: Replica;
let fault: Fault | undefined;
let browser: Browser;
let page: Page;
let troubles: string[];

beforeAll(async () => {
  fast = await newReplica(5);
  slow = await newReplica(120);
  balancer = await startBalancer(({ url }) => ({
    url: target.url,
    fault: url!.startsWith('/api') ? fault : undefined,
  }));
  browser = await launchChromium();
}, 300_000);

afterAll(async () => {
  for (const replica of [fast, slow]) replica.process.kill('SIGKILL');
  await browser.close();
  balancer.server.close();
  rmSync(folder, { recursive: true, force: true });
});

beforeEach(async () => {
  [target, fault, troubles] = [fast, undefined, []];
  page = await browser.newPage({ viewport: { width: 1120, height: 720 }, deviceScaleFactor: 1.5 });
  page.on('pageerror', (error) => troubles.push(error.message));
  await page.goto(balancer.url);
  await sees('How can we help?');
});
afterEach(async () => {
  const alerts = await log().getByRole('alert').allTextContents();
  await page.close();
  expect([...troubles, ...alerts]).toEqual([]);
});

const button = (name: string) => page.getByRole('button', { name, exact: true });
const link = (name: string) => page.getByRole('link', { name, exact: true });
const log = () => page.getByRole('log');
const sees = (text: string) => log().getByText(text).waitFor();
const idle = () => page.locator('[role=log][aria-busy=false]').waitFor();
const answers = () => page.locator('.assistant p').allTextContents();

async function say(text: string) {
  await page.getByLabel('Message').fill(text);
  await button('Send').click();
}

async function newChat() {
  await idle();
  await link('New chat').click();
  await sees('How can we help?');
}

test('a chart, a question and an approval, each across a reload, and an order is refunded once', async () => {
  await page.getByText('Scripted model').waitFor();
  await say('How do returns work?');
  await sees('another blend to try.');
  await newChat();
  await button('How much have I spent this year?').click();
  await sees('the most in May.');
  await say('My teapot arrived cracked.');
  await button('refund').waitFor();
  await page.reload();
  await button('refund').click();
  await button('Approve').waitFor();
  await page.reload();
  await sees('Refund €24 for the teapot');
  await page.waitForFunction('document.querySelector("figure img").naturalWidth === 840');
  await link('How do returns work?').waitFor();
  if (process.env.PICTURE) await page.screenshot({ path: process.env.PICTURE });
  await button('Approve').click();
  await sees('Refunded 24 euros.');
  await newChat();
  await page.getByText('Refunded: teapot, €24').waitFor();
  await say('My teapot is still cracked.');
  await button('refund').click();
  await sees('has been refunded already.');
});

test('the staff approve a refund after the customer has chatted on, and the open page shows it', async () => {
  await button('My samovar arrived dented.').click();
  await button('refund').click();
  await sees('waits for our staff');
  expect(await button('Approve').count()).toBe(0);
  await say('Thanks. How do returns work?');
  await sees('another blend to try.');
  await sees('waits for our staff');
  const staff = await browser.newPage();
  await staff.goto(`${balancer.url}/staff`);
  await staff.getByText('Refund €160 for the samovar').waitFor();
  await staff.getByRole('button', { name: 'Approve' }).dblclick();
  await sees('Refunded 160 euros.');
  await sees('approved by our staff');
  await staff.close();
});

test('a reload in mid-stream goes on from a second server process', async () => {
  target = slow;
  await say('Tell me about returns');
  await sees('opened or not.');
  target = fast;
  await page.reload();
  await sees('opened or not.');
  expect((await answers())[0]).not.toContain('another blend');
  await sees('another blend to try.');
});

test('a double click sends once and stops nothing, and a stopped answer is kept and can be regenerated', async () => {
  target = slow;
  await page.getByLabel('Message').fill('Can I return it?');
  await button('Send').dblclick({ delay: 100 });
  await sees('opened or not.');
  target = fast;
  await button('Stop').click();
  await sees('Stopped');
  await page.reload();
  await sees('Stopped');
  expect(await answers()).toEqual([expect.stringMatching(/^You can return(?!.*blend)/)]);
  await button('Regenerate').dblclick({ delay: 100 });
  await sees('another blend to try.');
  expect(await answers()).toHaveLength(1);
});

test('a text file is shown as a link, and an edit keeps it', async () => {
  const file = { name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('Oolong') };
  await page.locator('[type=file]').setInputFiles(file);
  await say('Helo');
  await sees('I am a script');
  await idle();
  await button('Edit').click();
  await page.getByLabel('Message').fill('What are your returns like?');
  await button('Save').click();
  await sees('another blend to try.');
  await link('What are your returns like?').waitFor();
  expect(await page.locator('.user p').allTextContents()).toEqual(['What are your returns like?']);
  const response = await fetch(balancer.url + (await link('notes.txt').getAttribute('href')));
  expect(await response.text()).toBe('Oolong');
});

test('a failed load and an unsent message can be tried again', async () => {
  fault = 'drop';
  await say('Anyone there?');
  await sees('Not sent');
  await page.reload();
  await log().getByRole('alert').waitFor();
  expect(await log().getByText('How can we help?').count()).toBe(0);
  fault = undefined;
  await button('Send again').click();
  await sees('I am a script');
});

test('on a phone, chats are listed in pages, renamed, and deleted only after a confirmation', async () => {
  const text = '<img src=x onerror=oops()>';
  await say(text);
  await sees('I am a script');
  for (let count = 0; count < 20; count++) {
    const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: `Chat ${count}` }] }];
    const body = JSON.stringify({ id: `more-${count}`, messages });
    const headers = { 'content-type': 'application/json' };
    await (await fetch(`${balancer.url}/api/chat`, { method: 'POST', headers, body })).text();
  }
  await page.setViewportSize({ width: 375, height: 667 });
  await page.reload();
  await sees(text);
  await button('Chats').click();
  await button('More chats').click();
  page.once('dialog', (dialog) => dialog.accept('Renamed'));
  await button(`Rename ${text}`).click();
  page.once('dialog', (dialog) => dialog.dismiss());
  await button('Delete Renamed').click();
  if (process.env.PHONE) await page.screenshot({ path: process.env.PHONE });
  page.once('dialog', (dialog) => dialog.accept());
  await button('Delete Renamed').click();
  await sees('How can we help?');
  await button('Chats').click();
  await link('Renamed').waitFor({ state: 'detached' });
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(375);
});

test('an answer finishes in the open page although its process is killed', async () => {
  target = slow;
  await say('What about returns?');
  await sees('within 30 days');
  target = fast;
  slow.process.kill('SIGKILL');
  await once(slow.process, 'exit');
  await log().getByText('another blend to try.').waitFor({ timeout: 60_000 });
  expect(await answers()).toEqual([expect.stringMatching(/^You can return(?!.*You can return)/)]);
});
