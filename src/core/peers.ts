import { ConfigError } from './errors';

/**
 * Runs `load`, which requires an optional package, and names the package to install if it is missing.
 * The `require` stays with the caller so that bundlers can see it.
 */
export function loadPeer<T>(name: string, purpose: string, load: () => T): T {
  try {
    return load();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    throw new ConfigError(`${purpose} needs the package ${name}. Run: npm install ${name}`, { cause: error });
  }
}
