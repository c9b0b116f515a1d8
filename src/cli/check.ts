import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { App, type Exports } from '../app/app';
import { withNest } from '../app/nest';
import { distinctTools, type ToolGroup, toolGroupsOf } from '../app/tools';
import { readText } from '../compiler/project/files';
import { formatProblem } from '../compiler/project/problem';
import { ConfigError, messageOf } from '../core/errors';
import { AppCheck, mergeExports } from './check-app';
import { type Finding, Findings } from './findings';
import { exportsOf, holdRuns, STARTS_A_RUN } from './open-app';
import { diffSnapshots, type GoneTool, goneTools, isSnapshot, snapshotOf } from './snapshot';
import { type Sources, sourcesOf } from './sources';
import { counted, placeOfError, print, printJson, type Style } from './terminal';

interface CheckFlags {
  readonly project?: string;
  readonly snapshot?: string;
  readonly update?: boolean;
  readonly instructions?: boolean;
  readonly allowWarnings?: boolean;
  readonly json?: boolean;
}

interface SnapshotReport {
  readonly path: string;
  readonly status: 'same' | 'changed' | 'written' | 'missing' | 'skipped';
  readonly diff?: readonly string[];
  readonly gone?: readonly GoneTool[];
}

interface Report {
  readonly ok: boolean;
  readonly agents?: number;
  readonly tools?: number;
  readonly findings: readonly Finding[];
  readonly snapshot?: SnapshotReport;
}

export async function check(file: string | undefined, flags: CheckFlags): Promise<number> {
  if (flags.update && !flags.snapshot) throw new ConfigError('--update needs --snapshot, with the file to write.');
  if (flags.instructions && !flags.snapshot) throw new ConfigError('--instructions needs --snapshot.');
  const sources = sourcesOf(file, flags.project);
  const findings = new Findings(sources.classes);
  sources.problems.forEach((problem) => findings.add(problem));

  const loaded = await load(sources, findings);
  const merged = await withNest('the app', mergeExports(loaded), { preview: !flags.instructions }).catch((error) => {
    findings.locate('error', messageOf(error), sources.entries[0]!);
    return {};
  });
  const appCheck = new AppCheck(loaded, merged, findings);
  await appCheck.run();
  if (!findings.hasErrors) appCheck.checkReach(sources.classes.filter((one) => loaded.has(one.file)));
  if (appCheck.app.isEmpty && !findings.list.length)
    throw new ConfigError(`${file ?? "The tsconfig's files"} export${file ? 's' : ''} no agent, toolset or tool.`);

  const computed = flags.instructions && !findings.hasErrors ? await appCheck.instructions() : undefined;
  const groups = findings.hasErrors ? undefined : await toolGroupsOf(appCheck.app, { offline: true });
  const snapshot =
    flags.snapshot === undefined ? undefined : compareSnapshot(flags.snapshot, groups, computed, flags.update);
  const isClean = flags.allowWarnings ? !findings.hasErrors : !findings.list.length;
  const report: Report = {
    ok: isClean && snapshot?.status !== 'changed' && snapshot?.status !== 'missing',
    agents: groups?.filter(({ agent }) => agent).length,
    tools: groups && distinctTools(groups).length,
    findings: findings.list,
    snapshot,
  };
  (flags.json ? printJson : printReport)(report);
  return report.ok ? 0 : 1;
}

/** Loads the app's files. Runs stay blocked until the process ends, since a file may start one later. */
async function load({ entries, problems }: Sources, findings: Findings): Promise<Map<string, Exports>> {
  const loaded = new Map<string, Exports>();
  const known = new Set(problems.map(formatProblem));
  for (const file of entries) {
    holdRuns(() => findings.add({ severity: 'warning', file, message: `This file ${STARTS_A_RUN}` }));
    try {
      loaded.set(file, withValidOptions(file, await exportsOf(file)));
    } catch (error) {
      const [first = ''] = messageOf(error).split('\n');
      const [, source, line, message] = /^(.+?):(\d+): (.+)/.exec(first) ?? [];
      if (known.has(first)) continue;
      if (message) findings.add({ severity: 'error', file: source!, line: Number(line), message });
      else findings.add({ severity: 'error', file, ...placeOfError(error), message: `Loading failed: ${first}` });
    }
  }
  return loaded;
}

/** Throws for wrong `options` or `providers`, unless the file has nothing to do with toolhand and only uses those names. */
function withValidOptions(file: string, exported: Exports): Exports {
  try {
    new App(relative('.', file), exported);
    return exported;
  } catch (error) {
    const rest = { ...exported, options: undefined, providers: undefined };
    if (readText(file)?.includes('toolhand') || !new App(file, rest).isEmpty) throw error;
    return rest;
  }
}

/** @param groups Missing if the app has errors. */
function compareSnapshot(
  path: string,
  groups: readonly ToolGroup[] | undefined,
  computed: Parameters<typeof snapshotOf>[1],
  update = false,
): SnapshotReport {
  const stored = readText(path);
  if (existsSync(path) && !isSnapshot(stored ?? ''))
    throw new ConfigError(`${path} is not a snapshot. Give --snapshot the path of one, or of a new file.`);
  if (!groups) return { path, status: 'skipped' };
  const current = snapshotOf(groups, computed);
  const gone = goneTools(stored ?? '', groups);
  if (update) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, current);
    return { path, status: 'written', gone };
  }
  if (stored === undefined) return { path, status: 'missing' };
  const diff = diffSnapshots(stored, current);
  return diff.length ? { path, status: 'changed', diff, gone } : { path, status: 'same' };
}

const DIFF_STYLES: Readonly<Record<string, Style>> = { '#': 'bold', '+': 'green', '-': 'red' };
const SNAPSHOT_TEXTS = {
  same: 'is up to date.',
  changed: 'differs as shown. If that is intended, run again with --update.',
  written: 'was written.',
  missing: 'does not exist. Run again with --update to write it.',
  skipped: 'was left alone, because of the errors.',
};

function printReport({ findings, snapshot, agents, tools }: Report): void {
  for (const { severity, file, line, message } of findings) {
    const place = line ? `${file}:${line}` : file;
    print(['bold', `${place}: `], [severity === 'error' ? 'red' : 'yellow', `${severity}: `], message);
  }
  for (const line of snapshot?.diff ?? []) print([DIFF_STYLES[line[0]!] ?? 'dim', line]);
  for (const { owner, name, successor } of snapshot?.gone ?? []) {
    const fix = `add formerly: '${name}' to the options of ${successor ?? 'the new tool'}`;
    const advice = `Its calls that wait for approval will fail. If you renamed it, ${fix}.`;
    print(['yellow', `${owner} no longer has a tool named ${name}. `], advice);
  }
  if (snapshot) print(`The snapshot ${snapshot.path} ${SNAPSHOT_TEXTS[snapshot.status]}`);
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  const found = `${counted(errors, 'error')}, ${counted(findings.length - errors, 'warning')}.`;
  if (agents === undefined) print(`${found} More may show once the errors are fixed.`);
  else print(`Checked ${counted(agents, 'agent')} and ${counted(tools!, 'tool')}: ${found}`);
}
