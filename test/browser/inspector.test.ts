import { join } from 'node:path';
import { evaluate } from 'toolhand/testing';
import { DESK, project, REFUND_REQUEST, run } from '../cli/command';
import * as desk from '../cli/fixtures/desk';
import { button, expectText, inspectAfter, openTool, page, say, section, serve, step, tab } from './inspector-page';

const folder = project();
let url: string;
beforeAll(async () => void ({ url } = await serve(folder, DESK)));
beforeEach(() => page.goto(url));

describe('chat', () => {
  it('streams a reply, and keeps what was said when it is stopped', async () => {
    await say('stream');
    await page.getByText('The first words').waitFor();
    await button('Stop').click();
    await page.getByText('Stopped.').waitFor();
    await say('Hello');
    await page.getByText('I have heard 2 messages.').waitFor();
    await page.reload();
    await expectText(page.locator('.speech'), 'The first words');
  });

  it('keeps an approval over a reload, and gives the model the reason for a rejection', async () => {
    await say(REFUND_REQUEST);
    await button('Reject').waitFor();
    await page.reload();
    await page.getByLabel('Reason for a rejection').fill('Too late');
    await button('Reject').click();
    await expectText(page.getByText('I am sorry'), 'did not run. Reason: Too late');
    await inspectAfter('I am sorry');
    await step('refund').click();
    await expectText(page.locator('aside .notice'), 'A person rejected the call.');
    expect(await step('refund').locator('.failure').count()).toBe(0);
  });

  it('can be decided by keyboard, and names the agent that took over', async () => {
    await say(REFUND_REQUEST);
    await button('Approve').focus();
    const ring = await page.evaluate('getComputedStyle(document.activeElement).outlineOffset');
    expect(ring).toBe('2px');
    await page.keyboard.press('Enter');
    await page.getByText('I am sorry').waitFor();
    await page.locator('textarea:focus').waitFor();
    expect(await page.getByLabel('Agent').inputValue()).toBe('Billing');
    await say('Thanks');
    await expectText(page.locator('.speech'), 'BillingI have heard 2');
  });

  it('approves a call with edited arguments, once they fit', async () => {
    await say(REFUND_REQUEST);
    await button('Edit').click();
    await page.getByLabel('Arguments').fill('{ "orderId": "A-1001", "euros": 0 }');
    await button('Approve').click();
    await expectText(page.getByRole('alert'), 'expected at least 1');
    await page.getByLabel('Arguments').fill('{ "orderId": "A-1001", "euros": 12 }');
    await button('Approve').click();
    await inspectAfter('Refunded 12 euros');
    await step('refund').click();
    await expectText(section('Arguments as edited'), '"euros": 12');
    await expectText(step('refund'), '"euros":12');
  });

  it('uploads a file, and shows it in the encoding that it has', async () => {
    await page
      .locator('input[type=file]')
      .setInputFiles({ name: 'note.txt', mimeType: 'text/plain', buffer: Buffer.from('\ufeffCafé', 'utf16le') });
    await say('read');
    await page.locator('.speech', { hasText: 'Café' }).waitFor();
    await inspectAfter('Café');
    await page.locator('.step.input').click();
    await button('Open').click();
    await expectText(section('Artifacts'), 'Café');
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
    await expectText(section('State changes'), /user:refunds.*"euros": 24/s);
    await button('Open').click();
    await section('Artifacts').getByText('A-1001: 24 euros, damaged').waitFor();
  });

  it('shows a run that another process stores, without a reload', async () => {
    await tab('Runs');
    await run(folder, ['chat', DESK], 'tangle\n');
    await page.getByRole('link', { name: 'tangle done' }).click();
    await page.getByRole('heading', { name: 'tangle done' }).waitFor();
    expect(await page.locator('.step .failure').allTextContents()).toEqual(['result']);
    await page.locator('.step.model').first().click();
    await expectText(section('Sent: instructions'), 'kept only for runs under toolhand dev');
  });

  it('opens a failed trial with the command that evaluate prints', async () => {
    const cases = [{ input: 'Where is order A-1001?', context: desk.context }];
    const saveFailed = join(folder, 'trials.db');
    const check = () => expect('Monday').toBe('Tuesday');
    const failure = await evaluate(desk.FrontDesk, { ...desk.options, cases, check, saveFailed }).catch(String);
    const [, runId] = /--run (\S+)/.exec(failure as string)!;
    await page.goto((await serve(folder, DESK, '--store', saveFailed, '--run', runId!)).url);
    await page.locator('.step.model').first().click();
    await expectText(section('Sent: instructions'), 'You help Sam.');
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
  it('shows a tool with its cost, and runs it from its form once that is approved', async () => {
    await openTool('refund');
    await expectText(page.locator('.heading'), /needs approval.*\d+ tokens \(o200k_base\)/);
    await page.getByLabel('orderId').fill('A-7');
    await page.getByLabel('euros').fill('0');
    await button('Run').click();
    await expectText(page.locator('output'), /These arguments do not fit.*euros: expected at least 1/s);

    await page.getByLabel('euros').fill('7');
    await page.getByLabel('reason').selectOption('"late"');
    await button('Run').click();
    await expectText(page.locator('.approval'), '"reason": "late"');
    await button('Approve').click();
    await expectText(page.locator('output'), 'Refunded 7 euros');
  });

  it('does not run a tool that is not enabled', async () => {
    await openTool('eraseOrders');
    await button('Run').click();
    await expectText(page.locator('output'), 'No tool named "eraseOrders" is available');
  });
});
