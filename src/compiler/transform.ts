import { cached } from './project/cache';
import type * as Emitted from './emitted';
import type * as Extract from './classes/extract';
import { findAbove, isTypeScript, mayHaveDecorators, normalize } from './project/files';
import { applyEdits, type Edits, type Format, hasEdits } from './codegen/print';
import { throwErrors } from './project/problem';

export interface TransformOptions {
  /** How the file will import once it is compiled. */
  readonly format: Format;
  /** The tsconfig that the toolchain was told to use, if not the nearest. */
  readonly tsconfig?: string;
  /** The JavaScript that the source has been compiled to, to be stamped in its place. */
  readonly compiled?: string;
  /** Told of each other file that the result depends on, for watch modes. */
  readonly onInput?: (file: string) => void;
}

/** The TypeScript source with its classes stamped. Loads the compiler only when the cache has no answer. */
export function transform(source: string, path: string, options: TransformOptions): string {
  const { format, tsconfig, compiled, onInput } = options;
  if (!isTypeScript(path) || !mayHaveDecorators(source) || hasEdits(source)) return compiled ?? source;
  const file = normalize(path);
  const key = [tsconfig, findAbove(file, 'tsconfig.json'), source, compiled].join('\0');
  const edits = cached<Edits & { files: string[] }>(compiled ? 'compiled' : 'source', file, key, () => {
    const extraction = (require('./classes/extract') as typeof Extract).extractFile(file, source, tsconfig);
    const { imports, problems, inputs, isComplete } = extraction;
    const files = [...inputs.keys()];
    // A watcher must learn of them even on an error, since the fix may be in one of them.
    if (onInput) files.forEach(onInput);
    throwErrors(problems);
    const stamps = compiled
      ? (require('./emitted') as typeof Emitted).moveStamps(extraction, compiled)
      : extraction.stamps;
    return { value: { stamps, imports, files }, inputs: isComplete ? inputs : undefined };
  });
  if (onInput) edits.files.forEach(onInput);
  return applyEdits(compiled ?? source, edits, format, !compiled);
}
