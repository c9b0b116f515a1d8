import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { newFolder } from '../folders';
import type { Job, Report } from './main';

/** An effect of a tool, or what a process had been told was saved when it died. */
export interface Fact {
  readonly userId?: string;
  readonly label?: string;
  readonly key?: string;
  readonly acknowledged?: readonly string[];
}

// The built one, as for jest itself: its cache knows when the build step's code has changed.
const { transform } = require('../../../dist/compiler/transform') as typeof import('../../../src/compiler/transform');

let bundle: Promise<string> | undefined;

/**
 * One file of plain JavaScript, since hundreds of processes have to start.
 * @param toolsets The file that needs the build step.
 */
export async function bundleApp(main: string, toolsets: string): Promise<string> {
  const outfile = join(newFolder(), 'app.js');
  const contents = transform(readFileSync(toolsets, 'utf8'), toolsets, { format: 'commonjs' });
  const stamp = ({ path }: { path: string }) => (path === toolsets ? { contents, loader: 'ts' as const } : undefined);
  await build({
    entryPoints: [main],
    outfile,
    bundle: true,
    platform: 'node',
    packages: 'external',
    keepNames: true,
    plugins: [{ name: 'stamp', setup: (on) => on.onLoad({ filter: /\.ts$/ }, stamp) }],
  });
  return outfile;
}

/** Runs the shop in processes of its own, on the store at `location`. */
export class App {
  private readonly ledger = join(newFolder(), 'ledger');

  constructor(readonly location: string) {
    writeFileSync(this.ledger, '');
  }

  facts(userId: string): Fact[] {
    const lines = readFileSync(this.ledger, 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line) as Fact).filter((fact) => fact.userId === userId);
  }

  async run(job: Omit<Job, 'location'>): Promise<Report> {
    return (await this.together([job]))[0]!;
  }

  /** Gives each job a process, and lets them begin only when all have loaded. */
  async together(jobs: readonly Omit<Job, 'location'>[]): Promise<Report[]> {
    const file = await (bundle ??= bundleApp(join(__dirname, 'main.ts'), join(__dirname, 'shop.ts')));
    const env = { LEDGER: this.ledger, NODE_PATH: resolve(__dirname, '../../../node_modules') };
    const children = jobs.map(() => fork(file, { env, execArgv: [], silent: true, timeout: 100_000 }));
    const reports = children.map(async (child, index) => {
      let [errors, report]: [string, unknown] = ['', undefined];
      child.stderr!.on('data', (chunk) => (errors += chunk));
      child.on('message', (message) => (report = message));
      const [code, signal] = await once(child, 'close');
      const ending = jobs[index]!.killAt === undefined ? { code: 0, signal: null } : { code: null, signal: 'SIGKILL' };
      expect({ errors, code, signal }).toEqual({ errors: '', ...ending });
      return report as Report;
    });
    await Promise.race([Promise.all(children.map((child) => once(child, 'message'))), ...reports]);
    children.forEach((child, index) => child.send({ ...jobs[index], location: this.location }));
    return Promise.all(reports);
  }
}
