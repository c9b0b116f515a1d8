import { Node, Project, SyntaxKind } from 'ts-morph';
import type { AgentDefinition } from '../agent/definition';
import { isGuardrailClass } from '../agent/guardrail';
import { lineage } from '../core/marks';
import type { JsonSchema } from '../core/types';
import { guardrailName } from '../run/guard';
import type { ToolDefinition } from '../tool/definition';
import { mayHave, noSuchArgument, notANumber, type Path, schemasAt } from '../tool/watched-arguments';

/* Finds, without calling it, the mistakes that would make an inline approval rule or a tool guardrail fail a call. */

const COMPARISONS = ['<', '<=', '>', '>='];

interface Rule {
  /** What to call it in a message. */
  readonly name: string;
  readonly check: object;
  /** Where the call's arguments are in its first parameter. */
  readonly argumentsAt: readonly string[];
  /** The parameters of the tools that it is for. */
  readonly schemas: readonly JsonSchema[];
}

export function mistakesInApprovalRule(tool: ToolDefinition): string[] {
  const { behaviour, origin, parameters, ruleSchemas } = tool;
  const check = behaviour.needsApproval;
  if (typeof check !== 'function') return [];
  const name = `needsApproval of ${ruleSchemas ? origin.split('.')[0] : origin}`;
  return mistakesIn({ name, check, argumentsAt: [], schemas: [...(ruleSchemas?.() ?? [parameters]), membersOf(tool)] });
}

/** When the arguments are an instance of a class, a rule can also read its fields and getters by their own names. */
function membersOf({ argumentsClass }: ToolDefinition): JsonSchema {
  const { fields = [], class: type } = argumentsClass ?? {};
  const inherited = type ? lineage(type()).flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype)) : [];
  const names = [...fields.map(({ name }) => name), ...inherited.filter((name) => name !== 'constructor')];
  return { properties: Object.fromEntries(names.map((name) => [name, {}])) };
}

/** @param tools All that a run with the agent can reach. */
export function mistakesInGuardrails(agent: AgentDefinition, tools: readonly ToolDefinition[]): string[] {
  const schemas = tools.flatMap((tool) => [tool.parameters, membersOf(tool)]);
  return agent.guardrails.tool.flatMap((guardrail) => {
    const check = isGuardrailClass(guardrail) ? (guardrail.prototype as { check: object }).check : guardrail;
    return mistakesIn({ name: guardrailName(guardrail, agent), check, argumentsAt: ['arguments'], schemas });
  });
}

function mistakesIn({ name, check, argumentsAt, schemas }: Rule): string[] {
  const rule = parse(String(check));
  const mistakes = new Set<string>();
  for (const node of rule?.getDescendants() ?? []) {
    const whole = pathOf(node, rule!);
    if (!whole || whole.length <= argumentsAt.length || argumentsAt.some((step, at) => step !== whole[at])) continue;
    const path = whole.slice(argumentsAt.length);
    const parts = schemas.flatMap((schema) => schemasAt(schema, path));
    if (isMissing(path, schemas)) mistakes.add(noSuchArgument(name, path, schemas));
    else if (isComparedWithNumber(node) && parts.length && parts.every(isNeverNumber))
      mistakes.add(notANumber(name, path));
  }
  return [...mistakes];
}

/** A function's source is an expression, and a method's is a member of an object. */
function parse(source: string): Node | undefined {
  const project = new Project({ useInMemoryFileSystem: true, skipLoadingLibFiles: true });
  const isMethod = /^(async\s+)?(?!async\b|function\b)[\w$]+\s*\(/.test(source);
  const file = project.createSourceFile('rule.ts', isMethod ? `({${source}})` : `(${source})`);
  return file.getFirstDescendant((node) => Node.isParametered(node));
}

/** The part of the rule's first parameter that a node stands for. */
function pathOf(node: Node | undefined, rule: Node, depth = 0): string[] | undefined {
  if (!node || depth > 20) return undefined;
  const follow = (next: Node | undefined): string[] | undefined => pathOf(next, rule, depth + 1);
  if (Node.isParameterDeclaration(node))
    return Node.isParametered(rule) && rule.getParameters()[0] === node ? [] : undefined;
  if (Node.isVariableDeclaration(node)) return follow(node.getInitializer());
  if (Node.isPropertyAccessExpression(node)) return follow(node.getExpression())?.concat(node.getName());
  if (Node.isBindingElement(node) && Node.isObjectBindingPattern(node.getParent()) && !node.getDotDotDotToken()) {
    const key = node.getPropertyNameNode() ?? node.getNameNode();
    return Node.isIdentifier(key) ? follow(node.getParent().getParent())?.concat(key.getText()) : undefined;
  }
  return Node.isIdentifier(node) ? follow(node.getSymbol()?.getValueDeclaration()) : undefined;
}

/**
 * Whether the arguments certainly have nothing at this path. Members of strings, arrays and nested objects are not
 * checked, since those may be instances, whose members no schema lists.
 */
function isMissing(path: Path, schemas: readonly JsonSchema[]): boolean {
  const name = String(path.at(-1));
  if (path.length === 1) return !(name in {}) && !schemas.some((schema) => mayHave(schema, path));
  const holders = schemas.flatMap((schema) => schemasAt(schema, path.slice(0, -1)));
  return (
    holders.length > 0 &&
    holders.every(({ type }) => type === 'number' || type === 'integer') &&
    !(name in Number.prototype)
  );
}

function isComparedWithNumber(node: Node): boolean {
  const comparison = node.getParentIfKind(SyntaxKind.BinaryExpression);
  if (!comparison || !COMPARISONS.includes(comparison.getOperatorToken().getText())) return false;
  return [comparison.getLeft(), comparison.getRight()].some(Node.isNumericLiteral);
}

/** A bigint travels as text with a pattern. */
function isNeverNumber({ type, pattern }: JsonSchema): boolean {
  return type === 'object' || type === 'array' || (type === 'string' && !pattern);
}
