const { transform, transformIgnorePatterns } = require('./jest-preset');

const project = (displayName, options) => ({
  displayName,
  transform,
  transformIgnorePatterns,
  moduleNameMapper: {
    '^toolhand$': '<rootDir>/src',
    '^toolhand/temporal$': '<rootDir>/src/workers/temporal',
    '^toolhand/([a-z]+)$': '<rootDir>/src/$1',
  },
  ...options,
});

/** Suites that need servers, downloads or outside data. Each has a folder in `test` and a script of its own. */
const suites = ['postgres', 'conformance', 'toolchains', 'interop', 'browser', 'cluster', 'live'];

/** Tests that spend their time starting Node or the compiler. */
const processes = ['cli/*', 'compiler/build', 'docs', 'samples', 'store/durability'].map(
  (name) => `<rootDir>/test/${name}.test.ts`,
);

module.exports = {
  maxWorkers: 2,
  testTimeout: process.argv.includes('unit') ? 45_000 : 120_000,
  projects: [
    project('unit', {
      testMatch: ['<rootDir>/test/**/*.test.ts', ...processes.map((pattern) => `!${pattern}`)],
      testPathIgnorePatterns: ['/node_modules/', ...suites.map((suite) => `<rootDir>/test/${suite}/`)],
    }),
    project('processes', { testMatch: processes }),
    ...suites.map((suite) => project(suite, { testMatch: [`<rootDir>/test/${suite}/**/*.test.ts`] })),
  ],
};
