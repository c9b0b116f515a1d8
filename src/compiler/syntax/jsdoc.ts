import { ts } from 'ts-morph';
import { memo } from '../../core/memo';
import { FORMAT_NAMES, NUMBER_FORMATS } from '../../core/metadata';

export interface Tag {
  readonly name: string;
  readonly text: string;
}

/** A JSDoc comment. */
export interface Docs {
  /** The text before the first tag, and that of `@description`. */
  readonly description?: string;
  readonly tags: readonly Tag[];
}

/** Any word starts a tag at the start of a line. Inside a line only these do, so that "ask @alice" stays text. */
const INLINE_TAGS = [
  ...['param', 'returns?', 'throws', 'default', 'example', 'deprecated', 'see', 'description', 'groups', 'decodeWith'],
  ...['(?:exclusiveM|m)(?:in|ax)imum', 'multipleOf', 'm(?:in|ax)(?:Length|Items)', 'pattern', 'format'],
].join('|');
const CODE_OR_TAG = new RegExp(
  `\`\`\`[^]*?\`\`\`|\`[^\`\\n]*\`|^[ \\t]*@([a-zA-Z]+)(?=\\s|$)|[ \\t]@(${INLINE_TAGS})(?=\\s|$)`,
  'gm',
);

/** The tag that stands for a line such as `Format: int64`, which is how openapi-typescript writes a format. */
export const GENERATED_FORMAT = 'Format:';
const FORMAT_LINE = new RegExp(`^\\s*Format: (${[...FORMAT_NAMES, ...NUMBER_FORMATS].join('|')})$`, 'm');

export function docsOf(node: ts.Node | undefined): Docs {
  return node ? readDocs(node) : { tags: [] };
}

const readDocs = memo((node: ts.Node): Docs =>
  parseDocs(commentOf(node)?.slice(3, -2) ?? '', ts.isPropertySignature(node)),
);

/** The text of a node's JSDoc comment. Unlike TypeScript, this also finds one that stands after a decorator. */
export function commentOf(node: ts.Node): string | undefined {
  const { text } = node.getSourceFile();
  const leading = (position: number): ts.CommentRange[] => ts.getLeadingCommentRanges(text, position) ?? [];
  const around = (position: number): ts.CommentRange[] => [
    ...(ts.getTrailingCommentRanges(text, position) ?? []),
    ...leading(position),
  ];
  const comments = ts.isMappedTypeNode(node)
    ? around(node.getStart() + 1)
    : [
        ...(followsTrailingComment(node) ? leading(node.pos) : around(node.pos)),
        ...decoratorEnds(node).flatMap(around),
      ];
  const comment = comments.findLast(({ pos }) => text.startsWith('/**', pos));
  return comment && text.slice(comment.pos, comment.end);
}

/** Whether a one-line comment ends the line of the previous member. It describes that member, and not this node. */
function followsTrailingComment(node: ts.Node): boolean {
  const { text } = node.getSourceFile();
  const last = ts.getTrailingCommentRanges(text, node.pos)?.at(-1);
  if (!last || '{('.includes(text[node.pos - 1] ?? '{')) return false;
  const hasLineBreak = (from: number, to: number): boolean => /[\r\n]/.test(text.slice(from, to));
  return !hasLineBreak(last.pos, last.end) && hasLineBreak(last.end, node.getStart());
}

/** The description of a field or parameter. That of a parameter property may be in a `@param` of its constructor. */
export function descriptionOf(node: ts.Node): string | undefined {
  const isProperty = ts.isParameter(node) && ts.isConstructorDeclaration(node.parent);
  return (
    docsOf(node).description ?? (isProperty ? parameterDocs(docsOf(node.parent)).get(node.name.getText()) : undefined)
  );
}

function decoratorEnds(node: ts.Node): number[] {
  return (node as ts.MethodDeclaration).modifiers?.map((modifier) => modifier.end) ?? [];
}

function parseDocs(comment: string, isField: boolean): Docs {
  const lines = comment.split(/\r\n?|\n/).map((line, index) => (index ? line.replace(/^\s*(?:\* ?)?/, '') : line));
  const text = lines.map((line) => line.trimEnd()).join('\n');
  const starts = [...text.matchAll(CODE_OR_TAG)].filter((match) => match[1] ?? match[2]);
  const tags = starts.map((match, index) => ({
    name: (match[1] ?? match[2])!,
    text: text.slice(match.index + match[0].length, starts[index + 1]?.index).trim(),
  }));
  const head = text.slice(0, starts[0]?.index);
  const format = isField ? FORMAT_LINE.exec(head) : null;
  const tagged = tags.filter(({ name }) => name === 'description').map((tag) => tag.text);
  const paragraphs = [head.replace(format?.[0] ?? '', '').trim(), ...tagged];
  const description = withoutLinks(paragraphs.filter(Boolean).join('\n'));
  return { description, tags: format ? [{ name: GENERATED_FORMAT, text: format[1]! }, ...tags] : tags };
}

/** Text as a model should read it, with each `{@link}` reduced to its label. */
function withoutLinks(text: string): string | undefined {
  const plain = text.replace(
    /\{@link(?:code|plain)?\s+([^\s|}]+)[\s|]*([^}]*)\}/g,
    (_, target: string, label: string) => (label && !target.includes('://') ? label : `${label} ${target}`.trim()),
  );
  return plain.trim() || undefined;
}

/** The text of each `@param`, by the name that it gives. A type, brackets and a dash after the name are dropped. */
export function parameterDocs({ tags }: Docs): Map<string, string | undefined> {
  const matches = tags
    .filter((tag) => tag.name === 'param')
    .map((tag) => /^(?:\{.*?\}\s+)?(?:\[([^\]=]+)[^\]]*\]|([^\s:]*):?)\s*(?:-\s)?([^]*)/.exec(tag.text)!);
  return new Map(matches.map(([, bracketed, name, text]) => [(bracketed ?? name)!, withoutLinks(text!)]));
}

/** The function that a `@decodeWith` tag names. */
export function decoderName(node: ts.Node): string | undefined {
  return docsOf(node)
    .tags.find(({ name }) => name === 'decodeWith')
    ?.text.replace(/^\{@link\s+|\s*\}$/g, '');
}

/** The `@example` tags that are JSON objects, each as one line. Any other example, such as code, is meant for people. */
export function jsonExamples({ tags }: Docs, onBroken: (text: string) => void): string[] | undefined {
  const examples = tags.flatMap(({ name, text }) => {
    if (name !== 'example') return [];
    const code = (/```\w*\s([^]*?)```/.exec(text)?.[1] ?? text.replace(/^<caption>.*?<\/caption>/, '')).trim();
    const line = code.replace(/^`(.*)`$/, '$1').replace(/\s*\n\s*/g, ' ');
    if (line.startsWith('{') && jsonIn(line)) return line;
    if (/^\{\s*"/.test(line)) onBroken(line);
    return [];
  });
  return examples.length ? examples : undefined;
}

/** The value of a tag's text, or `undefined` if it is not JSON. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
