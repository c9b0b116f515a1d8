/* npm run bench -- [--only W1,sqlite,start-up] [--rounds 3] [--warm MS] [--measure MS] [--alone] [--publish] */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startPostgres, type TestPostgres } from '../support/postgres';
import { adapterTable } from './adapter';
import { growthTable, mcpTable, ownFeaturesTable, startUpTable } from './alone';
import { chart } from './chart';
import { chatTable } from './chat';
import { compare, coreTables, type Method, wideTable } from './compare';
import { costTables } from './cost';
import { requestsTable } from './requests';
import { roundTripsTable } from './round-trips';
import { setUpStage } from './stage';
import { core, wide } from './workloads';

const docs = join(__dirname, '../../docs');
const { values: flags } = parseArgs({
  options: {
    only: { type: 'string' },
    rounds: { type: 'string', default: '3' },
    warm: { type: 'string', default: '2500' },
    measure: { type: 'string', default: '1000' },
    alone: { type: 'boolean', default: false },
    publish: { type: 'boolean', default: false },
  },
});
const wanted = (id: string) => flags.only?.split(',').some((name) => id === name || id.startsWith(`${name}-`)) ?? true;
const chosen = <T>(all: Record<string, T>) => Object.entries(all).filter(([id]) => wanted(id));

/** Replaces the text between each section's markers on the benchmarks page. */
function publish(sections: Record<string, string>) {
  const page = join(docs, 'benchmarks.md');
  const text = readFileSync(page, 'utf8').replace(/<!-- (\S+) -->[^]*?<!-- end -->/g, (old, name: string) =>
    sections[name] ? `<!-- ${name} -->\n\n${sections[name]}\n\n<!-- end -->` : old,
  );
  writeFileSync(page, text);
  execFileSync('npx', ['prettier', '--write', page]);
}

async function main() {
  if (parseInt(process.versions.node) < 22) throw new Error('Some peers need Node 22 or later, so the benchmark does.');
  setUpStage(!flags.alone && chosen(wide).some(([, { job }]) => job().session?.store === 'sqlite'));
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-bench-'));
  let postgres: TestPostgres | undefined;
  let files = 0;
  const sqlite = () => join(folder, `${++files}.db`);
  const rounds = Number(flags.rounds);
  const method: Method = {
    rounds,
    warmMs: Number(flags.warm),
    measureMs: Number(flags.measure),
    alone: flags.alone,
    database: async ({ job }) =>
      job().session?.store === 'postgres' ? (postgres ??= await startPostgres()).createDatabase() : sqlite(),
  };
  const sections: Record<string, string> = {};
  const add = (more: Record<string, string>) => (
    Object.assign(sections, more),
    console.log(`${Object.values(more).join('\n\n')}\n`)
  );

  try {
    add({
      machine: `Measured on Node ${process.versions.node} and ${cpus().length} cores of ${cpus()[0]!.model.trim()}, over ${rounds} rounds.`,
    });
    const rows = await compare(chosen(core), method);
    if (rows.length) add(coreTables(rows));
    if (flags.publish && rows.length) writeFileSync(join(docs, 'benchmarks.svg'), chart(rows));
    if (chosen(wide).length) add({ features: wideTable(await compare(chosen(wide), method)) });
    const others = {
      adapter: () => adapterTable(method),
      own: ownFeaturesTable,
      requests: requestsTable,
      mcp: () => mcpTable(rounds),
      'start-up': () => startUpTable(rounds),
      growth: () => growthTable(sqlite()),
    };
    for (const [name, make] of chosen(others)) add({ [name]: await make() });
    const server = async () => (postgres ??= await startPostgres()).createDatabase();
    if (wanted('chat')) add({ chat: await chatTable(rounds, sqlite, server) });
    if (wanted('round-trips')) add({ 'round-trips': await roundTripsTable((postgres ??= await startPostgres())) });
    if (wanted('cost') && process.env.TOOLHAND_DATA) add({ cost: await costTables() });
  } finally {
    await postgres?.stop();
    rmSync(folder, { recursive: true });
    if (flags.publish) publish(sections);
  }
}

void main();
