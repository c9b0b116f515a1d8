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

/** Thrown when one tool, field or output type cannot be read. It becomes a `Problem`, and the rest are still read. */
export class SourceError extends ConfigError {
  /** @param isAboutTypeParameter If so, a subclass that gives a type argument may be readable. */
  constructor(
    readonly node: ts.Node,
    message: string,
    readonly isAboutTypeParameter = false,
  ) {
    super(message);
  }
}

/** The type has no JSON form. In a union, the reader may drop it and keep the other members. */
export class NotJsonError extends SourceError {}

/** The line of a declaration's name, which may be some lines below its decorators. */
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
