import { posix } from 'node:path';
import { ts } from 'ts-morph';
import { isOwnSource } from '../project/config';
import { findPackage, isInstalled } from '../project/files';
import type { Project } from '../project/project';
import type { Resolver } from '../project/resolver';
import { hasModifier } from '../syntax/decorators';
import { Code, EXPORTED, type Import, importName, print } from './print';

/** A placeholder for a value that this file cannot import. At run time, `stampOf` takes it from the base class's stamp. */
export const FROM_BASE = null as never;

/**
 * Writes the code by which a file's stamps refer to classes and other values. It adds imports of its own, since compiling
 * may erase those of the file.
 */
export class References {
  readonly imports: Import[] = [];
  private readonly imported = new Map<ts.Symbol, string | undefined>();

  constructor(
    private readonly project: Project,
    private readonly resolver: Resolver,
    private readonly source: ts.SourceFile,
  ) {}

  /**
   * Code for a function that gives the value, or `undefined` if it cannot be reached from `place`.
   * @param path The keys of a property inside the value. With `isMethod`, that property is bound to its object.
   */
  to<T>(given: ts.Symbol, place: ts.Node, path: readonly string[] = [], isMethod = false): (() => T) | undefined {
    const symbol = this.resolver.checker.getExportSymbolOfSymbol(given);
    const local = this.localName(symbol, place);
    if (!local && !this.imported.has(symbol)) {
      const found = this.findExport(symbol);
      this.imported.set(symbol, found && importName(this.imports.push(found) - 1));
    }
    const code = local ? `() => ${local}` : this.imported.get(symbol);
    if (!code || path.length === 0) return code ? (new Code(code) as never) : undefined;
    const at = (keys: readonly string[]): string => `(${code})()${keys.map((key) => `[${print(key)}]`).join('')}`;
    return new Code(`() => ${at(path)}${isMethod ? `.bind(${at(path.slice(0, -1))})` : ''}`) as never;
  }

  /** The same for an export of a package, which this file may not import itself. */
  toPackage(from: string, name: string): (() => unknown) | undefined {
    if (!this.project.resolve(from, this.source) && !findPackage(from, posix.dirname(this.source.fileName)))
      return undefined;
    const known = this.imports.findIndex((one) => one.from === from && one.path.join() === name);
    return new Code(importName(known < 0 ? this.imports.push({ from, path: [name] }) - 1 : known)) as never;
  }

  /** The expression for a value that this file declares, such as `Order` or `Shop.Order`. */
  private localName(symbol: ts.Symbol, place: ts.Node): string | undefined {
    const declaration = symbol.valueDeclaration;
    if (declaration?.getSourceFile() !== this.source) return undefined;
    const holder = ts.isClassExpression(declaration) ? declaration.parent : declaration;
    const name = (holder as ts.NamedDeclaration).name;
    if (!name || !ts.isIdentifier(name)) return undefined;
    const { checker } = this.resolver;
    const found = checker.resolveName(name.text, place, ts.SymbolFlags.Value, true);
    const isInScope = found && checker.getExportSymbolOfSymbol(found).declarations?.includes(holder as ts.Declaration);
    const statement = ts.isVariableDeclaration(holder) ? holder.parent.parent : holder;
    // Once it is compiled, an exported variable is only a property of its module or namespace.
    const isProperty = statement !== holder && hasModifier(holder as ts.Declaration, ts.ModifierFlags.Export);
    if (isInScope && !isProperty) return name.text;
    if (isInScope && ts.isSourceFile(statement.parent)) return EXPORTED + name.text;
    const namespace = statement.parent.parent as ts.Node | undefined;
    const outer = namespace && ts.isModuleDeclaration(namespace) && checker.getSymbolAtLocation(namespace.name);
    const path = outer && outer.exports?.has(symbol.escapedName) && this.localName(outer, place);
    return path ? `${path}.${name.text}` : undefined;
  }

  /** A module that exports the value. A relative path is preferred within the project, and a package's name outside it. */
  private findExport(symbol: ts.Symbol): Import | undefined {
    const declaringFile = symbol.valueDeclaration?.getSourceFile();
    if (!declaringFile || declaringFile === this.source) return undefined;
    const direct = isInstalled(declaringFile.fileName) ? [] : [this.pathTo(declaringFile)];
    const known = [...this.specifiers(), ...this.project.packages.keys()];
    const isOwn = isOwnSource(this.project.config, declaringFile);
    for (const from of isOwn ? [...direct, ...known] : [...known, ...direct]) {
      const file = direct.includes(from)
        ? declaringFile
        : this.resolver.program.getSourceFile(this.project.resolve(from, this.source) ?? '');
      const module = file && this.resolver.checker.getSymbolAtLocation(file);
      const path = module && this.exportPath(module, symbol, 2);
      if (!path) continue;
      this.resolver.files.add(file.fileName);
      return { from, path };
    }
    return undefined;
  }

  /** The keys that lead from a module to the value, through at most `depth` namespaces. */
  private exportPath(module: ts.Symbol, symbol: ts.Symbol, depth: number): string[] | undefined {
    const assigned = module.exports?.get(ts.InternalSymbolName.ExportEquals);
    if (assigned && this.resolver.target(assigned) === symbol) return [];
    const members = this.resolver.checker.getExportsOfModule(module).filter((member) => !this.isTypeOnly(member));
    const match = members.find((member) => this.resolver.target(member) === symbol);
    if (match || depth === 0) return match && [match.name];
    for (const member of members.filter((one) => this.resolver.target(one).flags & ts.SymbolFlags.ValueModule)) {
      const path = this.exportPath(this.resolver.target(member), symbol, depth - 1);
      if (path) return [member.name, ...path];
    }
    return undefined;
  }

  private isTypeOnly(symbol: ts.Symbol | undefined): boolean {
    if (!symbol || !(symbol.flags & ts.SymbolFlags.Alias)) return false;
    const isErased = symbol.declarations?.some(ts.isTypeOnlyImportOrExportDeclaration);
    return isErased || this.isTypeOnly(this.resolver.checker.getImmediateAliasedSymbol(symbol));
  }

  private specifiers(): string[] {
    return this.source.statements
      .filter(ts.isImportDeclaration)
      .map((one) => (one.moduleSpecifier as ts.StringLiteral).text);
  }

  /** A relative specifier, with an extension if the file's other imports have one or its module format needs one. */
  private pathTo(target: ts.SourceFile): string {
    const [, stem, moduleLetter] = /^(.*?)(?:\.d)?\.([cm]?)[jt]sx?$/.exec(target.fileName)!;
    const otherImport = this.specifiers().find((name) => name.startsWith('.') && !name.endsWith('.json'));
    const { moduleResolution, module = 0 } = this.project.config.options;
    const isStrict = moduleResolution !== ts.ModuleResolutionKind.Bundler && module >= ts.ModuleKind.Node16;
    const needsExtension =
      moduleLetter || (!otherImport && isStrict && this.source.impliedNodeFormat === ts.ModuleKind.ESNext);
    const extension = /\.[cm]?([jt]s)x?$/.exec(otherImport ?? '')?.[1] ?? (needsExtension ? 'js' : '');
    const path = posix.relative(posix.dirname(this.source.fileName), stem!).replace(/^(?!\.\.\/)/, './');
    return extension ? `${path}.${moduleLetter}${extension}` : path;
  }
}
