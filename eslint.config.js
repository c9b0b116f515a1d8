const js = require('@eslint/js');
const { defineConfig } = require('eslint/config');
const typescript = require('typescript-eslint');

/** A folder imports only from its own row or those above it. Within a row, only from those listed before it. */
const layers = [
  ['core'],
  ['schema', 'container', 'model', 'log', 'state', 'scripts'],
  ['tool', 'skills'],
  ['agent'],
  ['run'],
  ['compiler', 'providers', 'store', 'tracing'],
  ['runner', 'index', 'tool-host'],
  ['testing', 'nest', 'workers', 'mcp', 'ai-sdk', 'http', 'react', 'next', 'app', 'inspector', 'probe', 'cli'],
].flat();

const layerRules = layers.slice(0, -1).map((folder, position) => {
  const later = folder === 'compiler' ? layers.slice(1).filter((name) => name !== folder) : layers.slice(position + 1);
  const regex = `^(\\.\\./)+(${later.join('|')})(/|$)`;
  return {
    files: [`src/${folder}/**`],
    rules: {
      'no-restricted-imports': ['error', { patterns: [{ regex, message: `It is a later layer than ${folder}.` }] }],
    },
  };
});

/**
 * These may be in a cycle through `import type`, since their types do refer to each other: a call has a context, which
 * can make calls.
 */
const recursiveTypes = ['tool/context.ts', 'tool/host.ts', 'tool/schedule.ts'];

module.exports = defineConfig(
  { ignores: ['dist', 'coverage', '**/node_modules', '**/.toolhand', 'test/.docs', 'test/bench/peers'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    rules: {
      // Packages are loaded on first use, to keep start-up short.
      '@typescript-eslint/no-require-imports': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['src/**/*.{ts,tsx}'],
    plugins: { local: { rules: { 'no-import-cycle': require('./scripts/no-import-cycle') } } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      'local/no-import-cycle': ['error', { ignoreTypesIn: recursiveTypes }],
    },
  },
  { files: ['**/*.{js,cjs,mjs}'], languageOptions: { globals: require('globals').node } },
  layerRules,
);
