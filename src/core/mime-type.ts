import { charsetOf } from './encoding';
import { isViewable } from './items';

const UNKNOWN = 'application/octet-stream';
const TEXT_TYPE = /^(?:text\/|application\/(?:.+\+)?(?:json|xml|yaml)$)/;
/** A file's start is enough to tell its kind. */
export const HEAD_BYTES = 8192;

/** The type that a file's first bytes announce, if they are those of a known format. */
export function typeBySignature(bytes: Uint8Array): string | undefined {
  const { filetypemime } = require('magic-bytes.js') as typeof import('magic-bytes.js');
  return filetypemime(bytes.subarray(0, HEAD_BYTES))[0];
}

/**
 * The type of a file. Its label, or else its name, decides only where the bytes do not say otherwise.
 * @param data A string is the file's text, which is saved as UTF-8.
 */
export function mimeTypeOf(data: Uint8Array | string, name: string, label = ''): string {
  const [given = '', ...parameters] = label.split(';');
  const labelled = given.trim().toLowerCase().replace(UNKNOWN, '');
  const claimed = labelled || (require('mime-types') as typeof import('mime-types')).lookup(name) || '';
  if (typeof data === 'string' && !isViewable(claimed)) {
    // Without the charset, a NUL would make the text pass for binary.
    return `${claimed || 'text/plain'}${data.includes('\0') ? '; charset=utf-8' : ''}`;
  }

  const head = Buffer.from(typeof data === 'string' ? data.slice(0, HEAD_BYTES) : data.subarray(0, HEAD_BYTES));
  const signature = typeBySignature(head);
  if (signature && isViewable(signature)) return signature;
  // A PDF's signature may come after a few other bytes.
  if (claimed === 'application/pdf' && head.subarray(0, 1024).includes('%PDF')) return claimed;
  if (claimed && !isViewable(claimed) && !TEXT_TYPE.test(claimed)) return [claimed, ...parameters].join(';');

  const asText = [TEXT_TYPE.test(claimed) ? claimed : 'text/plain', ...parameters].join(';');
  const isText = !(isViewable(claimed) && head.some((byte) => byte < 9)) && charsetOf(head, asText) !== undefined;
  return isText ? asText : (signature ?? (isViewable(claimed) ? claimed : UNKNOWN));
}
