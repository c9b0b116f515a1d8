import { call } from 'toolhand/testing';
import { z } from 'zod';
import { until } from '../http/clients';
import { Desk, desk, paid, slowly } from '../http/desk';
import { storage, tab } from './tab';

/* The state behind the hook, against a real handler. test/browser/page-equality.test.ts runs the hook in Chromium. */

test('two tabs show the same streamed text, queued message and stop', async () => {
  const app = desk([slowly('One, ', 'two.').reply]);
  const [first, second] = [tab(app), tab(app)];
  await first.sendMessage({ text: 'Count' });
  await second.sendMessage({ text: 'More' });
  for (const page of [first, second]) await page.shows('Count|', 'One, |streaming', 'More|queued');
  expect(first.now.status).toBe('streaming');
  await second.stop();
  for (const page of [first, second, tab(app)]) await page.shows('Count|', 'One, |stopped', 'More|', '|stopped');
  expect(first.now.messages).toEqual(await app.history());
});

test("shows a staff member's decision, a turn of the app's, state and a deletion without being asked", async () => {
  const script = [call('refund', { euros: 5 }), 'Paid.', call('addToBasket', { item: 'cup' }), 'Added.'];
  const app = desk(script, { reveal: { state: ['basket'] } });
  const page = tab(app, { user: 'customer' });
  const session = { id: 'c1', userId: 'customer' };
  await page.sendMessage({ text: 'Refund' });
  await page.shows('Refund|', '|paused');
  const [{ runId, callId }] = (await app.runner.runs.approvals()) as [never];
  await app.runner.resume(Desk, runId, { approve: [callId] });
  await app.runner.run(Desk, 'A gift', { session });
  await page.shows('Refund|', 'Paid.|done', 'A gift|', 'Added.|done');
  expect(page.now.state).toEqual({ basket: ['cup'] });
  await app.runner.sessions.delete(session);
  await page.shows();
  expect(page.now.state).toEqual({});
});

test('a decision that never arrived can be made again, and a double click decides once', async () => {
  const app = desk([call('refund', { euros: 5 }), 'Paid.']);
  const page = tab(app);
  await page.sendMessage({ text: 'Refund' });
  await page.shows('Refund|', '|paused');
  const decision = { id: page.call.toolCallId, approved: true };
  page.fault = 'no posts';
  await page.addToolApprovalResponse(decision);
  expect([page.call.state, page.now.error?.message]).toEqual(['approval-requested', 'The server cannot be reached.']);
  page.fault = 'none';
  await Promise.all([page.addToolApprovalResponse(decision), page.addToolApprovalResponse(decision)]);
  await page.shows('Refund|', 'Paid.|done');
  expect({ paid, error: page.now.error }).toEqual({ paid: [5], error: undefined });
});

test('an unsent message is marked, outlasts a reload for the same user only, and can be sent again', async () => {
  const app = desk(['Hello.']);
  const page = tab(app, { fault: 'no posts' });
  await page.shows();
  await page.sendMessage({ text: 'Hi', files: [new File(['abc'], 'a.txt')] });
  const [reloaded, stranger] = [tab(app), tab(app, { user: 'bob' })];
  await Promise.all([page.shows('Hi|unsent'), reloaded.shows('Hi|unsent'), stranger.shows()]);
  await reloaded.resend(reloaded.now.messages[0]!.id);
  await Promise.all([page.shows('Hi|', 'Hello.|done'), reloaded.shows('Hi|', 'Hello.|done')]);
  expect({ storage, error: page.now.error }).toEqual({ storage: {}, error: undefined });
  expect(await (await app.send('GET', '/c1/files/a.txt')).text()).toBe('abc');
});

test('a message whose response was lost is shown once, as sent', async () => {
  const page = tab(desk(['Hello.']), { fault: 'lost response' });
  await page.sendMessage({ text: 'Hi' });
  await page.shows('Hi|', 'Hello.|done');
  expect(page.now.status).toBe('ready');
});

test('a blocked edit keeps the old turns and the new text, which can be edited in turn', async () => {
  const page = tab(desk(['A.', 'B.', 'C.', 'D.']));
  await Promise.all([page.sendMessage({ text: 'One' }), page.sendMessage({ text: 'Two' })]);
  await page.shows('One|', 'A.|done', 'Two|', 'B.|done');
  await page.sendMessage({ text: 'forbidden', messageId: page.now.messages[0]!.id });
  await page.shows('One|', 'A.|done', 'Two|', 'B.|done', 'forbidden|unsent');
  expect(page.now.error).toMatchObject({ status: 422 });
  await page.sendMessage({ text: 'First', messageId: page.now.messages.at(-1)!.id });
  await page.shows('First|', 'C.|done');
  await page.regenerate();
  await page.shows('First|', 'D.|done');
});

test('a failed load is an error, and never an empty chat', async () => {
  const page = tab(desk([]), { fault: 'down' });
  await until(() => page.now.error);
  expect(page.now).toMatchObject({ status: 'error', isLoading: true });
  page.fault = 'none';
  await page.retry();
  expect(page.now).toMatchObject({ status: 'ready', isLoading: false });
});

test('runs a tool in the page once', async () => {
  const onToolCall = jest.fn(({ toolCall: { toolCallId } }) =>
    page.addToolOutput({ tool: 'postcode', toolCallId, output: 'LS1' }),
  );
  const app = desk([call('postcode'), 'Leeds.']);
  const page: ReturnType<typeof tab> = tab(app, { onToolCall });
  await page.sendMessage({ text: 'Where?' });
  await page.shows('Where?|', 'Leeds.|done');
  expect({ calls: onToolCall.mock.calls.length, results: app.results() }).toEqual({ calls: 1, results: ['LS1'] });
});

test("the page's body arrives whole, even with names that the protocol uses", async () => {
  const body = { id: 'INV-7', trigger: 'button', messageId: 'mail-3', requestId: 'r-1' };
  const prepare = jest.fn();
  const page = tab(desk(['A.', 'B.'], { body: z.looseObject({}), prepare }), { body });
  await page.sendMessage({ text: 'Hi' });
  await page.shows('Hi|', 'A.|done');
  await page.regenerate();
  await page.shows('Hi|', 'B.|done');
  expect(prepare.mock.calls).toMatchObject([[{ body }], [{ body }]]);
});

test('loads older turns on request', async () => {
  const app = desk(Array<string>(60).fill('OK.'));
  for (let turn = 0; turn < 60; turn++) await app.runner.run(Desk, `${turn}`, { session: { id: 'c1', userId: 'ann' } });
  const page = tab(app);
  await until(() => !page.now.isLoading);
  expect([page.lines[0], page.now.hasOlder]).toEqual(['10|', true]);
  await page.loadOlder();
  expect([page.lines[0], page.now.hasOlder]).toEqual(['0|', false]);
});
