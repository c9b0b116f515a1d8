import { relative } from 'node:path';
import type { ts } from 'ts-morph';
import { ConfigError } from '../../core/errors';

export interface Place {
  /** An absolute path. */
  readonly file: string;
  /** Counted from 1. */
  readonly line: number;
}

/** Something wrong in the source. Errors stop a build, and only `analyze` reports warnings. */
export interface Problem extends Place {
  readonly severity: 'error' | 'warning';
  readonly message: string;
}

/** Ends the reading of one tool, field or output type. */
export class Refusal extends ConfigError {
  /** @param open The cause is a type parameter, which a subclass may yet fill in. */
  constructor(
    readonly node: ts.Node,
    message: string,
    readonly open = false,
  ) {
    super(message);
  }
}

/** The cause is a type that no JSON can be, so a union may do without it. */
export class Unsendable extends Refusal {}

/** Where a declaration's name stands, which may be some lines below its decorators. */
export function placeOf(node: ts.Node): Place {
  const source = node.getSourceFile();
  const start = ((node as ts.NamedDeclaration).name ?? node).getStart();
  return { file: source.fileName, line: source.getLineAndCharacterOfPosition(start).line + 1 };
}

export function formatProblem({ file, line, message }: Place & { readonly message: string }): string {
  return `${relative('.', file)}:${line}: ${message}`;
}

export function throwErrors(problems: readonly Problem[]): void {
  const errors = problems.filter((problem) => problem.severity === 'error');
  if (errors.length > 0) throw new ConfigError([...new Set(errors.map(formatProblem))].join('\n'));
}
