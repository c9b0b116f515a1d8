/* An ESLint rule against import cycles. It finds imports by pattern and parses no other file, which keeps lint fast. */
const { existsSync, readFileSync } = require('node:fs');
const { dirname, join, relative } = require('node:path');

const IMPORT = /^(?:import|export) (type )?[^;]*?from '(\.[^']*)'|require\('(\.[^']*)'\)/gm;

/** The files that `file` imports by a relative path, each with the position of its import. */
function importsIn(file, text, ignoreTypesIn) {
  return [...text.matchAll(IMPORT)].flatMap(({ 1: isType, 2: imported, 3: required, index }) => {
    if (isType && ignoreTypesIn.some((name) => file.replaceAll('\\', '/').endsWith(name))) return [];
    const base = join(dirname(file), imported ?? required);
    const target = [`${base}.ts`, `${base}.tsx`, join(base, 'index.ts')].find(existsSync);
    return target ? [{ target, index }] : [];
  });
}

const importsByFile = new Map();

/** A chain of imports from one file to another, if there is one. */
function findChain(from, to, ignoreTypesIn, seen) {
  if (from === to) return [to];
  if (seen.has(from)) return undefined;
  seen.add(from);
  if (!importsByFile.has(from)) importsByFile.set(from, importsIn(from, readFileSync(from, 'utf8'), ignoreTypesIn));
  for (const { target } of importsByFile.get(from)) {
    const rest = findChain(target, to, ignoreTypesIn, seen);
    if (rest) return [from, ...rest];
  }
  return undefined;
}

module.exports = {
  meta: { schema: [{ type: 'object', properties: { ignoreTypesIn: { type: 'array' } } }] },
  create: (context) => ({
    Program() {
      const { cwd, filename, sourceCode, options } = context;
      const { ignoreTypesIn = [] } = options[0] ?? {};
      importsByFile.set(filename, importsIn(filename, sourceCode.text, ignoreTypesIn));
      const seen = new Set();
      for (const { target, index } of importsByFile.get(filename)) {
        const chain = findChain(target, filename, ignoreTypesIn, seen);
        if (!chain) continue;
        const message = `Import cycle: ${chain.map((file) => relative(cwd, file)).join(' > ')}`;
        context.report({ loc: sourceCode.getLocFromIndex(index), message });
      }
    },
  }),
};
