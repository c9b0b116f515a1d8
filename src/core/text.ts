/** A slice that does not end in the middle of a character. */
export function slice(text: string, offset: number, length: number): string {
  return text.slice(offset, offset + length).replace(/(?<=[^])[\ud800-\udbff]$/, '');
}
