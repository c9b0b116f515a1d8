import {
  type AnyNode,
  type ArrowFunctionExpression,
  type BlockStatement,
  type ExpressionStatement,
  parse,
} from 'acorn';
import { transform } from 'sucrase';
import { say } from '../core/prompts';

/*
 * A script should end in `return`. Models also write one that ends in an expression, or that is only a function. Taken
 * literally the first gives nothing and the second does nothing, and both would look like success.
 */

/** Gives the value of a last expression. `ids.map(async ...)` is a list of promises. */
const RESULT = '((value) => Array.isArray(value) ? Promise.all(value) : value)';

/** The script as an async function, without its types and on the same lines. */
export function compile(script: string): string {
  const wrapped = `(async () => {${script}\n})`;
  const { code } = transform(wrapped, { transforms: ['typescript'], disableESTransforms: true });
  const [whole] = parse(code, { ecmaVersion: 'latest' }).body as [ExpressionStatement];
  const body = (whole.expression as ArrowFunctionExpression).body as BlockStatement | undefined;
  const statements = body?.body?.filter(({ type }) => type !== 'EmptyStatement') ?? [];
  const last = statements.at(-1);
  const source = ({ start, end }: AnyNode): string => code.slice(start, end);
  if (last?.type === 'ExpressionStatement' && last.expression.type !== 'AssignmentExpression') {
    const { expression } = last;
    const value = isFunction(expression)
      ? callOf(`(${source(expression)})`, expression)
      : `${RESULT}((${source(expression)}))`;
    return `${code.slice(0, last.start)};return ${value};${code.slice(last.end)}`;
  }
  const main = last && mainFunctionIn(statements, source);
  return main ? `${code.slice(0, last.end)};return ${main};${code.slice(last.end)}` : code;
}

type FunctionNode = Extract<AnyNode, { params: unknown }>;

function isFunction(node: AnyNode | null | undefined): node is FunctionNode {
  return Boolean(node && 'params' in node);
}

/** If the script only declares things, gives the call of the one function that nothing else uses. */
function mainFunctionIn(statements: readonly AnyNode[], source: (node: AnyNode) => string): string | undefined {
  const parts = statements.flatMap((one): AnyNode[] => (one.type === 'VariableDeclaration' ? one.declarations : [one]));
  const functions = parts.flatMap((part) => {
    const node = part.type === 'VariableDeclarator' ? part.init : part;
    return isFunction(node) && 'id' in part && part.id?.type === 'Identifier' ? { part, node, name: part.id.name } : [];
  });
  const mentions = (part: AnyNode, name: string): boolean =>
    source(part)
      .match(/(?<![\p{ID_Continue}$]|[^.]\.)[\p{ID_Continue}$]+/gu)
      ?.includes(name) ?? false;
  const doesWork = (part: AnyNode): boolean =>
    !functions.some((one) => one.part === part) &&
    (part.type !== 'VariableDeclarator' ||
      ['tools', ...functions.map(({ name }) => name)].some((name) => mentions(part, name)));
  if (!functions.length || parts.some(doesWork)) return undefined;
  const unused = functions.filter((one) => !parts.some((part) => part !== one.part && mentions(part, one.name)));
  if (unused.length !== 1) throw new Error(say.scriptNotCalled);
  return callOf(unused[0]!.name, unused[0]!.node);
}

/** Nobody knows what to pass for a parameter, unless it has a default or is called `tools`. */
function callOf(callee: string, { params: [first] }: FunctionNode): string {
  if (!first || first.type === 'AssignmentPattern') return `${callee}()`;
  if (first.type === 'Identifier' && first.name === 'tools') return `${callee}(tools)`;
  throw new Error(say.scriptNotCalled);
}
