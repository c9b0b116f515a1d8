import { teller } from '../bench/contenders/toolsets/teller';
import { startDelay } from '../bench/delay';
import { startPgBouncer, startPostgres, type TestPostgres } from '../support/postgres';

let server: TestPostgres;
let pooler: Awaited<ReturnType<typeof startPgBouncer>>;
beforeAll(async () => {
  server = await startPostgres();
  pooler = await startPgBouncer(server);
});
afterAll(() => pooler.stop().then(server.stop));
afterEach(() => jest.restoreAllMocks());

it.each(['directly', 'through PgBouncer'])('takes 7 round trips for a message with two calls, %s', async (how) => {
  const url = await server.createDatabase();
  const relay = await startDelay(how === 'directly' ? url : pooler.through(url));
  relay.delayMs = 5;
  const [here, there] = [teller(relay.url), teller(relay.url)];
  // Polls go on in the background. With them off, all that is counted is waited for.
  const { setInterval } = globalThis;
  jest.spyOn(globalThis, 'setInterval').mockImplementation((tick) => setInterval(tick, 2 ** 30));
  await Promise.all([here.runner.runs.list(), there.runner.runs.list()]);

  const counts = [];
  // A new chat, its next message, and one on a replica that has not seen it.
  for (const [index, { send }] of [here, here, there].entries()) {
    const before = relay.trips;
    expect(await send(`m${index}`)).toContain('Done.');
    counts.push(relay.trips - before);
  }
  await Promise.all([here.runner.close(), there.runner.close()]);
  relay.close();
  expect(counts).toEqual([7, 7, 7]);
});
