import { call } from 'toolhand/testing';
import { ai7, textOf, until } from '../http/clients';
import { desk, paid, slowly } from '../http/desk';
import { startPostgres, type TestPostgres } from '../support/postgres';

let postgres: TestPostgres;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres.stop());

test('one replica asks, another takes the decision, and the first replays and stops the answer', async () => {
  const store = await postgres.createDatabase();
  const one = desk([call('refund', { euros: 5 })], {}, { store });
  const two = desk([slowly('One, ', 'two.').reply], {}, { store });
  const text = 'Odd \0 and \ud800 characters';
  await one.chat(ai7).sendMessage({ text });
  const decided = two.chat(ai7, { messages: await two.history() }).decide(true);
  await until(() => two.model.requests.length);

  const chat = one.chat(ai7, { messages: await one.history() });
  const resumed = chat.resumeStream();
  await until(() => textOf(chat.lastMessage) === 'One, ');
  await one.send('POST', '/c1/stop');
  await Promise.all([decided, resumed]);
  expect([paid, chat.messages.map(textOf)]).toEqual([[5], [text, 'One, ']]);
  expect([...one.errors, ...two.errors]).toEqual([]);
});
