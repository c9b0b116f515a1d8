import { handoverRules } from '../run/handover';
import { lineRules, withRunners } from '../run/line';
import { waitingRules } from '../run/waiting';
import { startPostgres, type TestPostgres } from '../support/postgres';

let server: TestPostgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

describe('the line', () => lineRules(async () => withRunners(await server.createDatabase())));
describe('between runners', () => handoverRules(() => server.createDatabase()));
describe('calls that wait', () => waitingRules(() => server.createDatabase()));
