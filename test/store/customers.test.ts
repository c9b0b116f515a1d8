import { dirname } from 'node:path';
import { Agent, BaseAgent, Runner } from 'toolhand';
import { scriptedModel } from 'toolhand/testing';
import { openStore } from '../../src/store/open';
import { manyCustomers } from './customers';
import { filesIn, newPath } from './folders';

@Agent()
class Clerk extends BaseAgent {}

describe('many customers in memory', () => manyCustomers(() => openStore(':memory:')));
describe('many customers on SQLite', () => manyCustomers(() => openStore(newPath())));

it("leaves no copy in a SQLite file of a user's id that only usage still had", async () => {
  const path = newPath();
  await using runner = new Runner({ store: path, model: scriptedModel(['Hello.']) });
  const acme = runner.tenant('acme');
  await acme.run(Clerk, 'Hi', { userId: 'ann@example.com' });
  const stored = () => Object.values(filesIn(dirname(path))).join();
  expect(stored()).toContain('ann@example.com');
  await acme.sessions.deleteUser('ann@example.com');
  expect(stored()).not.toContain('ann@example.com');
});
