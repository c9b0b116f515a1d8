import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client } from 'pg';

/** `fast` ends the connections and shuts down cleanly. `immediate` is a crash, with recovery at the next start. */
type StopMode = 'fast' | 'immediate';

export interface TestPostgres {
  readonly port: number;
  /** The URL of the database `postgres`. */
  readonly url: string;
  /** Gives the URL of a new, empty database. `options` is SQL for `create database`. */
  createDatabase(options?: string): Promise<string>;
  /** Stops the server, awaits `whileDown`, and starts it again on the same port with the same data. */
  restart(mode?: StopMode, whileDown?: () => Promise<unknown>): Promise<void>;
  /** Stops the server and deletes its data. */
  stop(): Promise<void>;
}

const execute = promisify(execFile);
const isRoot = process.getuid?.() === 0;

/** Starts a throw-away PostgreSQL server on 127.0.0.1 and a free port. */
export async function startPostgres(): Promise<TestPostgres> {
  const binaries = findBinaries();
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-postgres-'));
  const data = join(folder, 'data');
  const port = await freePort();
  const url = (database: string) => `postgres://postgres@127.0.0.1:${port}/${database}`;

  // PostgreSQL refuses to run as root.
  const run = (program: string, ...options: string[]) => {
    const command = [...(isRoot ? ['runuser', '-u', 'nobody', '--'] : []), join(binaries, program), '-D', data];
    return execute(command[0]!, [...command.slice(1), ...options], { cwd: folder });
  };
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''`;
  const start = () => run('pg_ctl', '-w', '-l', join(folder, 'log'), '-o', settings, 'start');
  const halt = (mode: StopMode) => run('pg_ctl', '-w', '-m', mode, 'stop');

  if (isRoot) await execute('chown', ['nobody', folder]);
  await run('initdb', '-A', 'trust', '-U', 'postgres', '-E', 'UTF8', '--no-locale', '--no-sync');
  await start();

  let databases = 0;
  return {
    port,
    url: url('postgres'),
    async createDatabase(options = '') {
      const name = `test_${++databases}`;
      await queryPostgres(url('postgres'), `create database ${name} ${options}`);
      return url(name);
    },
    async restart(mode = 'fast', whileDown) {
      await halt(mode);
      try {
        await whileDown?.();
      } finally {
        await start();
      }
    },
    async stop() {
      await halt('immediate');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Starts PgBouncer in transaction mode before a test's server, with fewer connections than one runner opens. */
export async function startPgBouncer({ port: serverPort }: TestPostgres) {
  const folder = mkdtempSync(join(tmpdir(), 'toolhand-pgbouncer-'));
  const port = await freePort();
  const [users, settings] = [join(folder, 'users'), join(folder, 'pgbouncer.ini')];
  writeFileSync(users, '"postgres" ""\n');
  writeFileSync(
    settings,
    `[databases]\n* = host=127.0.0.1 port=${serverPort}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}
unix_socket_dir =\nauth_type = trust\nauth_file = ${users}\npool_mode = transaction\ndefault_pool_size = 3
server_round_robin = 1\nserver_idle_timeout = 1\n`,
  );
  if (isRoot) await execute('chown', ['nobody', folder]);
  const env = { PATH: `${process.env.PATH}${delimiter}/usr/sbin` };
  const child = spawn('pgbouncer', [...(isRoot ? ['-u', 'nobody'] : []), settings], { env, stdio: 'ignore' });
  await once(child, 'spawn').catch(() => Promise.reject(new Error('These tests need pgbouncer on PATH.')));
  /** The URL of one of the server's databases, by way of the pooler. */
  const through = (url: string) => url.replace(`:${serverPort}/`, `:${port}/`);
  const isUp = () => queryPostgres(`postgres://postgres@127.0.0.1:${port}/postgres`, 'select 1').catch(() => false);
  while (!(await isUp())) {
    if (child.exitCode !== null) throw new Error(`pgbouncer ended with code ${child.exitCode}.`);
    await sleep(50);
  }
  return {
    through,
    async stop() {
      child.kill('SIGKILL');
      await once(child, 'exit');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Runs SQL on a connection of its own, and gives the rows. */
export async function queryPostgres<Row = Record<string, unknown>>(url: string, text: string): Promise<Row[]> {
  const client = new Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows as Row[];
  } finally {
    await client.end();
  }
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

function findBinaries(): string {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const found = [
    ...(process.env.PATH ?? '').split(delimiter),
    spawnSync('pg_config', ['--bindir'], { encoding: 'utf8' }).stdout?.trim(),
    ...versions.map((version) => join(debian, version, 'bin')),
  ].find((folder) => folder && existsSync(join(folder, 'initdb')) && existsSync(join(folder, 'pg_ctl')));
  if (!found) throw new Error('These tests need the PostgreSQL server. Install it, or put initdb and pg_ctl on PATH.');
  return found;
}
