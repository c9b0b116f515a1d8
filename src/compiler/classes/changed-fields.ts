import { ts } from 'ts-morph';
import type { Resolver } from '../project/resolver';
import { instanceMembersOf } from './class-info';

/* Finds the fields that a class's own methods change. It reads only syntax, so it loads no package's types. */

const ARRAY_CHANGES = ['push', 'pop', 'shift', 'unshift', 'splice'];
/** An API client may have methods with these names too, so they count only on a field initialised to a collection. */
const COLLECTION_CHANGES = ['set', 'add', 'delete', 'clear'];
/** These return an element of their object, so a change to the result changes the object. */
const LOOKUPS = ['get', 'at', 'find', 'findLast'];
/** The field name that stands for `this` itself. */
const SELF = '';

/**
 * The first field that a method assigns, or changes in place. A change inside a constructor argument does not count,
 * since that is a service with a lifetime of its own.
 * @param classes A class and its bases.
 */
export function changedField(
  resolver: Resolver,
  classes: readonly ts.ClassLikeDeclaration[],
  enclosing: readonly ts.Node[] = [],
): string | undefined {
  const members = classes.flatMap(instanceMembersOf);
  const initialisers = initialisersIn(members);

  const isChangedBy = (field: string, method: string): boolean => {
    const initial = initialisers.get(field);
    if (!initial) return false;
    if (ARRAY_CHANGES.includes(method) || (COLLECTION_CHANGES.includes(method) && isCollection(resolver, initial)))
      return true;
    const helper = ts.isNewExpression(initial)
      ? localDeclarations(resolver, initial.expression).find(ts.isClassLike)
      : undefined;
    return !!helper && !enclosing.includes(helper) && !!changedField(resolver, [helper], [...enclosing, helper]);
  };

  /** The functions that are being searched, so that recursion ends. */
  const entered = new Set<ts.Node>();

  /** Follows a field that is passed to one of the class's methods, or to one of the app's functions. */
  const changedThrough = (call: ts.CallExpression, aliases: Map<string, string>): string | undefined => {
    const { expression } = call;
    const fields = call.arguments.map((argument) => fieldOf(argument, aliases));
    if (fields.every((field) => field === undefined)) return undefined;
    const method = ts.isPropertyAccessExpression(expression) ? fieldOf(expression, aliases) : undefined;
    const callee = method
      ? members.filter(ts.isMethodDeclaration).find(({ name, body }) => body && name.getText() === method)
      : localFunction(resolver, expression);
    if (!callee || entered.has(callee)) return undefined;
    const parameters = new Map<string, string>();
    callee.parameters.forEach(({ name }, index) => {
      if (fields[index] !== undefined) parameters.set(name.getText(), fields[index]);
    });
    return changedIn(callee, parameters);
  };

  const changedIn = (code: ts.Node, aliases: Map<string, string>): string | undefined => {
    const visit = (node: ts.Node): string | undefined => {
      if (ts.isClassLike(node) || ts.isFunctionExpression(node) || ts.isDecorator(node)) return undefined;
      if (ts.isVariableDeclaration(node)) noteAliases(node, aliases);
      for (const target of targetsIn(writtenBy(node))) {
        const holder = fieldOf(target.expression, aliases);
        if (holder === SELF) return fieldOf(target, aliases);
        if (holder && initialisers.has(holder)) return holder;
      }
      if (ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression)) {
        const isAssign = node.expression.getText() === 'Object.assign';
        const field = fieldOf(isAssign ? node.arguments[0] : node.expression.expression, aliases);
        if (isAssign && field === SELF) return 'values, through Object.assign';
        if (field && (isAssign ? initialisers.has(field) : isChangedBy(field, node.expression.name.text))) return field;
      }
      return (ts.isCallExpression(node) && changedThrough(node, aliases)) || ts.forEachChild(node, visit);
    };
    entered.add(code);
    const field = ts.forEachChild(code, visit);
    entered.delete(code);
    return field;
  };

  for (const member of members.filter((one) => !ts.isConstructorDeclaration(one))) {
    const field = changedIn(member, new Map());
    if (field) return field;
  }
  return undefined;
}

/** The initial value of each field that the class creates itself, and does not get as a constructor argument. */
function initialisersIn(members: readonly ts.ClassElement[]): Map<string, ts.Expression> {
  const found = new Map<string, ts.Expression>();
  const add = ({ name, initializer }: { name: ts.Node; initializer?: ts.Expression }): void => {
    if (initializer && fieldOf(initializer) === undefined) found.set(name.getText(), unwrapped(initializer));
  };
  members.filter(ts.isPropertyDeclaration).forEach(add);
  for (const { parameters, body } of members.filter(ts.isConstructorDeclaration)) {
    parameters.forEach(add);
    for (const { expression } of body?.statements.filter(ts.isExpressionStatement) ?? []) {
      if (!ts.isBinaryExpression(expression) || !ts.isPropertyAccessExpression(expression.left)) continue;
      const isArgument = parameters.some(({ name }) => name.getText() === expression.right.getFirstToken()?.getText());
      if (!isArgument && !ts.isIdentifier(expression.right))
        add({ name: expression.left.name, initializer: expression.right });
    }
  }
  return found;
}

/** Follows `const items = this.items`, `const { items } = this` and `for (const item of this.items)`. */
function noteAliases({ name, initializer, parent }: ts.VariableDeclaration, aliases: Map<string, string>): void {
  const field = fieldOf(ts.isForOfStatement(parent.parent) ? parent.parent.expression : initializer, aliases);
  for (const binding of ts.isIdentifier(name) ? [{ name }] : [...name.elements].filter(ts.isBindingElement)) {
    const local = binding.name.getText();
    const property = 'parent' in binding ? (binding.propertyName?.getText() ?? local) : SELF;
    if (field === undefined) aliases.delete(local);
    else aliases.set(local, field || property);
  }
}

/** The field that an expression reads: `items` for both `this.items` and `this.items[0].count`. */
function fieldOf(expression: ts.Expression | undefined, aliases?: ReadonlyMap<string, string>): string | undefined {
  const node = expression && unwrapped(expression);
  if (!node) return undefined;
  if (node.kind === ts.SyntaxKind.ThisKeyword) return SELF;
  if (ts.isIdentifier(node)) return aliases?.get(node.text);
  if (ts.isBinaryExpression(node)) return fieldOf(node.left, aliases) ?? fieldOf(node.right, aliases);
  if (ts.isCallExpression(node)) {
    const callee = node.expression;
    if (!ts.isPropertyAccessExpression(callee) || !LOOKUPS.includes(callee.name.text)) return undefined;
    return fieldOf(callee.expression, aliases) || undefined;
  }
  if (!ts.isPropertyAccessExpression(node) && !ts.isElementAccessExpression(node)) return undefined;
  const holder = fieldOf(node.expression, aliases);
  return holder === SELF ? ('name' in node ? node.name : node.argumentExpression).getText() : holder;
}

/** What an assignment, `++`, `--` or `delete` writes to. */
function writtenBy(node: ts.Node): ts.Expression | undefined {
  const { FirstAssignment, LastAssignment, PlusPlusToken, MinusMinusToken } = ts.SyntaxKind;
  if (ts.isDeleteExpression(node)) return unwrapped(node.expression);
  if (ts.isPrefixUnaryExpression(node) || ts.isPostfixUnaryExpression(node))
    return node.operator === PlusPlusToken || node.operator === MinusMinusToken ? unwrapped(node.operand) : undefined;
  if (!ts.isBinaryExpression(node)) return undefined;
  const { kind } = node.operatorToken;
  return kind >= FirstAssignment && kind <= LastAssignment ? unwrapped(node.left) : undefined;
}

/** The properties that an assignment's left side names. A destructuring pattern can name several. */
function targetsIn(node: ts.Node | undefined): (ts.PropertyAccessExpression | ts.ElementAccessExpression)[] {
  if (!node) return [];
  if (ts.isPropertyAccessExpression(node) || ts.isElementAccessExpression(node)) return [node];
  if (ts.isArrayLiteralExpression(node)) return node.elements.flatMap(targetsIn);
  if (ts.isObjectLiteralExpression(node)) return node.properties.flatMap(targetsIn);
  if (ts.isBinaryExpression(node)) return targetsIn(node.left);
  if (ts.isPropertyAssignment(node)) return targetsIn(node.initializer);
  return ts.isSpreadElement(node) || ts.isSpreadAssignment(node) ? targetsIn(node.expression) : [];
}

function unwrapped(node: ts.Expression): ts.Expression {
  const isWrapper =
    ts.isParenthesizedExpression(node) ||
    ts.isNonNullExpression(node) ||
    ts.isAsExpression(node) ||
    ts.isSatisfiesExpression(node);
  return isWrapper ? unwrapped(node.expression) : node;
}

/** Whether a field's initial value is a collection, by its form, its declared type or the function that creates it. */
function isCollection(resolver: Resolver, node: ts.Expression): boolean {
  const factory = ts.isCallExpression(node) ? localFunction(resolver, node.expression) : undefined;
  const declared = (ts.isPropertyDeclaration(node.parent) && node.parent.type) || factory?.type;
  if (declared && /^(?:Weak)?(?:Map|Set)</.test(declared.getText())) return true;
  const body = factory?.body;
  const value = (body && ts.isBlock(body) ? body.statements.find(ts.isReturnStatement)?.expression : body) ?? node;
  if (ts.isNewExpression(value)) return /^(?:Weak)?(?:Map|Set)$/.test(value.expression.getText());
  return ts.isArrayLiteralExpression(node) || ts.isObjectLiteralExpression(node);
}

function localFunction(resolver: Resolver, name: ts.Expression): ts.FunctionLikeDeclaration | undefined {
  return localDeclarations(resolver, name)
    .map((one) => (ts.isVariableDeclaration(one) ? one.initializer : one))
    .find((one): one is ts.FunctionLikeDeclaration => !!one && ts.isFunctionLike(one) && 'body' in one && !!one.body);
}

/** The declarations of a name, if they are in this file or come through a relative import. */
function localDeclarations(resolver: Resolver, name: ts.Expression): readonly ts.Declaration[] {
  const declaration = ts.isIdentifier(name) ? resolver.checker.getSymbolAtLocation(name)?.declarations?.[0] : undefined;
  const from = ts.findAncestor(declaration, ts.isImportDeclaration)?.moduleSpecifier;
  if (!declaration || (from && !(from as ts.StringLiteral).text.startsWith('.'))) return [];
  return resolver.resolve(name)?.declarations ?? [];
}
