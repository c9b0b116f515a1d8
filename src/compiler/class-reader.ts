import { ts } from 'ts-morph';
import type { Dependency, Stamp, ToolStamp, TypeTree } from '../core/metadata';
import { docsOf } from './docs';
import { hasModifier, isMarked, isOurs } from './marks';
import { formatProblem, type Place, placeOf, type Problem, Refusal } from './problem';
import type { Reach } from './reach';
import { FROM_BASE, type References } from './references';
import { sourceName } from './syntax';
import { type Method, misuseOf, readTool } from './tool-reader';
import { mayBeAbsent, type ReadOptions, TypeReader } from './type-reader';

type Tools = Pick<Stamp, 'tools' | 'openTools' | 'templates' | 'candidates'>;

/** Makes the stamp of one class. What the class inherits unchanged is left to `stampOf`, which merges at run time. */
export class ClassReader {
  readonly problems: Problem[] = [];
  /** The tools that are declared in the class or in the source of its bases. */
  readonly tools: (Place & { readonly method: string })[] = [];
  private readonly checker: ts.TypeChecker;
  private readonly type: ts.InterfaceType;
  private readonly name: string;
  /** The class and its bases, nearest first. */
  private readonly lineage: ts.ClassLikeDeclaration[];
  private readonly refer: ReadOptions['refer'];

  constructor(
    private readonly reach: Reach,
    references: References,
    private readonly node: ts.ClassLikeDeclaration,
  ) {
    this.checker = reach.checker;
    const symbol = this.checker.getTypeAtLocation(node).symbol;
    this.type = this.checker.getDeclaredTypeOfSymbol(symbol) as ts.InterfaceType;
    this.name = sourceName(symbol);
    this.lineage = [...new Set(this.lineageOf(this.type))];
    this.refer = (target) => references.to(target, node);
  }

  read(): Stamp {
    return {
      name: this.name,
      description: docsOf(this.node).description,
      ...this.readTools(),
      dependencies: this.readDependencies(),
      output: this.attempt(() => this.readOutput()),
      persisted: this.readPersisted(),
    };
  }

  private lineageOf(type: ts.Type): ts.ClassLikeDeclaration[] {
    if (type.isIntersection()) return type.types.flatMap((part) => this.lineageOf(part));
    const declaration = type.getSymbol()?.declarations?.find(ts.isClassLike);
    if (!declaration) return [];
    const base = baseOf(declaration)?.expression;
    if (base && !((this.reach.resolve(base)?.flags ?? 0) & ts.SymbolFlags.Class)) this.reach.follow(base);
    const bases = this.checker.getDeclaredTypeOfSymbol(type.symbol).getBaseTypes() ?? [];
    return [declaration, ...bases.flatMap((one) => this.lineageOf(one))];
  }

  private readTools(): Tools {
    const members = new Map<string, ts.ClassElement[]>();
    for (const member of this.lineage.flatMap((one) => [...one.members]).filter(({ name }) => name)) {
      const name = (member.name as ts.Identifier).text ?? member.name!.getText();
      const misuse = member.parent === this.node && isMarked(this.reach, member, 'Tool') && misuseOf(member);
      if (misuse) this.report('error', member, `${this.name}.${name} ${misuse}`);
      else if (!hasModifier(member, ts.ModifierFlags.Static)) members.set(name, [...(members.get(name) ?? []), member]);
    }
    const [tools, templates] = [new Map<string, ToolStamp>(), new Map<string, ToolStamp>()];
    const candidates = new Map<string, ToolStamp | string | null>();
    const mayInherit =
      isMarked(this.reach, this.node, 'Toolset', 'Agent') || this.node.members.some((one) => this.isTool(one));
    for (const [name, declarations] of members) {
      const isTool = declarations.some((one) => this.isTool(one));
      if (isTool) this.tools.push({ method: name, ...placeOf(declarations[0]!) });
      else if (!mayInherit || !declarations.some(isHidden)) continue;
      try {
        const method = this.methodOf(name, declarations);
        if (!method) continue;
        const [tool, isOpen] = this.readMethod(method, isTool);
        if (isOpen) templates.set(name, tool);
        if (!isTool) candidates.set(name, isOpen ? null : tool);
        else if (!isOpen) tools.set(name, tool);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (isTool) this.report('error', error.node, error.message);
        else candidates.set(name, formatProblem({ ...placeOf(error.node), message: error.message }));
      }
    }
    const openTools = [...templates.keys()].filter((name) => !candidates.has(name));
    return {
      tools: recordOf(tools),
      openTools: openTools.length > 0 ? openTools : undefined,
      templates: recordOf(templates),
      candidates: recordOf(candidates),
    };
  }

  private isTool(member: ts.Node): boolean {
    return isMarked(this.reach, member, 'Tool');
  }

  /** The method as this class has it, or `undefined` if the stamp of a base already says all there is. */
  private methodOf(name: string, members: ts.ClassElement[]): Method | undefined {
    const label = `${this.name}.${name}`;
    const [first] = members as [ts.ClassElement];
    const isInherited = first.parent !== this.node;
    const isStamped = isInherited && (isHidden(first) || this.isTool(first));
    const type = this.checker.getTypeOfSymbol(this.type.getProperty(name)!);
    const [signature] = type.getNonNullableType().getCallSignatures();
    if (isStamped && (!signature || !ts.isMethodDeclaration(first) || this.isAsDeclared(signature, first)))
      return undefined;
    const misuse = misuseOf(first);
    if (misuse || !signature) throw new Refusal(first, `${label} ${misuse ?? 'cannot be called.'}`);
    if (members[1]?.parent === first.parent) throw new Refusal(first, `${label} is overloaded. Give it one signature.`);
    if (isInherited) for (const one of this.lineage) this.followTypeArguments(one);
    return {
      label,
      signature,
      declarations: members.filter(ts.isMethodDeclaration) as unknown as Method['declarations'],
    };
  }

  private isAsDeclared(signature: ts.Signature, declaration: ts.MethodDeclaration): boolean {
    const typesOf = (one: ts.Signature): ts.Type[] => [
      one.getReturnType(),
      ...one.parameters.map((parameter) => this.checker.getTypeOfSymbol(parameter)),
    ];
    if (!ts.findAncestor(declaration.parent, hasTypeParameters)) return true;
    for (const part of [...declaration.parameters, declaration.type]) if (part) this.reach.follow(part, false);
    const declared = typesOf(this.checker.getSignatureFromDeclaration(declaration)!);
    return typesOf(signature).every((type, index) => type === declared[index]);
  }

  private followTypeArguments(node: ts.ClassLikeDeclaration): void {
    for (const argument of baseOf(node)?.typeArguments ?? []) this.reach.follow(argument);
  }

  /** The tool, and whether it is only a template because a type parameter of the class is still open. */
  private readMethod(method: Method, isTool: boolean): [ToolStamp, boolean] {
    const [declaration] = method.declarations;
    const isOwn = declaration.parent === this.node;
    const warn = (node: ts.Node, message: string): void =>
      void (isTool && isOwn && this.report('warning', node, message));
    const options = { refer: this.refer, isInherited: !isOwn };
    if (
      isOwn &&
      method.declarations.length === 1 &&
      !docsOf(declaration).description &&
      !hasOption(declaration, 'description')
    ) {
      warn(declaration, `${method.label} has no description. Add a JSDoc comment that tells the model when to use it.`);
    }
    try {
      return [readTool(this.reach, method, options, warn), false];
    } catch (error) {
      if (!this.mayStayOpen(error) || declaration.typeParameters) throw error;
      return [readTool(this.reach, method, { ...options, lenient: true }, warn), true];
    }
  }

  private mayStayOpen(error: unknown): boolean {
    return error instanceof Refusal && error.open && !!ts.findAncestor(this.node, hasTypeParameters);
  }

  private readDependencies(): Dependency[] {
    const signature = this.checker.getTypeOfSymbol(this.type.symbol).getConstructSignatures().at(-1);
    return (signature?.parameters ?? []).flatMap((symbol): Dependency[] => {
      const node = symbol.valueDeclaration;
      if (!node || !ts.isParameter(node) || node.dotDotDotToken) return [];
      const isInjected = isMarked(this.reach, node, 'Inject');
      const written = node.type && ts.isUnionTypeNode(node.type) ? node.type.types : [node.type];
      for (const one of isInjected ? [] : written) {
        if (one && ts.isTypeReferenceNode(one)) this.resolveDependency(one);
        else this.reach.follow(one ?? node);
      }
      const type = this.checker.getTypeOfSymbol(symbol);
      const target = isInjected ? undefined : type.getNonNullableType().getSymbol();
      const isClass = target && target.flags & ts.SymbolFlags.Class && type.getConstructSignatures().length === 0;
      return [
        {
          typeName: node.type?.getText().replace(/\s+/g, ' ') ?? this.checker.typeToString(type),
          class: isClass
            ? (this.refer(target) ?? (node.parent.parent === this.node ? undefined : FROM_BASE))
            : undefined,
          optional: mayBeAbsent(type) || !!node.initializer || undefined,
        },
      ];
    });
  }

  /** Finds the class behind a name without loading all that its members mention. */
  private resolveDependency(node: ts.TypeReferenceNode): void {
    const flags = this.reach.resolve(node.typeName)?.flags ?? 0;
    if (flags & ts.SymbolFlags.TypeAlias) this.reach.follow(node);
    if (flags & ts.SymbolFlags.TypeParameter) for (const one of this.lineage) this.followTypeArguments(one);
  }

  /** `O` of `BaseAgent<C, O>`. `C` is not followed, since a context may mention any number of packages. */
  private readOutput(): TypeTree | undefined {
    const carrier = this.type.getProperty('$types');
    const depth = this.lineage.indexOf(carrier?.valueDeclaration?.parent as ts.ClassDeclaration);
    const written = depth > 0 && isOurs(this.lineage[depth]) && baseOf(this.lineage[depth - 1]!)?.typeArguments?.[1];
    if (!written) return undefined;
    for (const one of this.lineage.slice(0, depth - 1)) this.followTypeArguments(one);
    this.reach.follow(written);
    const types = this.checker.getTypeOfSymbol(carrier!).getNonNullableType();
    const type = this.checker.getTypeOfSymbol(types.getProperty('output')!);
    if (type.flags & ts.TypeFlags.String) return undefined;
    return new TypeReader(this.reach, { use: 'input', refer: this.refer }).tree(
      type,
      this.node,
      `${this.name}: output`,
      written,
    );
  }

  private readPersisted(): Stamp['persisted'] {
    const persisted = new Map<string, TypeTree>();
    for (const property of this.type.getProperties()) {
      const node = property.valueDeclaration;
      const isPersisted = (one: ts.ClassLikeDeclaration): boolean =>
        one.members.some(
          (member) => member.name?.getText() === property.name && isMarked(this.reach, member, 'Persist'),
        );
      if (
        !node ||
        !ts.isPropertyDeclaration(node) ||
        !(isMarked(this.reach, node, 'Persist') || this.lineage.some(isPersisted))
      )
        continue;
      const isInherited = node.parent !== this.node;
      const type = this.checker.getTypeOfSymbol(property);
      if (isInherited && type === this.checker.getTypeAtLocation(node)) continue;
      if (isInherited) for (const one of this.lineage) this.followTypeArguments(one);
      this.reach.follow(node);
      const reader = new TypeReader(this.reach, { use: 'storage', refer: this.refer, isInherited, lenient: true });
      const tree = this.attempt(() => reader.tree(type, node, `${this.name}.${property.name}`, node.type));
      if (tree) persisted.set(property.name, tree);
    }
    for (const member of this.node.members.filter((one) => isMarked(this.reach, one, 'Persist'))) {
      if (
        ts.isPropertyDeclaration(member) &&
        !hasModifier(member, ts.ModifierFlags.Static) &&
        !ts.isPrivateIdentifier(member.name)
      )
        continue;
      this.report(
        'error',
        member,
        `${this.name}.${member.name?.getText()} has @Persist. Make it an ordinary instance field.`,
      );
    }
    return recordOf(persisted);
  }

  private attempt<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (!this.mayStayOpen(error)) this.report('error', error.node, error.message);
      return undefined;
    }
  }

  private report(severity: Problem['severity'], node: ts.Node, message: string): void {
    const place = node.getSourceFile().isDeclarationFile ? this.node : node;
    this.problems.push({ severity, ...placeOf(place), message });
  }
}

function baseOf(node: ts.ClassLikeDeclaration): ts.ExpressionWithTypeArguments | undefined {
  return node.heritageClauses?.find((clause) => clause.token === ts.SyntaxKind.ExtendsKeyword)?.types[0];
}

/** Whether the member comes from a declaration file, where a `@Tool` would not show. */
function isHidden(member: ts.ClassElement): boolean {
  const isCompiled = member.getSourceFile().isDeclarationFile && ts.isMethodDeclaration(member);
  return isCompiled && !misuseOf(member) && !(isOurs(member) && member.name.getText() === 'instructions');
}

function hasTypeParameters(node: ts.Node): boolean {
  return !!(node as ts.ClassDeclaration).typeParameters;
}

function hasOption(node: ts.MethodDeclaration, option: string): boolean {
  const names = (child: ts.Node): boolean =>
    (child as ts.NamedDeclaration).name?.getText() === option || !!ts.forEachChild(child, names);
  return !!ts.getDecorators(node)?.some(names);
}

function recordOf<T>(entries: ReadonlyMap<string, T>): Record<string, T> | undefined {
  return entries.size > 0 ? Object.fromEntries(entries) : undefined;
}
