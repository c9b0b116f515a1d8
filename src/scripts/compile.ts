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
  const source = ({ start, end }: AnyNode): string => code.slice(start, end);
  const main = mainFunctionIn(statements, source);
  const end = statements.at(-1)?.end;
  if (main) return `${code.slice(0, end)};return ${main};${code.slice(end)}`;
  const withReturn = (text: string, ending: Ending): string =>
    `${text.slice(0, ending.start)}{return ${valueOf(ending, source)}}${text.slice(ending.end)}`;
  return endingsOf(lastOf(statements)).reduceRight(withReturn, code);
}

/** A last statement that has a value. A block is an object, such as `{ total }`, that JavaScript took for a block. */
type Ending = ExpressionStatement | BlockStatement;

/** Function declarations are hoisted, so they may follow the statement that runs last. */
function lastOf(statements: readonly AnyNode[]): AnyNode | undefined {
  return statements.findLast(({ type }) => type !== 'FunctionDeclaration' && type !== 'EmptyStatement');
}

/** The statements that give the script its value: `last` itself, or one for each of its branches. */
function endingsOf(last: AnyNode | null | undefined): Ending[] {
  const inBranch = (branch: AnyNode | null | undefined): Ending[] =>
    endingsOf(branch?.type === 'BlockStatement' ? lastOf(branch.body) : branch);
  switch (last?.type) {
    case 'ExpressionStatement':
      return last.expression.type === 'AssignmentExpression' ? [] : [last];
    case 'BlockStatement':
      return isObjectLiteral(last) ? [last] : inBranch(last);
    case 'IfStatement':
      return [last.consequent, last.alternate].flatMap(inBranch);
    case 'TryStatement':
      return [last.block, last.handler?.body].flatMap(inBranch);
    default:
      return [];
  }
}

function isObjectLiteral({ body: [only, other] }: BlockStatement): boolean {
  if (other) return false;
  if (only?.type === 'LabeledStatement') return only.body.type === 'ExpressionStatement';
  if (only?.type !== 'ExpressionStatement') return false;
  const { expression } = only;
  const names = expression.type === 'SequenceExpression' ? expression.expressions : [expression];
  return names.every(({ type }) => type === 'Identifier');
}

/** It is awaited, so that an enclosing `try` catches its failure. */
function valueOf(ending: Ending, source: (node: AnyNode) => string): string {
  if (ending.type === 'BlockStatement') return source(ending).replace(/;(?=\s*\}$)/, '');
  const { expression } = ending;
  const text = `(${source(expression)})`;
  return `await ${isFunction(expression) ? callOf(text, expression) : `${RESULT}(${text})`}`;
}

type FunctionNode = Extract<AnyNode, { params: unknown }>;

function isFunction(node: AnyNode | null | undefined): node is FunctionNode {
  return Boolean(node && 'params' in node);
}

/** If the script only declares and logs things, gives the call of the one function that nothing else uses. */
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
  const isInert = (part: AnyNode): boolean =>
    part.type === 'VariableDeclarator' || /^(?:console\.|['"]use strict)/.test(source(part));
  const doesWork = (part: AnyNode): boolean =>
    !functions.some((one) => one.part === part) &&
    (!isInert(part) || ['tools', ...functions.map(({ name }) => name)].some((name) => mentions(part, name)));
  if (!functions.length || parts.some(doesWork)) return undefined;
  const unused = functions.filter((one) => !parts.some((part) => part !== one.part && mentions(part, one.name)));
  if (unused.length !== 1) throw new Error(say.scriptNotCalled);
  return callOf(unused[0]!.name, unused[0]!.node);
}

/** Throws if the function needs an argument other than `tools`, since there is no value to pass. */
function callOf(callee: string, { params: [first] }: FunctionNode): string {
  if (!first || first.type === 'AssignmentPattern') return `${callee}()`;
  if (first.type === 'Identifier' && first.name === 'tools') return `${callee}(tools)`;
  throw new Error(say.scriptNotCalled);
}
