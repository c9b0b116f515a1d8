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

module.exports = {
  testTimeout: process.argv.includes('unit') ? 45_000 : 120_000,
  projects: [
    project('unit', {
      testMatch: ['<rootDir>/test/**/*.test.ts'],
      testPathIgnorePatterns: ['/node_modules/', ...suites.map((suite) => `<rootDir>/test/${suite}/`)],
    }),
    ...suites.map((suite) => project(suite, { testMatch: [`<rootDir>/test/${suite}/**/*.test.ts`] })),
  ],
};
