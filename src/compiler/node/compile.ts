import { cached } from '../project/cache';
import { findAbove, type Format, normalize, readText } from '../project/files';
import { transform } from '../transform';
import type * as Transpile from './transpile';

export interface Compiled extends Transpile.Transpiled {
  /** The other files that the stamps depend on. */
  readonly inputs: readonly string[];
}

/** Stamps a TypeScript file and compiles it to JavaScript, with no type check. Both results are cached. */
export function compile(path: string, format: Format): Compiled {
  const file = normalize(path);
  const inputs: string[] = [];
  const source = transform(readText(file)!, file, { format, onInput: (input) => inputs.push(input) });
  const transpiled = cached(format, file, `${findAbove(file, 'tsconfig.json')}\0${source}`, () =>
    (require('./transpile') as typeof Transpile).transpile(source, file, format),
  );
  return { ...transpiled, inputs };
}
