import { execFileSync } from 'node:child_process';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { DESK, project, REFUND_REQUEST, run, start } from '../cli/command';

const folder = project();
let browser: Browser;
let page: Page;
let url: string;
/** Errors, breaches of the page's policy, and requests to anywhere else. */
let troubles: string[];

beforeAll(async () => {
  url = await start(folder, 'dev', DESK).waitFor(/http:\S+(?=\n)/);
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath, args: ['--disable-quic'] });
});
afterAll(() => browser.close());

beforeEach(async () => {
  troubles = [];
  page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.on('pageerror', (error) => troubles.push(error.message));
  page.on('console', (message) => troubles.push(message.text()));
  page.on('request', (sent) => sent.url().includes(new URL(url).origin) || troubles.push(sent.url()));
  await page.goto(url);
});
afterEach(async () => {
  await page.close();
  expect(troubles).toEqual([]);
});

const button = (name: string) => page.getByRole('button', { name, exact: true });
const tab = (name: string) => page.getByRole('link', { name, exact: true }).click();
const step = (text: string) => page.locator('.step.tool', { hasText: text });
const section = (title: string) => page.locator('section', { has: page.getByRole('heading', { name: title }) });

/** Waits for the text, since the page may still show what was there before. */
const expectText = (place: Locator, hasText: string | RegExp) => place.filter({ hasText }).first().waitFor();

async function say(text: string) {
  await page.getByLabel('Message').fill(text);
  await button('Send').click({ trial: true });
  await page.keyboard.press('Enter');
}

describe('chat', () => {
  it('streams a reply, and stops it', async () => {
    await say('stream');
    await page.getByText('The first words').waitFor();
    await button('Stop').click();
    await page.getByText('Stopped.').waitFor();
    await say('Hello');
    await page.getByText('I have heard 2 messages.').waitFor();
  });

  it('keeps an approval over a reload, and gives the model the reason for a rejection', async () => {
    await say(REFUND_REQUEST);
    await button('Reject').waitFor();
    await page.reload();
    await page.getByLabel('Reason for a rejection').fill('Too late');
    await button('Reject').click();
    await expectText(page.getByText('I am sorry'), 'did not run. Reason: Too late');
  });

  it('uploads a file', async () => {
    await page
      .locator('input[type=file]')
      .setInputFiles({ name: 'note.txt', mimeType: 'text/plain', buffer: Buffer.from('Café') });
    await say('read');
    await page.locator('.speech', { hasText: 'Café' }).waitFor();
  });

  it('shows markup from a model or a tool as text, in every view', async () => {
    const isInert = async () => expect(await page.locator('main img, main b').count()).toBe(0);
    await say('markup');
    await page.locator('.speech', { hasText: '<b>bold</b>\\u001b' }).waitFor();
    await isInert();
    await page.getByText('Inspect run').click();
    await step('echo').click();
    await expectText(section('What the model read'), '<img src=x');
    await isInert();
    await page.locator('.step.model').last().click();
    await section('Sent: history').getByText('<img src=x').first().waitFor();
    await isInert();
  });
});

describe('the timeline', () => {
  it('tells what happened in a run, and why each call failed', async () => {
    await say(REFUND_REQUEST);
    await button('Approve').click();
    await page.getByText('I am sorry').waitFor();
    await page.getByText('Inspect run').click();

    await step('trackParcel').click();
    expect(await page.locator('.step .failure').allTextContents()).toEqual(['model', 'tool']);
    await expectText(section('Error, hidden from the model'), /answered 503[^]*desk.ts:\d+/);
    await expectText(page.locator('.step.handoff'), 'FrontDesk → Billing');

    await page.keyboard.press('ArrowDown');
    await expectText(section('Sent: instructions'), 'You help Sam.');
    await section('Sent: history').getByText('The tool failed with an internal error').waitFor();

    await step('refund').click();
    await expectText(section('Arguments as written'), '"euros": "24"');
    await expectText(section('Arguments after repair'), '"euros": 24');
    await expectText(section('State changes'), /user:refunds.*"euros": 24/);
    await button('Open').click();
    await section('Artifacts').getByText('A-1001: 24 euros, damaged').waitFor();
  });

  it('shows a run that another process stores, without a reload', async () => {
    await tab('Runs');
    await run(folder, ['chat', DESK], 'tangle\n');
    await page.getByRole('heading', { name: 'tangle done' }).waitFor();
    expect(await page.locator('.step .failure').allTextContents()).toEqual(['result']);
    await page.locator('.step.model').first().click();
    await expectText(section('Sent: instructions'), 'kept only for runs under toolhand dev');
  });

  it('shows every step of a run of over 1,000 events', async () => {
    await say('long');
    await page.locator('.speech', { hasText: 'Done.' }).waitFor();
    await page.getByText('Inspect run').click();
    await page.locator('.step.model').nth(19).click();
    expect(await page.locator('.step.tool').count()).toBe(19 * 26);
    await button('Show 484 earlier items').click();
    await section('Sent: history').locator('.item').nth(513).waitFor();
    expect(await section('Sent: history').locator('.item').count()).toBe(514);
  });
});

describe('tools', () => {
  const open = async (name: string) => {
    await tab('Tools');
    await page.getByRole('link', { name }).first().click();
    await page.getByRole('heading', { name }).first().waitFor();
  };

  it('shows a tool with its cost, and runs it from its form once that is approved', async () => {
    await open('refund');
    await expectText(page.locator('.heading'), /needs approval.*\d+ tokens \(o200k_base\)/);
    await page.getByLabel('orderId').fill('A-7');
    await page.getByLabel('euros').fill('0');
    await button('Run').click();
    await expectText(page.locator('output'), 'euros: expected at least 1');

    await page.getByLabel('euros').fill('7');
    await page.getByLabel('reason').selectOption('"late"');
    await button('Run').click();
    await expectText(page.locator('.approval'), '"reason": "late"');
    await button('Approve').click();
    await expectText(page.locator('output'), 'Refunded 7 euros');
  });

  it('does not run a tool that is not enabled', async () => {
    await open('eraseOrders');
    await button('Run').click();
    await expectText(page.locator('output'), 'No tool named "eraseOrders" is available');
  });
});
