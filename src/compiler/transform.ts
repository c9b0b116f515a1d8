import { cached } from './cache';
import type * as Extract from './extract';
import { findAbove, isTypeScript, mayHaveDecorators, normalize } from './files';
import { applyEdits, type Edits, type Format, hasEdits } from './print';
import { throwErrors } from './problem';

export interface TransformOptions {
  /** How the file will import once it is compiled. */
  readonly format: Format;
  /** The tsconfig that the toolchain was told to use, if not the nearest. */
  readonly tsconfig?: string;
  /** Told of each other file that the result depends on, for watch modes. */
  readonly onInput?: (file: string) => void;
}

/** The TypeScript source with its classes stamped. Loads the compiler only when the cache has no answer. */
export function transform(source: string, path: string, { format, tsconfig, onInput }: TransformOptions): string {
  if (!isTypeScript(path) || !mayHaveDecorators(source) || hasEdits(source)) return source;
  const file = normalize(path);
  const key = [tsconfig, findAbove(file, 'tsconfig.json'), source].join('\0');
  const edits = cached<Edits & { files: string[] }>('stamps', file, key, () => {
    const { extractFile } = require('./extract') as typeof Extract;
    const { stamps, imports, problems, inputs, isComplete } = extractFile(file, source, tsconfig);
    const files = [...inputs.keys()];
    files.forEach((input) => onInput?.(input));
    throwErrors(problems);
    return { value: { stamps, imports, files }, inputs: isComplete ? inputs : undefined };
  });
  edits.files.forEach((input) => onInput?.(input));
  return applyEdits(source, edits, format, true);
}
