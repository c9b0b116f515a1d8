/*
 * The part of the build that follows tsc. Node spends most of a short start-up on finding and opening files, so the
 * modules that always load together are joined into one. Each leaves a stub behind, through which the rest of the
 * package reaches that same copy.
 */
const { build } = require('esbuild');
const { readFileSync, rmSync, writeFileSync } = require('node:fs');
const { join, posix, relative, sep } = require('node:path');
const { transform } = require('../dist/compiler/transform');

const src = join(__dirname, '../src');
const dist = join(__dirname, '../dist');
const NODE = { bundle: true, platform: 'node', packages: 'external', target: 'node20' };
const idOf = (file) => relative(src, file).replaceAll(sep, '/').replace(/\.ts$/, '');
const pathFrom = (id, target) => `./${posix.relative(posix.dirname(id), target)}`;

/** Modules that stay out of later bundles. The build step needs these first ones, and nothing else of the runtime. */
const apart = new Set(['core/errors', 'core/memo', 'core/metadata', 'core/peers']);

/** Leaves out what is loaded lazily or stands apart, and stamps our own toolsets. */
const plugin = (entry, members) => ({
  name: 'members',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir, kind }) => {
      const id = idOf(join(resolveDir, path));
      return kind === 'require-call' || apart.has(id) ? { path: pathFrom(entry, id), external: true } : undefined;
    });
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      members.add(idOf(path));
      return { loader: 'ts', contents: transform(readFileSync(path, 'utf8'), path, { format: 'module' }) };
    });
  },
});

async function bundle(entry) {
  const members = new Set();
  const outfile = join(dist, `${entry}.bundle.js`);
  const options = { outfile, ...NODE };
  const plugins = [plugin(entry, members)];
  await build({ ...options, plugins, entryPoints: [join(src, `${entry}.ts`)], write: false });

  const ids = [...members].sort((a, b) => (b === entry) - (a === entry) || a.localeCompare(b));
  const contents = ids.map((id) => `export * as "${id}" from './${id}';`).join('\n');
  await build({ ...options, plugins, sourcemap: true, stdin: { contents, resolveDir: src } });
  for (const [id, module] of Object.entries(require(outfile))) {
    const lines = [
      `Object.defineProperty(exports, '__esModule', { value: true });`,
      `const members = require('${pathFrom(id, `${entry}.bundle`)}')['${id}'];`,
      ...Object.keys(module).map((name) => `exports.${name} = members.${name};`),
    ];
    writeFileSync(join(dist, `${id}.js`), `${lines.join('\n')}\n`);
    rmSync(join(dist, `${id}.js.map`), { force: true });
    apart.add(id);
  }
}

/** The sandbox's thread gets its own copy of the few modules that it shares with the runtime, and loads none of that. */
function bundleWorker() {
  const files = { entryPoints: [join(src, 'scripts/worker.ts')], outfile: join(dist, 'scripts/worker.js') };
  return build({ ...files, ...NODE, external: ['./wasm'], sourcemap: true });
}

void bundleWorker()
  .then(() => bundle('index'))
  .then(() => bundle('providers/openai/endpoint'))
  .then(() => bundle('providers/ai-sdk/adapter'))
  .then(() => bundle('store/open'));
