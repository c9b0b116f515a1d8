import { existsSync } from 'node:fs';
import { ConfigError } from '../core/errors';
import { extractAll, type StampedClass } from './classes/extract';
import { type Config, configFor, mainConfig, withReferences } from './project/config';
import { normalize } from './project/files';
import { formatProblem, type Problem } from './project/problem';
import { Project } from './project/project';

export interface AnalyzeOptions {
  /** Read these files and the sources that they import. By default, read all files of the tsconfig and its references. */
  readonly files?: readonly string[];
  /** A tsconfig or its folder. By default the nearest one. */
  readonly tsconfig?: string;
}

export interface Analysis {
  readonly classes: readonly StampedClass[];
  /** In the order of files and lines. */
  readonly problems: readonly Problem[];
}

/** Reads an app as the build step does, without running it, and returns every problem instead of throwing. */
export function analyze(options: AnalyzeOptions = {}): Analysis {
  const extractions = [...groupsOf(options)].flatMap(([config, roots]) => {
    const project = new Project(config);
    return extractAll(project, project.sourcesFrom(roots));
  });
  const unique = [...new Map(extractions.map((one) => [one.source.fileName, one])).values()];
  const problems = new Map(
    unique.flatMap((one) => [...one.configProblems, ...one.problems]).map((one) => [formatProblem(one), one]),
  );
  return {
    classes: unique.flatMap((one) => one.classes),
    problems: [...problems.values()].sort((one, other) => one.file.localeCompare(other.file) || one.line - other.line),
  };
}

/** The files to start from, grouped by their tsconfig. */
function groupsOf({ files = [], tsconfig }: AnalyzeOptions): Map<Config, string[]> {
  const groups = new Map<Config, string[]>();
  for (const file of files.map(normalize)) {
    if (!existsSync(file)) throw new ConfigError(`${file} does not exist.`);
    const config = configFor(file, tsconfig);
    groups.set(config, [...(groups.get(config) ?? []), file]);
  }
  if (groups.size > 0) return groups;
  return new Map(withReferences(mainConfig(tsconfig)).map((config) => [config, config.fileNames]));
}
