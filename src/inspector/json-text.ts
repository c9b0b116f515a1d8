export interface Layout {
  /** Of every line but the first. */
  readonly indent?: string;
  readonly width?: number;
}

/**
 * Indented JSON in which whatever fits on one line stays on one.
 * @param taken How many characters of the first line are used already.
 */
export function jsonText(value: unknown, { indent = '', width = 100 }: Layout = {}, taken = 0): string {
  if (typeof value !== 'object' || !value) return JSON.stringify(value);
  const isList = Array.isArray(value);
  const inner = `${indent}  `;
  const members = Object.entries(value).flatMap(([key, member]) => {
    const label = isList ? '' : `${JSON.stringify(key)}: `;
    return member === undefined ? [] : label + jsonText(member, { indent: inner, width }, label.length);
  });
  const [open, close] = isList ? '[]' : '{}';
  if (!members.length) return `${open}${close}`;
  const line = isList ? `[${members.join(', ')}]` : `{ ${members.join(', ')} }`;
  if (indent.length + taken + line.length <= width && !line.includes('\n')) return line;
  return `${open}\n${inner}${members.join(`,\n${inner}`)}\n${indent}${close}`;
}
