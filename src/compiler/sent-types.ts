import { ts } from 'ts-morph';
import type { TypeTree } from '../core/metadata';
import { classesIn } from './classes/extract';
import { configFor } from './project/config';
import { normalize } from './project/files';
import { SourceError } from './project/problem';
import { Project } from './project/project';
import { Resolver, returnsIn } from './project/resolver';
import { basesOf, mayBeUndefined, unionMembers } from './syntax/checker';
import { decoratorsOf, isInToolhand } from './syntax/decorators';
import { TypeReader } from './types/type-reader';

/** The types that a value may have once it is serialized. An empty list means that no value is ever sent. */
export type Alternatives = readonly TypeTree[];

const UNKNOWN: Alternatives = [{ type: { kind: 'unknown' } }];
const NULL: Alternatives = [{ type: { kind: 'null' } }];

/**
 * Reads the types of the values that reach a page and that no signature states, such as the argument of `ask`. Only
 * `toolhand types` needs them, so the build step does not. Whatever cannot be traced in the source is `unknown`.
 */
export class SentTypes {
  private readonly project: Project;
  private readonly files: readonly string[];
  private resolver!: Resolver;

  /** @param file The classes are looked for in this file and those that it imports. */
  constructor(file: string) {
    this.project = new Project(configFor(normalize(file)));
    this.files = this.project.sourcesFrom([normalize(file)]);
  }

  field(className: string, name: string): Alternatives {
    return this.read(className, name, (member) => this.treeOf(member));
  }

  /** A tool's parameter as its method gets it, which is how an approver sees it. */
  parameter(className: string, method: string, index: number): Alternatives {
    return this.read(className, method, (member) => {
      const [signature] = this.typeOf(member).getCallSignatures();
      const parameter = signature?.parameters[index];
      return parameter ? this.treeOf(parameter) : UNKNOWN;
    });
  }

  /** What a tool passes to `ask`. */
  questionDetails(className: string, method: string): Alternatives {
    return this.read(className, method, (member) =>
      this.resultsOf(member.valueDeclaration, (value, type) => {
        const callee = ts.isCallExpression(value) ? this.resolver.resolve(value.expression) : undefined;
        if (callee?.name !== 'ask' || !isInToolhand(callee.valueDeclaration))
          return unionMembers(type).some((one) => one.getProperty('$answer')) ? UNKNOWN : [];
        const [details] = (value as ts.CallExpression).arguments;
        if (!details) return NULL;
        const given = this.resolver.checker.getTypeAtLocation(details);
        return [...this.treeAt(details, given), ...(mayBeUndefined(given) ? NULL : [])];
      }),
    );
  }

  /**
   * The `details` that a tool's approval rule gives.
   * @param ruleMethod The method that `needsApproval` names, if it names one.
   */
  approvalDetails(className: string, method: string, ruleMethod?: string): Alternatives {
    return this.read(className, ruleMethod ?? method, (member, owner) =>
      this.resultsOf(ruleMethod ? member.valueDeclaration : ruleOption(member, owner), (value, type) =>
        unionMembers(type).flatMap((one) => {
          const [details, from] = [one.getProperty('details'), one.getProperty('from')];
          // If the app decides the approval, its details are never sent to a browser.
          const isForApp = from && this.resolver.checker.typeToString(this.typeOf(from)) === '"app"';
          return details && !isForApp ? this.treeAt(value, this.typeOf(details)) : [];
        }),
      ),
    );
  }

  /** Reads a member of each class of that name. If its types need a package that is not loaded, this loads it and retries. */
  private read(
    className: string,
    name: string,
    readMember: (member: ts.Symbol, owner: ts.ClassLikeDeclaration) => Alternatives,
  ): Alternatives {
    const { program } = this.project;
    this.resolver = new Resolver(program);
    const found = this.files
      .flatMap((file) => classesIn(program.getSourceFile(file)!))
      .filter((node) => node.name?.text === className)
      .flatMap((owner) => {
        for (const base of basesOf(owner)) this.resolver.follow(base);
        const member = this.resolver.checker.getTypeAtLocation(owner).getProperty(name);
        return member ? [readMember(member, owner)] : [];
      });
    if (this.project.loadMissing([...this.resolver.missing])) return this.read(className, name, readMember);
    return found.length ? found.flat() : UNKNOWN;
  }

  /** Applies `readValue` to each expression that a function can return, or that an expression can evaluate to. */
  private resultsOf(
    start: ts.Node | undefined,
    readValue: (value: ts.Node, type: ts.Type) => Alternatives,
  ): Alternatives {
    const { checker } = this.resolver;
    const nodes = new Set([start]);
    const found: TypeTree[] = [];
    for (const node of nodes) {
      if (!node) return UNKNOWN;
      const sources = this.sourcesOf(node);
      for (const source of sources ?? []) nodes.add(source);
      if (sources) continue;
      if (ts.isFunctionLike(node)) return UNKNOWN;
      this.resolver.follow(node);
      const type = checker.getAwaitedType(checker.getTypeAtLocation(node));
      const isOpaque = !type || type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown) || type.getCallSignatures()[0];
      found.push(...(isOpaque ? UNKNOWN : readValue(node, type)));
    }
    return found;
  }

  /** The nodes from which this one takes its value, or `undefined` if it makes the value itself or cannot be traced. */
  private sourcesOf(node: ts.Node): readonly ts.Node[] | undefined {
    if (ts.isParenthesizedExpression(node) || ts.isAwaitExpression(node) || ts.isSatisfiesExpression(node))
      return [node.expression];
    if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse];
    if (ts.isBinaryExpression(node)) {
      const operator = node.operatorToken.getText();
      if (operator === '&&') return [node.right];
      if (operator === '||' || operator === '??') return [node.left, node.right];
    }
    if (ts.isFunctionLike(node)) {
      const { body } = node as ts.FunctionLikeDeclaration;
      if (!body || !ts.isBlock(body)) return body && [body];
      return returnsIn(body).flatMap((statement) => (statement as ts.ReturnStatement).expression ?? []);
    }
    const name = ts.isCallExpression(node) ? node.expression : node;
    const declaration = ts.isIdentifier(name) ? this.resolver.resolve(name)?.valueDeclaration : undefined;
    if (!declaration || isInToolhand(declaration)) return undefined;
    if (ts.isFunctionDeclaration(declaration)) return declaration.body && [declaration];
    const isConstant = ts.isVariableDeclaration(declaration) && declaration.parent.flags & ts.NodeFlags.Const;
    // With a declared type, an object may be given more properties later.
    return isConstant && !declaration.type && declaration.initializer ? [declaration.initializer] : undefined;
  }

  private typeOf(symbol: ts.Symbol): ts.Type {
    return this.resolver.checker.getTypeOfSymbol(symbol);
  }

  private treeOf(symbol: ts.Symbol): Alternatives {
    return symbol.valueDeclaration ? this.treeAt(symbol.valueDeclaration, this.typeOf(symbol)) : UNKNOWN;
  }

  private treeAt(node: ts.Node, type: ts.Type): Alternatives {
    this.resolver.follow(node);
    if (type.flags & ts.TypeFlags.Undefined) return [];
    try {
      return [new TypeReader(this.resolver, { use: 'result', refer: () => undefined }).tree([{ type }], node, 'value')];
    } catch (error) {
      if (error instanceof SourceError) return UNKNOWN;
      throw error;
    }
  }
}

/** The expression given for `needsApproval` in the tool's decorator, or else in its class's. */
function ruleOption({ valueDeclaration: method }: ts.Symbol, owner: ts.ClassLikeDeclaration): ts.Node | undefined {
  const optionsOf = (node: ts.Node): ts.Node[] =>
    decoratorsOf(node).flatMap(({ expression }) =>
      ts.isCallExpression(expression) ? [...expression.arguments] : [expression],
    );
  if (!method) return undefined;
  // A method that overrides or is inherited may have its rule from another class.
  const holders = method.parent === owner && !basesOf(owner).length ? [method, owner] : [method];
  for (const options of holders.flatMap(optionsOf)) {
    if (!ts.isObjectLiteralExpression(options)) return undefined;
    const rule = options.properties.findLast(
      (one) => ts.isSpreadAssignment(one) || one.name.getText() === 'needsApproval',
    );
    if (rule) return ts.isPropertyAssignment(rule) ? rule.initializer : ts.isMethodDeclaration(rule) ? rule : undefined;
  }
  return undefined;
}
