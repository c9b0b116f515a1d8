import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, request, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Browser, chromium, type Page } from 'playwright-core';
import { repository } from '../compiler/files';

/* With PICTURE=docs/web.png, the first test saves the picture for the docs. */

const folder = mkdtempSync(join(tmpdir(), 'toolhand-web-'));
const replicas: { process: ChildProcess; url: string }[] = [];
/** Stands for a load balancer: every request goes to `replicas[target]`. */
let balancer: Server;
let target: number;
let browser: Browser;
let page: Page;
let troubles: string[];

async function startReplica(wordMs: number) {
  const env = { PATH: process.env.PATH, PORT: '0', WORD_MS: String(wordMs) };
  const args = [require.resolve('ts-node/dist/bin'), '-T', join(repository, 'samples/web.ts')];
  const child = spawn(process.execPath, args, { cwd: folder, env, stdio: ['ignore', 'pipe', 'inherit'] });
  let output = '';
  for await (const data of child.stdout.iterator({ destroyOnReturn: false })) {
    const [url] = /http:\S+(?=\n)/.exec((output += data)) ?? [];
    if (url) return void replicas.push({ process: child, url });
  }
  throw new Error(`The sample did not start. ${output}`);
}

beforeAll(async () => {
  await startReplica(5);
  await startReplica(120);
  balancer = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const forward = request(replicas[target]!.url + url, { method, headers }, (response) =>
      response.pipe(outgoing.writeHead(response.statusCode!, response.headers)),
    );
    incoming.pipe(forward.on('error', () => outgoing.destroy()));
    outgoing.on('close', () => forward.destroy());
  });
  await once(balancer.listen(0, '127.0.0.1'), 'listening');
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath, args: ['--disable-quic'] });
}, 300_000);

afterAll(async () => {
  for (const replica of replicas) replica.process.kill();
  balancer.close();
  await browser.close();
  rmSync(folder, { recursive: true, force: true });
});

beforeEach(async () => {
  [target, troubles] = [0, []];
  page = await browser.newPage({ viewport: { width: 1120, height: 680 }, deviceScaleFactor: 1.5 });
  page.on('pageerror', (error) => troubles.push(error.message));
  await page.goto(`http://127.0.0.1:${(balancer.address() as AddressInfo).port}`);
});
afterEach(async () => {
  const alerts = await page.getByRole('alert').allTextContents();
  await page.close();
  expect([...troubles, ...alerts]).toEqual([]);
});

const button = (name: string) => page.getByRole('button', { name, exact: true });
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
  await page.getByRole('link', { name: 'New chat' }).click();
  await sees('How can we help?');
}

test('a chart, a question and an approval, each across a reload', async () => {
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
  await sees('refund(orderId: "A-1001")');
  await page.waitForFunction('document.querySelector("figure img").naturalWidth === 840');
  await page.getByRole('link', { name: 'How do returns work?' }).waitFor();
  if (process.env.PICTURE) await page.screenshot({ path: process.env.PICTURE });
  await button('Approve').click();
  await sees('Your 24 euros are on their way back.');
});

test('a reload in mid-stream goes on from a second server process', async () => {
  target = 1;
  await say('Tell me about returns');
  await sees('opened or not.');
  target = 0;
  await page.reload();
  await sees('opened or not.');
  expect((await answers())[0]).not.toContain('another blend');
  await sees('another blend to try.');
  await idle();
  const streamed = await answers();
  await page.reload();
  await sees('another blend to try.');
  expect(streamed).toEqual(await answers());
});

test('a second process stops the answer, which is kept, and regenerates it', async () => {
  target = 1;
  await say('Can I return it?');
  await sees('within 30 days');
  target = 0;
  await button('Stop').click();
  await sees('Stopped');
  await page.reload();
  await sees('Stopped');
  expect((await answers())[0]).toMatch(/^You can return(?!.*blend)/);
  await button('Regenerate').click();
  await sees('another blend to try.');
  expect(await answers()).toHaveLength(1);
});

test('conversations are listed, opened and deleted, and a message stays text', async () => {
  const text = '<img src=x onerror=oops()>';
  await say(text);
  await sees('I am a script');
  await newChat();
  await page.getByRole('link', { name: text }).click();
  await sees(text);
  await button(`Delete ${text}`).click();
  await page.getByRole('link', { name: text }).waitFor({ state: 'detached' });
  await sees('How can we help?');
});

test('if the process dies in mid-stream, the page is told, and can try again', async () => {
  target = 1;
  await say('What about returns?');
  await sees('within 30 days');
  target = 0;
  await page.reload();
  await sees('within 30 days');
  replicas[1]!.process.kill('SIGKILL');
  await sees('That did not work: interrupted');
  await button('Regenerate').click();
  await sees('another blend to try.');
});
