import { execFileSync } from 'node:child_process';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { start } from '../cli/command';

/* A new page for each test, and the things that a person does on it. */

let browser: Browser;
export let page: Page;
/** Errors, breaches of the page's policy, and requests to anywhere else. */
let troubles: string[];

beforeAll(async () => {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath, args: ['--disable-quic'] });
});
afterAll(() => browser.close());

beforeEach(async () => {
  troubles = [];
  page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(20_000);
  page.on('pageerror', (error) => troubles.push(error.message));
  // The page shows the server's refusals, and tests look for them there.
  page.on('console', (message) => message.text().includes('status of 400') || troubles.push(message.text()));
  page.on('request', (sent) => /^(blob:)?http:\/\/127\.0\.0\.1:/.test(sent.url()) || troubles.push(sent.url()));
});
afterEach(async () => {
  await page.close();
  expect(troubles).toEqual([]);
});

/** Starts `toolhand dev`. */
export async function serve(folder: string, ...args: string[]) {
  const command = start(folder, 'dev', ...args);
  return { ...command, url: await command.waitFor(/http:\S+(?=\n)/) };
}

export const button = (name: string) => page.getByRole('button', { name, exact: true });
export const tab = (name: string) => page.getByRole('link', { name, exact: true }).click();
export const step = (text: string) => page.locator('.step.tool', { hasText: text });
export const section = (name: string) => page.locator('section', { has: page.getByRole('heading', { name }) });
export const figure = (name: string) => page.locator('.summary dl div', { hasText: name }).locator('dd');

/** Waits for the text, since the page may still show what was there before. */
export const expectText = (place: Locator, hasText: string | RegExp) => place.filter({ hasText }).first().waitFor();

export async function expectCount(place: Locator, count: number) {
  if (count) await place.nth(count - 1).waitFor({ state: 'attached' });
  await place.nth(count).waitFor({ state: 'detached' });
}

export async function say(text: string) {
  await page.getByLabel('Message').fill(text);
  await button('Send').click({ trial: true });
  await page.keyboard.press('Enter');
}

/** Opens the newest run of the chat, once the chat shows this text. */
export async function inspectAfter(text: string) {
  await expectText(page.getByRole('log'), text);
  await page.getByText('Inspect run').last().click();
  await page.locator('.step').first().waitFor();
}

export async function openTool(name: string) {
  await tab('Tools');
  await page.getByRole('link', { name }).first().click();
  await page.getByRole('heading', { name }).first().waitFor();
}
