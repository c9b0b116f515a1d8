import { isUtf8 } from 'node:buffer';
import { isViewable } from './items';

/** What editors and spreadsheets save. Rarer charsets would make the guess worse for short files in these. */
const CANDIDATES = [
  ...['utf-8-sig', 'utf-16', 'utf-16-le', 'utf-16-be', 'cp1250', 'cp1251', 'cp1252', 'cp1253', 'cp1255', 'cp1256'],
  ...['cp874', 'cp932', 'cp949', 'gb18030', 'big5hkscs', 'euc_jis_2004'],
];
/** Below this the detector cannot tell `£5` from `Ł5`. It scores short Japanese as low, but is right about that. */
const MIN_CONFIDENCE = 0.022;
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
  // Columns of numbers would drown out the words, which are what the detector judges by.
  const words = Buffer.from(bytes.subarray(0, SAMPLE_BYTES))
    .toString('latin1')
    .replace(/\d[\d\s.,;:/-]+/g, ' ');
  const {
    encoding,
    confidence,
    mimeType: format,
  } = chardet.detect(Buffer.from(words, 'latin1'), { includeEncodings: CANDIDATES });
  // A byte-order mark overrules the label.
  if (encoding === 'UTF-8-SIG') return { name: 'utf-8', isGuess: false };
  if (encoding === 'UTF-16') return { name: bytes[0] === 0xfe ? 'utf-16-be' : 'utf-16-le', isGuess: false };
  // To the detector, Japanese or Chinese in UTF-16 without a byte-order mark looks like binary.
  const mayBeUtf16 = declared?.startsWith('utf-16') && format === 'application/octet-stream';
  const detected = encoding?.toLowerCase() ?? (mayBeUtf16 ? declared : undefined);
  if (!detected) return undefined;
  // Binary data has many zeros, and so can pass for UTF-16.
  const isUtf16 = detected.startsWith('utf-16');
  if (isUtf16 && decodeText(bytes.subarray(0, SAMPLE_BYTES), detected).includes('\0')) return undefined;
  if (declared) return { name: declared, isGuess: false };
  if (!isUtf16 && isMostlyUtf8(bytes)) return { name: 'utf-8', isGuess: true };
  // The sample may end before the first byte that is not ASCII.
  const isLikely = detected === 'cp932' || (confidence >= MIN_CONFIDENCE && !/^(ascii|utf-8)$/.test(detected));
  return { name: isLikely ? detected : 'windows-1252', isGuess: true };
}

/** @param isStart The bytes are the start of their file, so a byte-order mark is dropped. */
export function decodeText(bytes: Uint8Array, charset: string, isStart = true): string {
  if (charset === 'utf-8') return new TextDecoder('utf-8', { ignoreBOM: !isStart }).decode(bytes);
  return iconv().decode(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length), charset, { stripBOM: isStart });
}

/** Text in another charset seldom forms valid UTF-8 by chance, so this is UTF-8 with some stray bytes. */
function isMostlyUtf8(bytes: Uint8Array): boolean {
  const start = bytes.findIndex((byte) => byte > 127);
  const beyondAscii = decodeText(bytes.subarray(start, start + SAMPLE_BYTES), 'utf-8').replace(/[\0-\x7f]+/g, '');
  const valid = beyondAscii.replaceAll('\ufffd', '').length;
  return valid > 0 && valid >= beyondAscii.length - valid;
}
