import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { ConfigError } from '../core/errors';
import { findPackage } from './project/files';
import { transform } from './transform';

const COMPILERS = ['ts-jest', '@swc/jest'];
const STEPS = ['getCacheKey', 'getCacheKeyAsync', 'process', 'processAsync'] as const;
const PACKAGE_FILE = /[\\/]node_modules[\\/].*\.m?js$/;

interface JestOptions {
  readonly supportsStaticESM?: boolean;
  readonly config: { readonly rootDir: string };
}

type Step = (source: string, file: string, options: JestOptions) => unknown;
type Transformer = Partial<Record<(typeof STEPS)[number], Step>> & { readonly canInstrument?: boolean };

interface JestTransformerOptions {
  /** The transformer for the stamped source. By default ts-jest or `@swc/jest`, whichever is installed. */
  readonly compiler?: string;
  /** Every other option goes to that transformer. */
  readonly [option: string]: unknown;
}

/** Stamps each file, then passes it to the compiler. Cache keys use the stamped text, so an edited type changes them. */
function createTransformer({ compiler, ...options }: JestTransformerOptions = {}): Transformer {
  const inner = loadCompiler(compiler ? [compiler] : COMPILERS, options);
  const wrap =
    (name: (typeof STEPS)[number], step: Step): Step =>
    (source, file, jest) => {
      if (PACKAGE_FILE.test(file)) return (name.startsWith('process') ? processPackage : keyOf)(source, file, jest);
      const tsconfig = typeof options.tsconfig === 'string' ? inRoot(options.tsconfig, jest.config.rootDir) : undefined;
      const stamped = transform(source, file, { format: jest.supportsStaticESM ? 'module' : 'commonjs', tsconfig });
      return step.call(inner, stamped, file, jest);
    };
  const steps = STEPS.flatMap((name) => (inner[name] ? [[name, wrap(name, inner[name])] as const] : []));
  return { canInstrument: inner.canInstrument, ...Object.fromEntries(steps) };
}

/** Converts a package that is only an ES module, as the AI SDK's are, because Jest cannot `require` one. */
const processPackage: Step = (source, _file, { supportsStaticESM }) => {
  if (supportsStaticESM || !/^(import|export)\b/m.test(source)) return { code: source };
  return { code: (require('./node/transpile') as typeof import('./node/transpile')).toCommonJs(source) };
};

const keyOf: Step = (source, file, { supportsStaticESM }) => hash('sha256', `${file} ${supportsStaticESM} ${source}`);

function inRoot(path: string, rootDir: string): string {
  return resolve(rootDir, path.replace('<rootDir>', '.'));
}

function loadCompiler(names: readonly string[], options: object): Transformer {
  const lookUp = (name: string): string | undefined => findPackage(name, process.cwd(), __dirname);
  const name = names.find(lookUp);
  if (!name)
    throw new ConfigError(`toolhand's jest preset needs ${names.join(' or ')}. Run: npm install -D ${names[0]}`);
  type Factory = { createTransformer(options: object): Transformer };
  const loaded = require(lookUp(name)!) as Factory & { default?: Factory };
  const given = name === '@swc/jest' ? swcOptions(options) : name === 'ts-jest' ? tsJestOptions(options) : options;
  return (loaded.default ?? loaded).createTransformer(given);
}

/** ts-jest supports `"module": "nodenext"` only with `isolatedModules`, which also turns its type check off. */
function tsJestOptions(options: object): object {
  return { tsconfig: { isolatedModules: true }, ...options };
}

/** swc reads no tsconfig, so unless it has settings of its own it is told about decorators here. */
function swcOptions(options: object): object {
  if (Object.keys(options).length > 0 || existsSync('.swcrc')) return options;
  const parser = { syntax: 'typescript', decorators: true };
  return { jsc: { target: 'es2022', parser, transform: { legacyDecorator: true } } };
}

export = { createTransformer };
