import { readdirSync } from 'node:fs';
import { posix } from 'node:path';
import { ts } from 'ts-morph';
import { hasModifier } from '../syntax/decorators';
import { commentOf } from '../syntax/jsdoc';
import { cachedConfig, type Config, readConfig } from './config';
import { findAbove } from './files';

/*
 * `removeComments` strips JSDoc from `.d.ts` files too, and with it limits such as `@maximum`. This module copies the
 * comments back from the source, so that a type keeps its limits when another package uses it.
 */

/** The text of a declaration file that was emitted with `removeComments`, with the JSDoc of its source put back. */
export function restoreComments(declarations: string, source: ts.SourceFile): string {
  const bare = withoutJsDoc(declarations);
  const originals = nodesByPath(source);
  const comments = new Map<number, string>();
  for (const [path, node] of nodesByPath(parse('bare.d.ts', bare))) {
    const original = originals.get(path);
    const comment = original && mayDescribeData(original) ? commentOf(original) : undefined;
    // A mapped type has its comment inside the braces.
    if (comment) comments.set(node.getStart() + (ts.isMappedTypeNode(node) ? 1 : 0), `${comment} `);
  }
  return [...comments]
    .sort(([one], [other]) => other - one)
    .reduce((text, [position, comment]) => text.slice(0, position) + comment + text.slice(position), bare);
}

export function parse(file: string, text: string): ts.SourceFile {
  return ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
}

/** An incremental build does not rewrite a declaration file when only a comment has changed, so old ones must go. */
function withoutJsDoc(text: string): string {
  const stringOrComment = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|(\/\*\*.*?\*\/ )|\/\*.*?\*\//gs;
  return text.replace(stringOrComment, (match, jsDoc?: string) => (jsDoc ? '' : match));
}

/** The comments of functions and private members stay removed. A tool's own comment travels in its stamp. */
function mayDescribeData(node: ts.Node): boolean {
  const isPrivate = hasModifier(node as ts.Declaration, ts.ModifierFlags.NonPublicAccessibilityModifier);
  return !isPrivate && !ts.isMethodDeclaration(node) && !ts.isFunctionDeclaration(node);
}

/**
 * The declarations and type nodes of a file, each under a path such as `Refund.amount#1`, which is the same in a source
 * and in its declaration file. The number tells apart nodes that would have the same path.
 */
function nodesByPath(source: ts.SourceFile): Map<string, ts.Node> {
  const nodes = new Map<string, ts.Node>();
  const counts = new Map<string, number>();
  const add = (path: string, node: ts.Node): void => {
    counts.set(path, (counts.get(path) ?? 0) + 1);
    nodes.set(`${path}#${counts.get(path)}`, node);
  };
  const visit = (node: ts.Node, outer: string): void => {
    if (ts.isBlock(node) || ts.isDecorator(node)) return;
    const name = nameInPath(node);
    const path = name === undefined ? outer : `${outer}.${name}`;
    if (name !== undefined) add(path, node);
    else if (ts.isTypeNode(node)) add(`${path}:${node.kind}`, node);
    ts.forEachChild(node, (child) => visit(child, path));
    // In a declaration file, a parameter property is also a property of its class.
    if (!ts.isConstructorDeclaration(node)) return;
    for (const one of node.parameters) if (ts.isParameterPropertyDeclaration(one, node)) visit(one, outer);
  };
  visit(source, '');
  return nodes;
}

function nameInPath(node: ts.Node): string | undefined {
  if (ts.isConstructorDeclaration(node)) return 'new';
  if (ts.isIndexSignatureDeclaration(node)) return '[]';
  if (ts.isVariableDeclaration(node)) return `const ${node.name.getText()}`;
  const { name } = node as ts.NamedDeclaration;
  if (!name) return ts.isClassDeclaration(node) ? 'default' : undefined;
  return 'text' in name ? name.text : '{}';
}

/** The source of a declaration file and the tsconfig that emits it, if that tsconfig has `removeComments`. */
export function findStrippedSource(file: string): { source: string; config: Config } | undefined {
  const nearest = findAbove(file, 'tsconfig.json');
  if (!nearest) return undefined;
  const folder = posix.dirname(nearest);
  for (const name of readdirSync(folder).filter((one) => /^tsconfig.*\.json$/.test(one))) {
    const config = cachedConfig(`${folder}/${name}`);
    const output = config.options.declarationDir ?? config.options.outDir ?? '';
    if (!config.options.removeComments || !file.startsWith(output)) continue;
    const ending = file.slice(output.length).replace(/\.d\.([cm]?ts)$/, '.$1');
    // The shortest match, since `index.d.ts` comes from `src/index.ts` and not from `src/orders/index.ts`.
    const find = ({ fileNames }: Config): string | undefined =>
      fileNames
        .filter((one) => one.replace(/\.tsx$/, '.ts').endsWith(ending))
        .sort((one, other) => one.length - other.length)[0];
    // The source may be newer than the cached list of files.
    const source = find(config) ?? find(readConfig(config.path!));
    if (source) return { source, config };
  }
  return undefined;
}
