/* The part of the build that follows tsc: the page, and the tokenizer with only the encoding that is used. */
const { buildSync } = require('esbuild');
const { readFileSync } = require('node:fs');
const { dirname, join } = require('node:path');

function notice(name) {
  const licence = readFileSync(join(dirname(require.resolve(`${name}/package.json`)), 'LICENSE'), 'utf8');
  return { js: `/*! Includes ${name}.\n\n${licence}*/` };
}

const shared = {
  absWorkingDir: join(__dirname, '../src/inspector'),
  bundle: true,
  minify: true,
  charset: 'utf8',
  target: 'es2022',
};
buildSync({
  ...shared,
  entryPoints: ['page/main.tsx', 'page/icon.svg'],
  loader: { '.svg': 'copy' },
  banner: notice('preact'),
  outdir: '../../dist/inspector/page',
});
buildSync({
  ...shared,
  entryPoints: ['tokenizer.ts'],
  platform: 'node',
  banner: notice('gpt-tokenizer'),
  outdir: '../../dist/inspector',
});
