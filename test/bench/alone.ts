/* Measurements that have no peer. */
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { toolsetSource } from './generate';
import { times } from './job';
import { cli, measure, node, stage, write } from './stage';
import { figure, median, table } from './table';

const repeat = (rounds: number, sample: () => number) => figure(median(times(rounds, sample)));

/** An app of `files` toolsets, with a build cache of its own. */
function app(files: number, toolsEach: number) {
  const folder = join(stage, `app-${files}`);
  for (let n = 0; n < files; n++)
    write(join(folder, `tools-${n}.ts`), toolsetSource('plain', toolsEach, n * toolsEach));
  cpSync(join(__dirname, 'contenders/toolsets/work.ts'), join(folder, 'work.ts'));
  write(join(folder, 'package.json'), '{}');
  write(
    join(folder, 'tsconfig.json'),
    '{ "extends": "toolhand/tsconfig.base.json", "compilerOptions": { "outDir": "out" } }',
  );
  write(
    join(folder, 'app.ts'),
    `import { Agent, BaseAgent } from 'toolhand';
import { scriptedModel } from 'toolhand/testing';
import { Work } from './work';
${times(files, (n) => `import { Tools as Tools${n} } from './tools-${n}';`).join('\n')}
/** Does the work. */
@Agent({ toolsets: [${times(files, (n) => `Tools${n}`).join()}] })
export class Worker extends BaseAgent {}
export { ${times(files, (n) => `Tools${n}`).join()} };
export const options = { store: ':memory:', model: scriptedModel([]), providers: [{ provide: Work, useValue: { execute: async () => 'ok' } }] };`,
  );
  return folder;
}

export function startUpTable(rounds: number) {
  const apps = [app(1, 3), app(100, 10)];
  const clearCaches = (folder: string) =>
    [folder, stage, join(stage, '..')].forEach((place) =>
      rmSync(join(place, 'node_modules/.cache'), { recursive: true, force: true }),
    );
  const stamp = (folder: string) => measure('probes/build-step', folder).value;
  const command = (label: string, ...args: string[]) => [
    `\`toolhand ${label}\`, wall`,
    ...apps.map((cwd) => (node([cli, ...args], { cwd }), repeat(rounds, () => node([cli, ...args], { cwd }).wallMs))),
  ];
  const requiring = (name: string) => {
    const script = `const start = performance.now(); require('${name}'); console.log(performance.now() - start)`;
    return [`\`require('${name}')\`, wall`, repeat(rounds * 5, () => Number(node(['-e', script]).stdout)), ''];
  };
  return table(
    ['ms', '3 tools', '1,000 tools in 100 files'],
    [
      requiring('toolhand'),
      requiring('openai'),
      ['Build step, cold, CPU', ...apps.map((folder) => repeat(rounds, () => (clearCaches(folder), stamp(folder))))],
      ['Build step, cached, CPU', ...apps.map((folder) => (stamp(folder), repeat(rounds, () => stamp(folder))))],
      command('--help', '--help'),
      command('tools', 'tools', 'app.ts'),
      command('call', 'call', 'app.ts', 'tool_0', '{"query":"q","limit":1,"order":"asc"}'),
      command('chat', 'chat', 'app.ts'),
      command('mcp', 'mcp', 'app.ts'),
      command('check', 'check', 'app.ts'),
      command('build', 'build'),
    ],
  );
}

export function mcpTable(rounds: number) {
  const sizes = ['1', '100'];
  const samples = times(rounds, () =>
    sizes.map((size) => ['toolhand', 'bare'].map((server) => measure('probes/mcp-client', server, size).value)),
  );
  const rows = sizes.map((size, row) => [
    size,
    ...[0, 1].map((column) => figure(median(samples.map((round) => round[row]![column]!)))),
  ]);
  return table(['Objects in the argument', 'toolhand, µs a call', 'Bare SDK with zod'], rows);
}

export function growthTable(database: string) {
  const { early, late } = measure<{ early: number[]; late: number[] }>('probes/long-session', database);
  const { heapMB, unread } = measure<{ heapMB: number[]; unread: number[] }>('probes/memory');
  const row = (title: string, small: number, large: number) => [title, figure(small), figure(large)];
  return table(
    ['', 'Small', 'Large'],
    [
      row('A turn at the history budget, and after 10,000 turns: CPU ms', early[0]!, late[0]!),
      row("The same for a new runner's first turn", early[1]!, late[1]!),
      row('Heap after 10,000 and 100,000 runs of W1: MB', heapMB[0]!, heapMB[1]!),
      row('An unread stream of 10,000 and 100,000 deltas: bytes a delta', unread[0]!, unread[1]!),
    ],
  );
}

export function ownFeaturesTable() {
  const { rows } = measure<{ rows: { title: string; unit: string; usual: number; figures: number[] }[] }>(
    'probes/features',
  );
  return table(
    ['µs for each', 'Usual size', 'At that size', 'At ten times that'],
    rows.map(({ title, unit, usual, figures }) => [title, `${usual} × ${unit}`, ...figures.map((one) => figure(one))]),
  );
}
