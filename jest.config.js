const { transform, transformIgnorePatterns } = require('./jest-preset');

const project = (displayName, options) => ({
  displayName,
  transform,
  transformIgnorePatterns,
  setupFilesAfterEnv: ['<rootDir>/test/support/disable-storages.ts'],
  moduleNameMapper: {
    '^toolhand$': '<rootDir>/src',
    '^toolhand/temporal$': '<rootDir>/src/workers/temporal',
    '^toolhand/([a-z-]+)$': '<rootDir>/src/$1',
  },
  ...options,
});

/** Suites that need servers, downloads or outside data. Each has a folder in `test` and a script of its own. */
const suites = ['postgres', 'conformance', 'toolchains', 'interop', 'browser', 'cluster', 'live'];

/** Tests that spend their time starting Node or the compiler. */
const processes = '/test/(cli/\\w+|compiler/(build|declarations|register)|docs|samples|store/durability)\\.test\\.ts$';

module.exports = {
  maxWorkers: 2,
  testTimeout: process.argv.includes('unit') ? 45_000 : 120_000,
  projects: [
    project('unit', {
      testMatch: ['<rootDir>/test/**/*.test.ts'],
      testPathIgnorePatterns: ['/node_modules/', processes, ...suites.map((suite) => `<rootDir>/test/${suite}/`)],
    }),
    project('processes', { testRegex: processes }),
    ...suites.map((suite) => project(suite, { testMatch: [`<rootDir>/test/${suite}/**/*.test.ts`] })),
  ],
};
