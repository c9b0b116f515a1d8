import { DESK, project, run } from '../cli/command';
import { dumpOf } from '../store/released/suite';
import { queryPostgres, startPostgres, type TestPostgres } from '../support/postgres';

let server: TestPostgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

const listChats = (url: string) => run(project(), ['chat', DESK, '--list', '--store', url]);
const formatOf = (url: string) => queryPostgres(url, 'select max(version)::integer as version from toolhand_format');

test('a command refuses a store of an older format, and leaves it as it is', async () => {
  const url = await server.createDatabase();
  await queryPostgres(url, dumpOf('postgres', 2));
  expect(await listChats(url)).toMatchObject({ code: 1, stderr: expect.stringContaining('the older format 2') });
  expect(await formatOf(url)).toEqual([{ version: 2 }]);
});

test('a command sets up an empty database', async () => {
  const url = await server.createDatabase();
  expect(await listChats(url)).toMatchObject({ code: 0, stderr: 'There are no conversations.\n' });
  expect(await formatOf(url)).toEqual([{ version: 3 }]);
});
