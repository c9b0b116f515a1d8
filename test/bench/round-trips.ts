/* How often a chat message waits for PostgreSQL. */
import { startPgBouncer, type TestPostgres } from '../support/postgres';
import { measure } from './stage';
import { figure, table } from './table';

const CONTENDERS = { toolhand: 'toolhand', langgraph: "LangGraph, `durability: 'sync'`" };

export async function roundTripsTable(server: TestPostgres) {
  const pooler = await startPgBouncer(server);
  const rows: string[][] = [];
  try {
    for (const [id, name] of Object.entries(CONTENDERS)) {
      const sample = (url: string) => measure<Record<'waits' | 'trips', number>>('probes/round-trips.mjs', id, url);
      const direct = sample(await server.createDatabase());
      const pooled = sample(pooler.through(await server.createDatabase()));
      rows.push([name, ...[direct.waits, pooled.waits, direct.trips].map(figure)]);
    }
  } finally {
    await pooler.stop();
  }
  return table(['One message', 'Round trips waited for', 'Through PgBouncer', 'Made in all'], rows);
}
