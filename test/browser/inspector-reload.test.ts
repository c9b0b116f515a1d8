import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { project } from '../cli/command';
import { button, expectCount, expectText, openTool, page, say, serve, tab } from './inspector-page';

const folder = project({
  'order.ts': 'export interface Order { item: string }',
  'app.ts': `import { Agent, BaseAgent, Tool, Toolset, type Model } from 'toolhand';
    import type { Order } from './order';
    @Toolset() class Shop { /** Order. */ @Tool() place(order: Order): void {} }
    @Agent({ toolsets: [Shop], instructions: 'Monday' }) export class Clerk extends BaseAgent {}
    const model: Model = {
      name: 'echo',
      async respond({ instructions, items, onText, signal }) {
        if (items.at(-1)!.content === 'wait') await new Promise((end) => (onText!('Waiting'), (signal.onabort = end)));
        return { text: instructions + ' ' + items.length, calls: [], finish: 'stop' };
      },
    };
    export const options = { model, store: ':memory:' };`,
});

/** Saves as many editors do, by putting a new file in the old one's place. */
function edit(name: string, from: string, to: string) {
  const path = join(folder, name);
  writeFileSync(`${path}.tmp`, readFileSync(path, 'utf8').replace(from, to));
  renameSync(`${path}.tmp`, path);
}

it('asks for a restart once an ES module is edited', async () => {
  const app = project({
    'day.mjs': "export const day = 'Monday';",
    'app.ts': `import { Agent, BaseAgent } from 'toolhand';
      @Agent({ instructions: require('./day.mjs').day }) export class Clerk extends BaseAgent {}`,
  });
  await page.goto((await serve(app, 'app.ts')).url);
  writeFileSync(join(app, 'day.mjs'), "export const day = 'Tuesday';");
  await expectText(page.getByRole('alert'), 'Start toolhand dev again');
});

it('notices an imported folder that is made later, and then edits in it', async () => {
  const source = (header: string) => `import { Agent, BaseAgent } from 'toolhand'; ${header}
    @Agent({ name: day }) export class Clerk extends BaseAgent {}`;
  const app = project({ 'app.ts': source("const day = 'Monday';") });
  await page.goto((await serve(app, 'app.ts')).url);
  writeFileSync(join(app, 'app.ts'), source("import { day } from './week/days/next';"));
  await expectText(page.getByRole('alert'), './week/days/next');
  mkdirSync(join(app, 'week/days'), { recursive: true });
  for (const day of ['Tuesday', 'Wednesday']) {
    writeFileSync(join(app, 'week/days/next.ts'), `export const day = '${day}';`);
    await page.getByRole('heading', { name: day }).waitFor();
  }
});

it('follows edits, outlives a broken one, and keeps the conversation and a run that is at work', async () => {
  await page.goto((await serve(folder, 'app.ts')).url);
  await say('Hello');
  await page.getByText('Monday 1').waitFor();
  edit('app.ts', 'Monday', 'Tuesday');
  await page.getByText('Reloaded').waitFor({ state: 'attached' });
  await say('Hello');
  await page.getByText('Tuesday 3').waitFor();

  edit('app.ts', "'Tuesday'", "require('./days/next').day");
  await expectText(page.getByRole('alert'), './days/next');
  await say('Hello');
  await page.getByText('Tuesday 5').waitFor();
  edit('app.ts', './days/next', './next');
  await expectText(page.getByRole('alert'), "'./next'");
  writeFileSync(join(folder, 'next.ts'), "export const day = 'Wednesday';");
  await expectCount(page.getByRole('alert'), 0);
  await say('Hello');
  await page.getByText('Wednesday 7').waitFor();

  await say('wait');
  await page.getByText('Waiting').waitFor();
  await openTool('place');
  edit('order.ts', 'item', 'product');
  await expectText(page.getByLabel('Schema'), 'product');
  await tab('Chat');
  await button('Stop').click();
  await expectText(page.locator('.exchange').last(), /Waiting.*Somebody stopped the run/);
});
