import type * as Extract from './classes/extract';
import { applyEdits, type Edits, hasEdits } from './codegen/print';
import type * as Emitted from './emitted';
import { cached } from './project/cache';
import { findAbove, type Format, isInstalled, isTypeScript, mayHaveDecorators, normalize } from './project/files';
import { type Problem, throwErrors } from './project/problem';

export interface TransformOptions {
  /** How the file will import once it is compiled. */
  readonly format: Format;
  /** The tsconfig that the toolchain was told to use, if not the nearest. */
  readonly tsconfig?: string;
  /** The JavaScript that the source has been compiled to. If given, it is stamped and returned instead of the source. */
  readonly compiled?: string;
  /** Throw if the tsconfig lacks `experimentalDecorators`. For compilers that would leave decorators in their output. */
  readonly checkDecorators?: boolean;
  /** Called with each of the app's other files that the result depends on, for watch modes. */
  readonly onInput?: (file: string) => void;
}

interface Result extends Edits {
  readonly files: readonly string[];
  readonly configProblems: readonly Problem[];
}

/**
 * Adds a stamp to each of a file's decorated classes. A stamp is a static method that returns the class's types and JSDoc
 * as data (see `core/metadata.ts`). The compiler is loaded only on a cache miss.
 */
export function transform(source: string, path: string, options: TransformOptions): string {
  const { format, tsconfig, compiled, checkDecorators, onInput } = options;
  if (!isTypeScript(path) || !mayHaveDecorators(source) || hasEdits(source)) return compiled ?? source;
  const file = normalize(path);
  const key = [tsconfig, findAbove(file, 'tsconfig.json'), source, compiled].join('\0');
  const result = cached<Result>(compiled ? 'compiled' : 'source', file, key, () => {
    const extraction = (require('./classes/extract') as typeof Extract).extractFile(file, source, tsconfig);
    const { imports, problems, configProblems, inputs, isComplete } = extraction;
    const files = [...inputs.keys()].filter((input) => !isInstalled(input));
    // A watcher must learn of the inputs even after an error, since the fix may be in one of them.
    if (onInput) files.forEach(onInput);
    throwErrors(problems);
    const { stamps } = compiled
      ? (require('./emitted') as typeof Emitted).moveStamps(extraction, compiled)
      : extraction;
    return { value: { stamps, imports, files, configProblems }, inputs: isComplete ? inputs : undefined };
  });
  if (onInput) result.files.forEach(onInput);
  if (checkDecorators) throwErrors(result.configProblems);
  return applyEdits(compiled ?? source, result, format, !compiled);
}
