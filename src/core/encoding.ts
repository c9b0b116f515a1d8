import { isUtf8 } from 'node:buffer';

/**
 * What editors and spreadsheets save. A few lines are too little to tell Windows-1252 from its neighbours, such as
 * Windows-1250, so those are read only when a media type names them.
 */
const ENCODINGS = 'utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 cp1251 cp932 cp949 gb18030'.split(' ');

/** A stray accent among figures scores below this, in whichever encoding happens to come first. */
const LEAST_CONFIDENCE = 0.02;

function iconv(): typeof import('iconv-lite') {
  return require('iconv-lite') as typeof import('iconv-lite');
}

/** The encoding of a file's text, or `undefined` if it holds none. A `charset` in its media type comes first. */
export function encodingOf(bytes: Uint8Array, mimeType = ''): string | undefined {
  let name = /;\s*charset="?([\w-]+)/i.exec(mimeType)?.[1];
  // Clients say UTF-8 without looking.
  if (!name || /^utf-?8$/i.test(name) || !iconv().encodingExists(name)) {
    if (isUtf8(bytes) && !bytes.includes(0)) return 'utf-8';
    const { chardet } = require('jschardet') as typeof import('jschardet');
    // It judges by the start of what it is given, so a long run of plain ASCII is left out.
    const start = Math.max(bytes.findIndex((byte) => byte === 0 || byte > 127) - 256, 0) & ~1;
    const { encoding, confidence } = chardet.detect(bytes.subarray(start), { includeEncodings: ENCODINGS });
    name = encoding === null ? undefined : confidence < LEAST_CONFIDENCE ? 'windows-1252' : encoding;
  }
  name = name?.toLowerCase().replace('-sig', '');
  return name === 'utf-16' ? `utf-16-${bytes[0] === 0xfe ? 'be' : 'le'}` : name;
}

/** The text of a file as people save it, without its byte-order mark. */
export function decodeText(bytes: Uint8Array, encoding = encodingOf(bytes), isStart = true): string {
  if (encoding === undefined || encoding === 'utf-8')
    return new TextDecoder('utf-8', { ignoreBOM: !isStart }).decode(bytes);
  return iconv().decode(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), encoding, { stripBOM: isStart });
}
