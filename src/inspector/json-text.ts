const WIDTH = 100;

/** Indented JSON in which whatever fits on one line stays on one. */
export function jsonText(value: unknown, indent = '', taken = 0): string {
  if (typeof value !== 'object' || !value) return JSON.stringify(value);
  const isList = Array.isArray(value);
  const members = Object.entries(value).flatMap(([key, member]) => {
    const label = isList ? '' : `${JSON.stringify(key)}: `;
    return member === undefined ? [] : label + jsonText(member, `${indent}  `, label.length);
  });
  const [open, close] = isList ? '[]' : '{}';
  const space = isList || !members.length ? '' : ' ';
  const line = `${open}${space}${members.join(', ')}${space}${close}`;
  if (!members.length || (indent.length + taken + line.length <= WIDTH && !line.includes('\n'))) return line;
  return `${open}\n${indent}  ${members.join(`,\n${indent}  `)}\n${indent}${close}`;
}
