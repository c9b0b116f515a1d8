import { dirname } from 'node:path';
import { ts } from 'ts-morph';
import { findAbove, readText } from '../project/files';
import type { Resolver } from '../project/resolver';

/** One of toolhand's decorators. */
export type DecoratorName = 'Toolset' | 'Tool' | 'Ctx' | 'Agent' | 'Injectable' | 'Inject' | 'Persist';

const toolhandFiles = new Map<string, boolean>();

/** Whether the node is declared in any installed copy of toolhand. */
export function isInToolhand(node: ts.Node | undefined): boolean {
  const file = node?.getSourceFile().fileName;
  if (!file) return false;
  if (!toolhandFiles.has(file)) {
    const manifest = findAbove(file, 'package.json');
    const isCode = manifest && /^\/(?:src|dist)\//.test(file.slice(dirname(manifest).length));
    toolhandFiles.set(file, !!isCode && /"name":\s*"toolhand"/.test(readText(manifest) ?? ''));
  }
  return toolhandFiles.get(file)!;
}

/** Whether the node has one of these toolhand decorators, under any alias or inside one of the app's own decorators. */
export function hasDecorator(resolver: Resolver, node: ts.Node, ...wanted: DecoratorName[]): boolean {
  const seen = new Set<ts.Node>();
  const applies = (expression: ts.Node): boolean => {
    if (!ts.isIdentifier(expression) && !ts.isPropertyAccessExpression(expression)) {
      return !ts.isTypeNode(expression) && !!ts.forEachChild(expression, applies);
    }
    // A package is loaded only if the name matches, since it may then re-export toolhand's decorator.
    const symbol = resolver.resolve(expression, (names) => wanted.some((name) => names.includes(name)));
    const declaration = symbol?.valueDeclaration;
    if (!declaration || seen.has(declaration)) return false;
    if (isInToolhand(declaration)) return wanted.includes(symbol.name as DecoratorName);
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
export function mayBeTransformed(member: ts.Declaration): boolean {
  const decorators = [...decoratorsOf(member), ...decoratorsOf(ts.findAncestor(member, ts.isClassLike)!)];
  return (
    member.getSourceFile().isDeclarationFile ||
    decorators.some((one) => !/^@(?:Is|Min|Max|Array|Length|Matches|Validate)/.test(one.getText()))
  );
}
