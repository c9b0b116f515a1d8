export const median = (values: number[]) => {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
};

export const figure = (value: number | undefined) =>
  value === undefined ? '' : Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 3 });

export const table = (head: string[], rows: string[][]) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
