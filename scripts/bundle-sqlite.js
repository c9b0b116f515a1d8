// Copies SQLite's driver into dist, without its C sources. Were it a dependency, even a bundled one, npm and yarn
// would run its install script.
const { cpSync } = require('node:fs');
const { join } = require('node:path');

const root = join(__dirname, '..');
const driver = ['package.json', 'LICENSE', 'dist', 'prebuilds'].map((part) => `@photostructure/sqlite/${part}`);

for (const path of [...driver, 'node-gyp-build'])
  cpSync(join(root, 'node_modules', path), join(root, 'dist/node_modules', path), { recursive: true });
