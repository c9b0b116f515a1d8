const transformer = require.resolve('./dist/compiler/jest.js');

/** The AI SDK and what it imports are only ES modules, which jest cannot require as they are. */
const modules = 'node_modules/(ai|@ai-sdk|@openrouter|@workflow|eventsource-parser|zod)/';

module.exports = {
  transform: { '\\.[cm]?tsx?$': transformer, [`${modules}.*\\.js$`]: transformer },
  transformIgnorePatterns: [`^(?!.*${modules}).*/node_modules/`, '\\.pnp\\.c?js$'],
  // Sources first, in case tsc has left its output beside them.
  moduleFileExtensions: ['ts', 'mts', 'cts', 'tsx', 'js', 'mjs', 'cjs', 'jsx', 'json', 'node'],
};
