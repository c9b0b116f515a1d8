import { openStore } from '../../src/store/open';
import { manyCustomers } from '../store/customers';
import { startPostgres, type TestPostgres } from '../support/postgres';

let server: TestPostgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

describe('many customers on PostgreSQL', () => manyCustomers(async () => openStore(await server.createDatabase())));
