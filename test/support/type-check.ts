import { join } from 'node:path';
import ts from 'typescript';

export const root = join(__dirname, '../..');

/** The errors that a user's `tsc` would give for files that import the built package. */
export function typeErrors(files: string[]) {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.base.json'), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson({ ...config.compilerOptions, types: ['node', 'jest'] }, root);
  return ts
    .getPreEmitDiagnostics(ts.createProgram(files, { ...options, noEmit: true }))
    .map((diagnostic) => ts.formatDiagnostic(diagnostic, ts.createCompilerHost(options)));
}
