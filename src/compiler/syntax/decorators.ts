import { dirname } from 'node:path';
import { ts } from 'ts-morph';
import { findAbove, readText } from '../project/files';
import type { Reach } from '../project/resolver';

/** One of toolhand's decorators. */
export type Mark = 'Toolset' | 'Tool' | 'Ctx' | 'Agent' | 'Injectable' | 'Inject' | 'Persist';

const ourFiles = new Map<string, boolean>();

/** Whether the node is in toolhand itself, in whichever copy. */
export function isOurs(node: ts.Node | undefined): boolean {
  const file = node?.getSourceFile().fileName;
  if (!file) return false;
  if (!ourFiles.has(file)) {
    const manifest = findAbove(file, 'package.json');
    const isCode = manifest && /^\/(?:src|dist)\//.test(file.slice(dirname(manifest).length));
    ourFiles.set(file, !!isCode && /"name":\s*"toolhand"/.test(readText(manifest) ?? ''));
  }
  return ourFiles.get(file)!;
}

/** Whether the node has this decorator of ours under any name, or a decorator of the app's own that applies it. */
export function isMarked(reach: Reach, node: ts.Node, ...marks: Mark[]): boolean {
  const seen = new Set<ts.Node>();
  const applies = (expression: ts.Node): boolean => {
    if (!ts.isIdentifier(expression) && !ts.isPropertyAccessExpression(expression)) {
      return !ts.isTypeNode(expression) && !!ts.forEachChild(expression, applies);
    }
    // A package is loaded only if the name is one of ours, in case it is a re-export.
    const symbol = reach.resolve(expression, (names) => marks.some((mark) => names.includes(mark)));
    const declaration = symbol?.valueDeclaration;
    if (!declaration || seen.has(declaration)) return false;
    if (isOurs(declaration)) return marks.includes(symbol.name as Mark);
    seen.add(declaration);
    const { body, initializer } = declaration as { body?: ts.Node; initializer?: ts.Node };
    return !!(body ?? initializer) && applies((body ?? initializer)!);
  };
  return decoratorsOf(node).some(({ expression }) =>
    applies(ts.isCallExpression(expression) ? expression.expression : expression),
  );
}

export function decoratorsOf(node: ts.Node): readonly ts.Decorator[] {
  return (ts.canHaveDecorators(node) && ts.getDecorators(node)) || [];
}

export function hasModifier(node: ts.Declaration, flags: ts.ModifierFlags): boolean {
  return (ts.getCombinedModifierFlags(node) & flags) !== 0;
}

/** Whether class-transformer may rename, drop or change the member. A declaration file hides its decorators. */
export function mayBeRewritten(member: ts.Declaration): boolean {
  const decorators = [...decoratorsOf(member), ...decoratorsOf(ts.findAncestor(member, ts.isClassLike)!)];
  return (
    member.getSourceFile().isDeclarationFile ||
    decorators.some((one) => !/^@(?:Is|Min|Max|Array|Length|Matches|Validate)/.test(one.getText()))
  );
}
