import type { InitializeHook, LoadFnOutput, LoadHook, ResolveFnOutput, ResolveHook } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { formatOf, isTypeScript } from '../project/files';
import { transform } from '../transform';
import { compile } from './compile';
import { reportToWatcher } from './watch';

/* Node's module hooks. Newer Nodes call them synchronously. Older ones load this file on a thread of its own. */

/** Ends the URL of an ES module that re-exports a CommonJS source file. */
const WRAPPER = '?toolhand-commonjs';

/** For each ES module that was compiled here, the TypeScript file behind each of its imports. */
const targetsByUrl = new Map<string | undefined, ReadonlyMap<string, string>>();

/** Resolves what Node cannot: path aliases, and imports with no extension or with `.js` for `.ts`. */
export function resolveSource(specifier: string, parentUrl: string | undefined): ResolveFnOutput | undefined {
  const file = targetsByUrl.get(parentUrl)?.get(specifier);
  if (!file) return undefined;
  return { url: pathToFileURL(file).href + (formatOf(file) === 'commonjs' ? WRAPPER : ''), shortCircuit: true };
}

/** Stamps and compiles a TypeScript file that is an ES module. Gives `undefined` for any other file. */
export function loadSource(url: string): LoadFnOutput | undefined {
  const file = typeScriptAt(url);
  if (!file || isCommonJsSource(url)) return undefined;
  const format = formatOf(file);
  const { code, targets, inputs } = compile(file, format);
  targetsByUrl.set(url, new Map(targets));
  const source = format === 'module' ? reportToWatcher(code, inputs) : wrapCommonJs(file, code);
  return { format: 'module', source, shortCircuit: true };
}

/** Such a file is left to `require`. If a hook supplied its code, it would get a `require` that lacks features. */
export function isCommonJsSource(url: string): boolean {
  const file = typeScriptAt(url);
  return !!file && !url.endsWith(WRAPPER) && formatOf(file) === 'commonjs';
}

/** An ES module with the file's exports. Node would look for their names in the TypeScript, and find none. */
function wrapCommonJs(file: string, code: string): string {
  const matches = (pattern: RegExp): string[] => [...new Set([...code.matchAll(pattern)].map((match) => match[1]!))];
  const names = matches(/\bexports(?:\.|, ")(?!default\b|__esModule\b)([\p{ID_Continue}$]+)(?: =|")/gu);
  return [
    `const loaded = process.getBuiltinModule('node:module').createRequire(import.meta.url)(${JSON.stringify(file)});`,
    'export default loaded.__esModule ? loaded.default : loaded;',
    ...names.map((name, index) => `const $${index} = loaded.${name}; export { $${index} as ${name} };`),
    ...matches(/^__exportStar\(require\((.+)\), exports\)/gm).map((specifier) => `export * from ${specifier};`),
  ].join('\n');
}

/** Only stamps a module that Node has read. Another loader, which was registered later, goes on to compile it. */
export function stampLoaded(url: string, loaded: LoadFnOutput): LoadFnOutput {
  const file = typeScriptAt(url);
  if (!loaded.source || !file) return loaded;
  const source = typeof loaded.source === 'string' ? loaded.source : new TextDecoder().decode(loaded.source);
  const format = loaded.format?.startsWith('commonjs') ? 'commonjs' : 'module';
  return { ...loaded, source: transform(source, file, { format, tsconfig: process.env.TSX_TSCONFIG_PATH }) };
}

function typeScriptAt(url: string): string | undefined {
  const file = url.startsWith('file:') ? fileURLToPath(url) : '';
  return isTypeScript(file) ? file : undefined;
}

/* The asynchronous hooks, for a Node without `module.registerHooks`. */

let isOnlyLoader = false;

export const initialize: InitializeHook<boolean> = (data) => {
  isOnlyLoader = data;
};

export const resolve: ResolveHook = (specifier, context, next) =>
  resolveSource(specifier, context.parentURL) ?? next(specifier, context);

export const load: LoadHook = async (url, context, next) => {
  if (!isOnlyLoader) return stampLoaded(url, await next(url, context));
  return isCommonJsSource(url) ? { format: 'commonjs', shortCircuit: true } : (loadSource(url) ?? next(url, context));
};
