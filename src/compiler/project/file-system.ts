import Module from 'node:module';
import { ts } from 'ts-morph';
import { normalize } from './files';

interface PnpApi {
  resolveToUnqualified(request: string, issuer: string, options: { considerBuiltins: boolean }): string;
}

const { findPnpApi } = Module as { findPnpApi?: (path: string) => PnpApi | null };

/** Where Yarn keeps what would be at `FOLDER/node_modules/REQUEST`. Any other path stays as it is. */
function locate(path: string): string {
  const [, folder = '', request] = /^(.*\/)node_modules\/(.+)/.exec(path) ?? [];
  if (!request || ts.sys.fileExists(path) || ts.sys.directoryExists(path)) return path;
  try {
    return normalize(findPnpApi!(folder)!.resolveToUnqualified(request, folder, { considerBuiltins: false }));
  } catch {
    return path; // That folder has no such dependency.
  }
}

/** The compiler's file system. Yarn's Plug'n'Play has no `node_modules` for it to search, so there one is simulated. */
export const fileSystem: ts.System = !findPnpApi
  ? ts.sys
  : {
      ...ts.sys,
      directoryExists: (path) => /\/node_modules(?:\/@[^/]+)?\/?$/.test(path) || ts.sys.directoryExists(locate(path)),
      fileExists: (path) => ts.sys.fileExists(locate(path)),
      readFile: (path) => ts.sys.readFile(locate(path)),
      realpath: locate,
    };
