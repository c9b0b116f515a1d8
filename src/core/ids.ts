let loaded: typeof import('node:crypto') | undefined;

/** Loaded on first use, since it takes as long as all the rest of the package. */
export function nodeCrypto(): typeof import('node:crypto') {
  return (loaded ??= require('node:crypto') as typeof import('node:crypto'));
}

/** A UUID in one piece. Node gives it as a chain of 20, which takes ten times the memory for as long as it is kept. */
export function newId(): string {
  return nodeCrypto().randomUUID().toLowerCase();
}

export function digest(text: string): string {
  return nodeCrypto().createHash('sha256').update(text).digest('base64url');
}

/** An id for a call in a history, which every provider takes. */
export function newCallId(): string {
  return `call_${newId().replaceAll('-', '')}`;
}
