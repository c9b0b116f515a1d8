import { join } from 'node:path';

function moduleOf(blocks: string[]) {
  if (!blocks.some((code) => /^(?!\s|\/\/|async |export ).*\bawait /m.test(code))) return blocks.join('');
  const imports = /^import [^;]*;\n/gm;
  const body = blocks.map((code) => `{\n${code.replace(imports, '')}`).join('') + '}'.repeat(blocks.length);
  return `${(blocks.join('').match(imports) ?? []).join('')}async function page() ${body}\nvoid page();\n`;
}

/** The programs in a page of the docs, by their paths in `folder`. docs.test.ts gives the rules. */
export function filesOfPage(text: string, folder: string) {
  const blocks = new Map<string, string[]>();
  for (const [, name = 'page.ts', code] of text.matchAll(/^```ts(?: file=(\S+))?\r?\n([^]*?)^```/gm)) {
    blocks.set(join(folder, name), [...(blocks.get(join(folder, name)) ?? []), code!]);
  }
  return new Map([...blocks].map(([file, all]) => [file, moduleOf(all)]));
}
