import { ts } from 'ts-morph';
import type { TypeTree } from '../core/metadata';
import { classesIn } from './classes/extract';
import { configFor } from './project/config';
import { normalize } from './project/files';
import { Refusal } from './project/problem';
import { Project } from './project/project';
import { Reach, returnsIn } from './project/resolver';
import { basesOf, mayBeAbsent, optionsIn } from './syntax/checker';
import { decoratorsOf, isOurs } from './syntax/decorators';
import { TypeReader } from './types/type-reader';

/** The types that a value may have once it is serialized. An empty list means that no value is ever sent. */
export type Alternatives = readonly TypeTree[];

const UNKNOWN: Alternatives = [{ type: { kind: 'unknown' } }];
const LOGICAL = [ts.SyntaxKind.AmpersandAmpersandToken, ts.SyntaxKind.BarBarToken, ts.SyntaxKind.QuestionQuestionToken];

/**
 * Reads the types of the values that reach a page and that no signature states, such as the argument of `ask`. Only
 * `toolhand types` needs them, so the build step does not. Whatever cannot be traced in the source is `unknown`.
 */
export class SentTypes {
  private readonly project: Project;
  private readonly files: readonly string[];
  private reach!: Reach;

  /** @param file The classes are looked for in this file and those that it imports. */
  constructor(file: string) {
    this.project = new Project(configFor(normalize(file)));
    this.files = this.project.sourcesFrom([normalize(file)]);
  }

  field(className: string, name: string): Alternatives {
    return this.read(className, name, (member) => this.treeOf(member, this.reach.checker.getTypeOfSymbol(member)));
  }

  /** A tool's parameter as its method gets it, which is how an approver sees it. */
  parameter(className: string, method: string, index: number): Alternatives {
    return this.read(className, method, (member) => {
      const [signature] = this.reach.checker.getTypeOfSymbol(member).getCallSignatures();
      const parameter = signature?.parameters[index];
      return parameter ? this.treeOf(parameter, this.reach.checker.getTypeOfSymbol(parameter)) : UNKNOWN;
    });
  }

  /** What a tool passes to `ask`. */
  questionDetails(className: string, method: string): Alternatives {
    return this.read(className, method, (member) =>
      this.resultsOf(member.valueDeclaration, (value, type) => {
        const callee = ts.isCallExpression(value) ? this.reach.resolve(value.expression) : undefined;
        if (callee?.name !== 'ask' || !isOurs(callee.valueDeclaration))
          return optionsIn(type).some((one) => one.getProperty('$answer')) ? UNKNOWN : [];
        const [details] = (value as ts.CallExpression).arguments;
        if (!details) return [{ type: { kind: 'null' } }];
        const given = this.reach.checker.getTypeAtLocation(details);
        return [...this.treeAt(details, given), ...(mayBeAbsent(given) ? [{ type: { kind: 'null' } } as const] : [])];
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
        optionsIn(type).flatMap((one) => {
          const [details, from] = [one.getProperty('details'), one.getProperty('from')];
          // A browser never gets the details of what the app decides.
          const isForApp =
            from && this.reach.checker.typeToString(this.reach.checker.getTypeOfSymbol(from)) === '"app"';
          return details && !isForApp ? this.treeAt(value, this.reach.checker.getTypeOfSymbol(details)) : [];
        }),
      ),
    );
  }

  /** Reads a member of each class of that name, and again for as long as its types need packages that are not loaded. */
  private read(
    className: string,
    name: string,
    readMember: (member: ts.Symbol, owner: ts.ClassLikeDeclaration) => Alternatives,
  ): Alternatives {
    const { program } = this.project;
    this.reach = new Reach(program);
    const found = this.files
      .flatMap((file) => classesIn(program.getSourceFile(file)!))
      .filter((node) => node.name?.text === className)
      .flatMap((owner) => {
        for (const base of basesOf(owner)) this.reach.follow(base);
        const member = this.reach.checker.getTypeAtLocation(owner).getProperty(name);
        return member ? [readMember(member, owner)] : [];
      });
    if (this.project.widen([...this.reach.missing])) return this.read(className, name, readMember);
    return found.length ? found.flat() : UNKNOWN;
  }

  /** Applies `readValue` to each expression that a function can return, or that an expression can evaluate to. */
  private resultsOf(
    start: ts.Node | undefined,
    readValue: (value: ts.Node, type: ts.Type) => Alternatives,
  ): Alternatives {
    const { checker } = this.reach;
    const nodes = new Set([start]);
    const found: TypeTree[] = [];
    for (const node of nodes) {
      if (!node) return UNKNOWN;
      const sources = this.sourcesOf(node);
      for (const source of sources ?? []) nodes.add(source);
      if (sources) continue;
      if (ts.isFunctionLike(node)) return UNKNOWN;
      this.reach.follow(node);
      const type = checker.getAwaitedType(checker.getTypeAtLocation(node));
      const isOpaque = !type || type.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown) || type.getCallSignatures()[0];
      found.push(...(isOpaque ? UNKNOWN : readValue(node, type)));
    }
    return found;
  }

  /** The nodes from which this one takes its value. Gives nothing if it makes the value itself, or hides where from. */
  private sourcesOf(node: ts.Node): readonly ts.Node[] | undefined {
    if (ts.isParenthesizedExpression(node) || ts.isAwaitExpression(node) || ts.isSatisfiesExpression(node))
      return [node.expression];
    if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse];
    if (ts.isBinaryExpression(node) && LOGICAL.includes(node.operatorToken.kind))
      return node.operatorToken.kind === LOGICAL[0] ? [node.right] : [node.left, node.right];
    if (ts.isFunctionLike(node)) {
      const { body } = node as ts.FunctionLikeDeclaration;
      if (!body || !ts.isBlock(body)) return body && [body];
      return returnsIn(body).flatMap((statement) => (statement as ts.ReturnStatement).expression ?? []);
    }
    const name = ts.isCallExpression(node) ? node.expression : node;
    const declaration = ts.isIdentifier(name) ? this.reach.resolve(name)?.valueDeclaration : undefined;
    if (!declaration || isOurs(declaration)) return undefined;
    if (ts.isFunctionDeclaration(declaration)) return declaration.body && [declaration];
    const isConstant = ts.isVariableDeclaration(declaration) && declaration.parent.flags & ts.NodeFlags.Const;
    // With a declared type, an object may be given more properties later.
    return isConstant && !declaration.type && declaration.initializer ? [declaration.initializer] : undefined;
  }

  private treeOf({ valueDeclaration }: ts.Symbol, type: ts.Type): Alternatives {
    return valueDeclaration ? this.treeAt(valueDeclaration, type) : UNKNOWN;
  }

  private treeAt(node: ts.Node, type: ts.Type): Alternatives {
    this.reach.follow(node);
    if (type.flags & ts.TypeFlags.Undefined) return [];
    try {
      return [new TypeReader(this.reach, { use: 'result', refer: () => undefined }).tree([{ type }], node, 'value')];
    } catch (error) {
      if (error instanceof Refusal) return UNKNOWN;
      throw error;
    }
  }
}

/** The value of `needsApproval`, where the tool's own decorator writes it out, or else its class's does. */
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
