import { isUtf8 } from 'node:buffer';
import { isViewable } from './items';

/** What editors and spreadsheets save. Each further candidate makes the guess worse for short files in the others. */
const CANDIDATES = 'utf-8-sig utf-16 utf-16-le utf-16-be cp1250 cp1251 cp1252 cp932 cp949 gb18030'.split(' ');
/** Below this confidence, `£5` cannot be told from `Ł5`, and the more common Windows-1252 is the better guess. */
const LEAST_CONFIDENCE_FOR_1250 = 0.02;
const SAMPLE_BYTES = 200_000;

/** How the bytes of a file stand for text. */
export interface Charset {
  readonly name: string;
  /** Neither the file nor its label says so, and the text may be garbled. */
  readonly isGuess: boolean;
}

function iconv(): typeof import('iconv-lite') {
  return require('iconv-lite') as typeof import('iconv-lite');
}

export function isCharset(name: string): boolean {
  return iconv().encodingExists(name);
}

/** The charset of a file, or `undefined` if the file is not text. */
export function charsetOf(bytes: Uint8Array, mimeType = ''): Charset | undefined {
  if (isViewable(mimeType)) return undefined;
  const label = /;\s*charset="?([\w-]+)/i.exec(mimeType)?.[1]?.toLowerCase();
  // Clients say UTF-8 without looking, so that label holds only if the bytes agree.
  const declared = label && !/^utf-?8$/.test(label) && isCharset(label) ? label : undefined;
  if (!declared && isUtf8(bytes) && (label || !bytes.includes(0))) return { name: 'utf-8', isGuess: false };

  const { chardet } = require('jschardet') as typeof import('jschardet');
  const sample = sampleOf(bytes);
  const { encoding, confidence, mimeType: format } = chardet.detect(sample, { includeEncodings: CANDIDATES });
  // To the detector, Japanese or Chinese in UTF-16 without a byte-order mark looks like binary.
  const mayBeUtf16 = declared?.startsWith('utf-16') && format === 'application/octet-stream';
  const detected = encoding?.toLowerCase() ?? (mayBeUtf16 ? declared : undefined);
  if (!detected) return undefined;
  if (detected === 'utf-8-sig') return { name: 'utf-8', isGuess: false };
  if (encoding && detected === 'utf-16') return { name: bytes[0] === 0xfe ? 'utf-16-be' : 'utf-16-le', isGuess: false };
  // Binary data has many zeros, and so can pass for UTF-16 without a byte-order mark.
  if (detected.startsWith('utf-16') && decodeText(sample, detected).includes('\0')) return undefined;
  if (declared) return { name: declared, isGuess: false };
  if (isMostlyUtf8(sample)) return { name: 'utf-8', isGuess: true };
  const isDoubtful = detected === 'windows-1250' && confidence < LEAST_CONFIDENCE_FOR_1250;
  return { name: isDoubtful ? 'windows-1252' : detected, isGuess: true };
}

/** @param isStart The bytes are the start of their file, so a byte-order mark is dropped. */
export function decodeText(bytes: Uint8Array, charset: string, isStart = true): string {
  if (charset === 'utf-8') return new TextDecoder('utf-8', { ignoreBOM: !isStart }).decode(bytes);
  return iconv().decode(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), charset, { stripBOM: isStart });
}

/** What the detector should judge by. Plain ASCII says nothing, and a lot of it drowns out the few accents. */
function sampleOf(bytes: Uint8Array): Uint8Array {
  const start = bytes.subarray(0, SAMPLE_BYTES);
  if (start.some((byte) => byte < 9) || (bytes[0] ?? 0) > 0xfd) return start;
  const lines: Uint8Array[] = [];
  for (let index = 0, size = 0; index < bytes.length && size < SAMPLE_BYTES; index++) {
    if (bytes[index]! < 128) continue;
    const from = bytes.lastIndexOf(10, index) + 1;
    index = bytes.indexOf(10, index);
    if (index < 0) index = bytes.length;
    lines.push(bytes.subarray(from, index + 1));
    size += index - from;
  }
  return lines.length > 0 ? Buffer.concat(lines) : start;
}

/** Text in another charset seldom forms valid UTF-8 by chance, so this is UTF-8 with some stray bytes. */
function isMostlyUtf8(bytes: Uint8Array): boolean {
  const beyondAscii = decodeText(bytes, 'utf-8').replace(/[\0-\x7f]+/g, '');
  const valid = beyondAscii.replaceAll('\ufffd', '').length;
  return valid > 0 && valid >= beyondAscii.length - valid;
}
