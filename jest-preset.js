module.exports = {
  transform: { '\\.[cm]?tsx?$': require.resolve('./dist/compiler/jest.js') },
  // Sources first, in case tsc has left its output beside them.
  moduleFileExtensions: ['ts', 'mts', 'cts', 'tsx', 'js', 'mjs', 'cjs', 'jsx', 'json', 'node'],
};
