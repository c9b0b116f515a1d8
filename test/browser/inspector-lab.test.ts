import type { Locator } from 'playwright-core';
import { LAB, project, run, start } from '../cli/command';
import { button, expectCount, expectText, figure, inspectAfter, openTool, page } from './inspector-page';
import { say, section, serve, step, tab } from './inspector-page';

const folder = project();
let url: string;
beforeAll(async () => void ({ url } = await serve(folder, LAB)));
beforeEach(() => page.goto(url));

const failures = () => page.locator('.step .failure').allTextContents();
const pictureWidth = () => page.locator('.picture').evaluate((image) => image.decode().then(() => image.naturalWidth));

describe('blame', () => {
  it("counts a refused request once, and not as the model's fault", async () => {
    await say('unauthorized');
    await inspectAfter('401 Incorrect API key');
    expect(await failures()).toEqual(['request']);
    expect(await figure('Failures').textContent()).toBe('1');
  });

  it('finds no failure in a delegate that was stopped from the Runs screen', async () => {
    await say('delegate');
    await inspectAfter('Let me see');
    await button('Stop').click();
    await page.getByRole('heading', { name: 'delegate stopped' }).waitFor();
    expect(await failures()).toEqual([]);
  });

  it.each([
    ['break the instructions', 'app', /No instructions today[^]*lab.ts:\d+[^]*The template is missing/],
    ['buggy model', 'request', /SyntaxError[^]*lab.ts:\d+/],
  ])('gives the stack and the cause for "%s"', async (message, label, stack) => {
    await say(message);
    await inspectAfter('Failed.');
    expect(await failures()).toEqual([label]);
    await expectText(section('Stack and causes'), stack);
  });

  it("counts a delegate's refused request once, and does not call it stopped", async () => {
    await say('delegate unauthorized');
    await inspectAfter('401 Incorrect API key');
    expect(await failures()).toEqual(['request']);
    expect(await step('Thinker').locator('.badge').allTextContents()).toEqual(['run failed']);
  });

  it.each([
    ['script throws', 'model'],
    ['script calls a tool that throws', 'tool'],
  ])('counts "%s" once, as a failure of the %s', async (message, label) => {
    await say(message);
    await inspectAfter('It ended.');
    expect(await failures()).toEqual([label]);
  });

  it('finds no failure in a script whose call a person rejected', async () => {
    await say('script pays');
    await button('Reject').click();
    await inspectAfter('It ended.');
    expect(await failures()).toEqual([]);
    await expectText(step('runScript'), 'rejected');
  });

  it('lets a run whose process died be resumed, or followed by a new message', async () => {
    for (const session of ['resumed', 'abandoned']) {
      const other = start(folder, 'chat', LAB, '--session', session);
      other.child.stdin.write('hang\n');
      await other.waitFor(/dozing/);
      other.child.kill('SIGKILL');
    }
    await page.goto(`${url}#chat/resumed`);
    await button('Resume').click({ timeout: 60_000 });
    await page.getByText('Noted.').waitFor();
    await page.goto(`${url}#chat/abandoned`);
    await button('Resume').waitFor({ timeout: 60_000 });
    await say('Hello again');
    await expectText(page.locator('.exchange').last(), /Hello again.*Noted/);
  });

  it('shows an unhandled rejection, and stays up', async () => {
    const own = await serve(project(), LAB);
    await page.goto(own.url);
    await say('forget');
    await expectText(page.getByRole('alert'), /Nobody awaits this[^]*lab.ts:\d+/);
    await button('Dismiss').click();
    await say('Hello');
    await page.getByText('Noted.').waitFor();
    await expectCount(page.getByRole('alert'), 0);
  });

  it('finds a finished run whose tool threw', async () => {
    await page.goto((await serve(project(), LAB)).url);
    await say('reconcile');
    await page.getByText('It is locked.').waitFor();
    await say('Hello');
    await inspectAfter('Noted.');
    await expectCount(page.locator('.entry'), 2);
    await page.getByLabel('Status').selectOption('with a failed call');
    await expectCount(page.locator('.entry'), 1);
    await expectText(page.locator('.entry'), 'reconcile');
  });

  it("says where another process's hidden error went", async () => {
    await run(folder, ['chat', LAB], 'reconcile\n');
    await tab('Runs');
    await expectText(section('Error, hidden from the model'), 'It went to onError');
  });
});

describe('a control that takes the place of another', () => {
  /** The two clicks of a double click on a button. The second lands on the button that has appeared meanwhile. */
  async function doubleClick(first: Locator, second: Locator) {
    await first.click();
    await second.hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  }
  let actions: string[];
  beforeEach(() => {
    actions = [];
    page.on('request', (sent) => actions.push(...(/(?<=api\/)(send|stop|decide)\b/.exec(sent.url())?.slice(1) ?? [])));
  });

  it('is not pressed by a double click on Send', async () => {
    await page.getByLabel('Message').fill('ponder');
    await doubleClick(button('Send'), button('Stop'));
    await page.reload();
    await button('Stop').waitFor();
    expect(actions).toEqual(['send']);
  });

  it('is not pressed by a double click on Approve', async () => {
    await say('pay');
    const second = page.locator('.approval', { hasText: '"euros": 2' }).getByRole('button', { name: 'Approve' });
    await doubleClick(button('Approve'), second);
    await page.reload();
    await second.waitFor();
    expect(actions).toEqual(['send', 'decide']);
  });

  it("is never a newer run's approval", async () => {
    await say('script pays');
    await button('Approve').waitFor();
    await tab('Runs');
    await expectText(page.locator('aside .approval'), /"euros": 3.*"balance": 97/s);
    await run(folder, ['chat', LAB], 'pay\n');
    await expectText(page.locator('.entry > .name').first(), /^pay$/);
    expect(await page.locator('aside .approval').textContent()).toContain('"euros": 3');
  });
});

describe('chat', () => {
  it('scrolls to a message that is sent from further up', async () => {
    await page.setViewportSize({ width: 1000, height: 400 });
    await say('A long message.\n'.repeat(40));
    await page.getByText('Noted.').waitFor();
    await page.locator('.scroller').evaluate((list) => (list.scrollTop = -list.scrollHeight));
    await say('reconcile');
    await page.getByText('It is locked.').waitFor();
    expect((await page.getByText('It is locked.').boundingBox())!.y).toBeLessThan(400);
  });

  it('shows reasoning, a picture and the cost, which the list of runs has too', async () => {
    await say('draw');
    await page.getByText('Reasoning').click();
    await page.getByText('A dot will do.').waitFor();
    expect(await pictureWidth()).toBe(1);
    await inspectAfter('$0.042');
    await expectText(page.locator('.entry[aria-current=true]'), '$0.042');
    await page.locator('.step.model').last().click();
    await expectText(page.locator('aside .figures'), 'Cost$0.021');
  });

  it('answers questions, and says why an answer does not fit', async () => {
    await say('deploy');
    await page.getByText('Where should it go?').waitFor();
    await page.getByLabel('answer').selectOption('"live"');
    await button('Answer').click();
    await page.getByLabel('count').fill('0');
    await button('Answer').click();
    await expectText(page.getByRole('alert'), 'expected at least 1');
    await page.getByLabel('count').fill('2');
    await page.keyboard.press('Enter');
    await page.getByText('Got live {"count":2}').waitFor();
  });

  it.each([
    ['ponder', 'Let me see'],
    ['hang', 'dozing'],
  ])('follows "%s" in another process, and stops it there', async (message, live) => {
    const other = start(folder, 'chat', LAB, '--session', message);
    other.child.stdin.write(`${message}\n`);
    await page.goto(`${url}#chat/${message}`);
    await expectText(page.getByRole('log'), live);
    await button('Stop').click();
    expect((await other.ended).stderr).toContain('cancelled');
  });

  it('raises the limit on turns', async () => {
    await say('persevere');
    await expectText(page.getByRole('log'), 'no answer after 20 turns');
    await page.getByLabel('Max turns').fill('30');
    await say('persevere');
    await page.getByText('At last.').waitFor();
  });

  it('keeps a draft while a call is looked at', async () => {
    await say('reconcile');
    await page.getByText('It is locked.').waitFor();
    await page.getByLabel('Message').fill('Half a thought');
    await page.locator('.call').click();
    await section('What the model read').waitFor();
    await tab('Chat');
    expect(await page.getByLabel('Message').inputValue()).toBe('Half a thought');
  });

  it('takes a stray percent sign in the address for itself', async () => {
    await page.goto(`${url}#chat/50%`);
    await page.getByText('has no conversation 50%').waitFor();
  });
});

describe('the timeline', () => {
  it('shows a script with its calls beneath it, through a question', async () => {
    await say('script');
    await page.getByLabel('answer').selectOption('"staging"');
    await button('Answer').click();
    await inspectAfter('["inner","staging"]');
    const calls = page.locator('.step.tool .label[style*="--depth: 1"]');
    expect(await calls.allTextContents()).toEqual(['mirror{"note":"inner"}', 'pickTargetanswered{}']);
    await step('runScript').click();
    await expectText(section('Script'), "await tools.mirror({ note: 'inner' });");
  });

  it('opens any version of an artifact', async () => {
    await say('write');
    await inspectAfter('Written.');
    await step('write').first().click();
    await button('Open').click();
    await expectText(section('Artifacts'), 'The final text');
    await page.getByLabel('Version').selectOption('0');
    await expectText(section('Artifacts'), 'The draft');
  });

  it("says what broke the provider's cache", async () => {
    await say('open');
    await inspectAfter('We are open.');
    await figure('Cache lost').getByRole('link').click();
    await expectText(section('The instructions changed'), /− The lab is shut.\s\+ The lab is open./);
    await expectText(section('The tool list changed'), '+ sell');
    await expectText(page.locator('aside .notice'), 'About 10,000 tokens were read anew, for $0.018 more');
  });
});

describe('the layout', () => {
  const box = async (place: Locator) => (await place.boundingBox())!;
  /** Where a piece of an element's text is drawn. */
  const leftOf = (place: Locator, piece: string) =>
    place.evaluate((element, sought) => {
      const { ownerDocument: document } = element;
      const texts = document.createTreeWalker(element, 4);
      while (texts.nextNode() && !texts.currentNode.textContent!.includes(sought));
      const [range, from] = [document.createRange(), texts.currentNode.textContent!.indexOf(sought)];
      range.setStart(texts.currentNode, from);
      range.setEnd(texts.currentNode, from + sought.length);
      return range.getBoundingClientRect().left;
    }, piece);

  it("has room at 700 px for agents' names and for a long tool's badge", async () => {
    await page.setViewportSize({ width: 700, height: 800 });
    await say('reconcile');
    await inspectAfter('It is locked.');
    const [badge, label] = [await box(page.locator('.step .failure')), await box(step('reconcile').locator('.label'))];
    expect(badge.x + badge.width).toBeLessThanOrEqual(label.x + label.width);
    for (const name of ['.entry .meta .name', '.step.model .title'])
      expect((await box(page.locator(name).first())).width).toBeGreaterThan(90);
  });

  it('lays a sentence out from the right, and keeps the order of a list in JSON', async () => {
    await say('שלום world!');
    const reply = page.locator('.speech p', { hasText: 'Sam!' });
    expect(await leftOf(reply, 'Sam')).toBeLessThan(await leftOf(reply, 'שלום'));
    await page.locator('.call').click();
    const json = section('Arguments').locator('pre');
    expect(await leftOf(json, 'אחת')).toBeLessThan(await leftOf(json, 'שתיים'));
  });
});

describe("a tool's form", () => {
  it('keeps what is typed, between JSON and the form and between tools', async () => {
    await openTool('mirror');
    await button('Edit as JSON').click();
    await page.getByLabel('JSON', { exact: true }).fill('{"note": "kept", "tags": ["a"');
    await button('Back to the form').click();
    await expectText(page.getByRole('alert'), 'This is not valid JSON');
    await page.getByLabel('JSON', { exact: true }).fill('{"note": "kept", "tags": ["a"]}');
    await button('Back to the form').click();
    await openTool('hang');
    await openTool('mirror');
    expect(await page.getByLabel('note').inputValue()).toBe('kept');
    expect(await page.getByLabel('tags').inputValue()).toBe('["a"]');
  });

  it('sends text as text, null as null, and broken JSON not at all', async () => {
    await openTool('mirror');
    await page.getByLabel('note').fill('123');
    await page.getByLabel('tags').fill('["a"');
    await button('Run').click();
    await expectText(page.getByRole('alert'), 'tags is not valid JSON');
    await page.getByLabel('tags').fill('');
    await button('Run').click();
    await expectText(page.locator('output'), '{ "note": "123" }');
    await page.getByLabel('Send null').check();
    await button('Run').click();
    await expectText(page.locator('output'), '{ "note": null }');
  });

  it('takes .5, shows the shape of an object, and keeps its input over a reload', async () => {
    await openTool('mirror');
    await page.getByLabel('count').fill('.5');
    await page.reload();
    await button('Run').click();
    await expectText(page.locator('output'), '"count": 0.5');
    await openTool('parcels');
    await expectText(page.locator('.field'), /city: string;\s+floors: number\[\];/);
  });

  it.each(['', '{ "city": "חיפה", "floors": [] }'])('lays out only the visible part of 1 MB of JSON %s', async (to) => {
    await openTool('parcels');
    await page.getByLabel(/^to /).fill(to);
    await button('Run').click();
    await page.getByRole('button', { name: 'Show all' }).click();
    const json = page.locator('output .block');
    await json.locator('.piece').first().waitFor();
    expect(JSON.parse((await json.textContent())!)).toHaveLength(30_000);
    const laidOut = await json.evaluate(
      (block) =>
        [...block.querySelectorAll('bdi')].filter((one) => one.checkVisibility({ contentVisibilityAuto: true })).length,
    );
    expect(laidOut).toBeLessThan(1000);
  });

  it('shows a picture', async () => {
    await openTool('draw');
    await button('Run').click();
    expect(await pictureWidth()).toBe(1);
  });

  it('stays usable beside many hanging calls, and stops one', async () => {
    await page.evaluate(`Promise.all(Array.from({ length: 8 }, () => fetch('/api/startCall' + location.search, {
      method: 'POST', body: JSON.stringify({ group: 0, name: 'hang', arguments: '{}' }) })))`);
    await openTool('hang');
    await button('Run').click();
    await page.getByText('dozing').waitFor();
    await openTool('mirror');
    await openTool('hang');
    await button('Stop').click();
    await expectText(page.locator('output'), 'You stopped the call');
    await expectCount(page.locator('.failure'), 0);
  });
});
