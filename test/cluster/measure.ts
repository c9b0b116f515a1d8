/* Prints what a run on workers costs, and how long a failover takes. Run: npm run build && npx ts-node -T test/cluster/measure.ts */
import { cpus, loadavg } from 'node:os';
import { queryPostgres } from '../support/postgres';
import { Clerk, plan, type Step } from './agents';
import { type Cluster, end, historiesOf, openCluster, type Servers, startServers, until } from './cluster';

const IN_FLIGHT = 32;
const charges = (count: number): Step[] => Array<Step>(count).fill({ tool: 'charge' });
const rows: [string, string][] = [];

/** Finished runs a second, with a fixed number under way. */
async function rate({ client }: Cluster, calls: number, seconds: number) {
  const started = performance.now();
  let finished = 0;
  const user = async () => {
    for (; performance.now() - started < seconds * 1000; finished++) {
      await (await client.start(Clerk, plan(charges(calls)), { maxTurns: calls + 1 })).result();
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, user));
  return finished / ((performance.now() - started) / 1000);
}

/** PostgreSQL's own count of transactions that wrote, and of the bytes that it logged, for one run on a session. */
async function cost(servers: Servers, { client, settings }: Cluster, calls: number, runId: string) {
  const counters = `select pg_snapshot_xmax(pg_current_snapshot())::text::float8 as writes,
    (pg_current_wal_insert_lsn() - '0/0')::float8 as bytes`;
  const read = async () => (await queryPostgres<{ writes: number; bytes: number }>(settings.store, counters))[0]!;
  const before = await read();
  await client.start(Clerk, plan(charges(calls)), { runId, session: { id: runId }, maxTurns: calls + 1 });
  const events = (await historiesOf(servers, runId)).flat().length;
  const after = await read();
  return { writes: after.writes - before.writes, bytes: after.bytes - before.bytes, events };
}

async function measureWrites(servers: Servers, cluster: Cluster) {
  await cost(servers, cluster, 5, 'warm');
  const bare = await cost(servers, cluster, 0, 'bare');
  const long = await cost(servers, cluster, 100, 'long');
  const perTurn = (key: keyof typeof bare) => (long[key] - bare[key]) / 100;
  rows.push(
    ['Write transactions for a run on a session that answers at once', `${bare.writes}`],
    ['Write transactions for each further turn with one call', perTurn('writes').toFixed(1)],
    ['Write-ahead log for each such turn', `${(perTurn('bytes') / 1000).toFixed(1)} kB`],
    ['Temporal history events for a run of 1 turn, and of 101', `${bare.events}, ${long.events}`],
  );
}

/** From the kill until the other worker is in the interrupted call again. */
async function measureFailover(cluster: Cluster, workers: Awaited<ReturnType<Cluster['addWorker']>>[]) {
  const steps = plan([{ tool: 'sync', gate: 'go' }]);
  const runs = await Promise.all(Array.from({ length: 20 }, () => cluster.client.start(Clerk, steps, { userId: 'u' })));
  const ids = new Set(runs.map(({ runId }) => runId));
  const began = () => cluster.effects('began').filter(({ runId }) => ids.has(runId!));
  await until('the calls to begin', () => began().length === runs.length);
  const victim = workers.find(({ pid }) => pid === began()[0]!.pid)!;
  const killedAt = Date.now();
  await end(victim);
  cluster.open('go');
  await Promise.all(runs.map((run) => run.result()));
  const waits = began()
    .slice(runs.length)
    .map(({ at }) => (at - killedAt) / 1000);
  const range = `${Math.min(...waits).toFixed(1)} to ${Math.max(...waits).toFixed(1)} s`;
  rows.push([`Time to fail over after SIGKILL (${waits.length} runs)`, range]);
}

async function main() {
  const load = loadavg()[0]!.toFixed(1);
  const servers = await startServers();
  const cluster = await openCluster(servers);
  try {
    const workers = [await cluster.addWorker()];
    await measureWrites(servers, cluster);
    for (const name of ['one worker', 'two workers']) {
      if (name === 'two workers') workers.push(await cluster.addWorker());
      await rate(cluster, 2, 2);
      rows.push([`Runs of 3 turns a second, ${name}`, (await rate(cluster, 2, 10)).toFixed(0)]);
      rows.push([`Turns a second in runs of 21 turns, ${name}`, ((await rate(cluster, 20, 5)) * 21).toFixed(0)]);
    }
    await measureFailover(cluster, workers);
  } finally {
    await cluster.close();
    await servers.stop();
  }
  console.log(`${cpus().length} cores (${cpus()[0]!.model}), Node ${process.version}, load ${load} at the start\n`);
  console.log([['Measure', 'Result'], ['---', '---'], ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n'));
}

void main();
