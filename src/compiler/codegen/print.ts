import { STAMP } from '../../core/metadata';
import type { Format } from '../project/files';

/** A class in another module. */
export interface Import {
  readonly from: string;
  /** The keys that lead from the module's exports to the class. */
  readonly path: readonly string[];
}

/** What to add to one file. */
export interface Edits {
  /** Each stamp's code, and the position of its class's closing brace. */
  readonly stamps: readonly { readonly position: number; readonly code: string }[];
  readonly imports: readonly Import[];
}

/** Marks the name of an exported variable. In compiled CommonJS, the marker is replaced with `exports.`. */
export const EXPORTED = '/* exported */';
const END = '/* toolhand */';
const GENERATED_CODE =
  /;\/\* istanbul ignore next \*\/ static \[Symbol.*?\/\* toolhand \*\/|\n\/\/ @ts-ignore\n.* __toolhand\d+\(.*/g;

/** An expression that `print` writes as it is. Any other value is written as a literal. */
export class Code {
  constructor(readonly text: string) {}
}

export function importName(index: number): string {
  return `__toolhand${index}`;
}

export function recordOf<T>(entries: ReadonlyMap<string, T>): Record<string, T> | undefined {
  return entries.size > 0 ? Object.fromEntries(entries) : undefined;
}

/** A JavaScript literal on one line. Properties that are `undefined` are left out. */
export function print(value: unknown): string {
  if (value instanceof Code) return value.text;
  if (Array.isArray(value)) return `[${value.map(print).join()}]`;
  if (typeof value !== 'object' || value === null) {
    // Escaped: line separators, and what other tools might take for a comment or a source map link.
    return JSON.stringify(value).replace(/[\u2028\u2029]|\/(?=\*|\/[#@])|(?<=\*)\//g, escape);
  }
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  const printKey = (key: string): string => (key === '__proto__' ? `["${key}"]` : print(key));
  return `{${entries.map(([key, item]) => `${printKey(key)}:${print(item)}`).join()}}`;
}

function escape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/**
 * Adds the stamps without a line break, and the imports below the last line of code, so that line numbers do not change.
 * @param typed Whether the text is TypeScript, which its loader may go on to check.
 */
export function applyEdits(text: string, { stamps, imports }: Edits, format: Format, typed: boolean): string {
  const head = `/* istanbul ignore next */ static [Symbol.for("${STAMP.description}")]()${typed ? ': any' : ''}`;
  const sorted = stamps.toSorted((one, other) => one.position - other.position);
  const parts = sorted.map(
    ({ position, code }, index) =>
      `${text.slice(sorted[index - 1]?.position ?? 0, position)};${head} { return ${code}; }${END}`,
  );
  const lines = imports.map((entry, index) => `\n// @ts-ignore\n${printImport(entry, importName(index), format)}`);
  const rest = text.slice(sorted.at(-1)?.position ?? 0);
  const end = /\r?\n\/\/# sourceMappingURL=.*\s*$|$/.exec(rest)!.index;
  return [...parts, rest.slice(0, end), ...lines, rest.slice(end)].join('');
}

export function removeEdits(text: string): string {
  return text.replace(GENERATED_CODE, '');
}

/** Whether the text is stamped already, as when two loaders both run the build step. */
export function hasEdits(text: string): boolean {
  return text.search(GENERATED_CODE) >= 0;
}

/** A function that gives the import. In CommonJS it loads the module when called, so the load order does not change. */
function printImport({ from, path }: Import, name: string, format: Format): string {
  const keys = (path.length === 0 && format === 'module' ? ['default'] : path).map((key) => `[${print(key)}]`).join('');
  const getter = (module: string): string =>
    `/* istanbul ignore next */ function ${name}() { return ${module}${keys}; }`;
  if (format === 'commonjs') return getter(`require(${print(from)})`);
  return `import * as ${name}module from ${print(from)}; ${getter(`${name}module`)}`;
}
