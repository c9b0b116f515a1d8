import { openStore } from '../../src/store/open';
import { storeContract } from '../store/contract';
import { startPostgres, type TestPostgres } from '../support/postgres';

let server: TestPostgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.stop());

describe('the PostgreSQL store', () => storeContract(async () => openStore(await server.createDatabase())));
