import { decodeText, encodingOf } from '../core/encoding';

/** A text file longer than this is read in pieces of about this size. */
export const PIECE_BYTES = 2 ** 18;

/** Where the characters of a long text file lie, so that some can be read without the rest. */
export interface TextIndex {
  readonly encoding: string;
  /** The start of each piece, and the end of the last. */
  readonly marks: readonly (readonly [character: number, byte: number])[];
}

export function indexOf(data: Uint8Array, mimeType: string): TextIndex | undefined {
  const encoding = data.length > PIECE_BYTES ? encodingOf(data, mimeType) : undefined;
  if (encoding === undefined) return undefined;
  const unit = encoding.startsWith('utf-16') ? 2 : 1;
  const marks: [number, number][] = [[0, 0]];
  for (let [character, start] = [0, 0]; start < data.length; marks.push([character, start])) {
    const read = (end: number): string => decodeText(data.subarray(start, end), encoding, start === 0);
    let end = Math.min(start + PIECE_BYTES, data.length);
    let text = read(end);
    // A piece must not end inside a character, which is at most four bytes long.
    for (let left = 3; left > 0 && end < data.length && /[\ufffd\ud800-\udbff]/.test(text.at(-1)!); left--) {
      text = read((end += unit));
    }
    [character, start] = [character + text.length, Math.min(end, data.length)];
  }
  return { encoding, marks };
}
