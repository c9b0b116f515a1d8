import { charsetOf, decodeText } from '../core/encoding';

/** A text file longer than this is read in pieces of about this size. */
export const PIECE_BYTES = 2 ** 18;

/** Maps character offsets in a long text file to byte offsets, so that a slice can be read without the whole file. */
export interface TextIndex {
  readonly encoding: string;
  /** Absent before store format 3. */
  readonly isGuess?: boolean;
  /** The offsets at which each piece starts, and those at which the last one ends. */
  readonly marks: readonly (readonly [character: number, byte: number])[];
}

export function indexOf(data: Uint8Array, mimeType: string): TextIndex | undefined {
  const charset = data.length > PIECE_BYTES ? charsetOf(data, mimeType) : undefined;
  if (!charset) return undefined;
  const { name: encoding, isGuess } = charset;
  const unit = /^utf-?16/.test(encoding) ? 2 : 1;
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
  return { encoding, isGuess, marks };
}
