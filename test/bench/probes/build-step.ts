/* The CPU time to stamp every file of a folder, loading included: node build-step.js FOLDER */
import assert from 'node:assert';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cpuMs, report } from '../measure';

report(async () => {
  const folder = process.argv[2]!;
  const start = cpuMs();
  const { transform } = require(join(dirname(require.resolve('toolhand')), 'compiler/transform'));
  for (const name of readdirSync(folder).filter((name) => name.startsWith('tools-'))) {
    const file = join(folder, name);
    assert(transform(readFileSync(file, 'utf8'), file, { format: 'commonjs' }).includes('toolhand.meta'));
  }
  return { value: cpuMs() - start };
});
