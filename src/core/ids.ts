let loaded: typeof import('node:crypto') | undefined;

/** `node:crypto` is loaded on first use, because loading it takes as long as loading the rest of the package. */
export function nodeCrypto(): typeof import('node:crypto') {
  return (loaded ??= require('node:crypto') as typeof import('node:crypto'));
}

/**
 * A random UUID. Node builds it by concatenating 20 strings, and `toLowerCase` flattens it to a tenth of the memory.
 */
export function newId(): string {
  return nodeCrypto().randomUUID().toLowerCase();
}

export function digest(text: string): string {
  return nodeCrypto().createHash('sha256').update(text).digest('base64url');
}

/** A tool call id in a format that every provider accepts. */
export function newCallId(): string {
  return `call_${newId().replaceAll('-', '')}`;
}
