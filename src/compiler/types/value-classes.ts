import { ts } from 'ts-morph';
import type { TypeNode, ValueNode } from '../../core/metadata';
import type { Class } from '../../core/types';
import { Code } from '../codegen/print';
import { isInstalled } from '../project/files';
import { sourceName } from '../syntax/checker';
import { hasModifier } from '../syntax/decorators';
import { decoderName } from '../syntax/jsdoc';
import { fail, type ReadContext, type Site } from './context';
import type { WrittenType } from './written';

/* Value classes, such as `URL` or `Decimal`. A model sends them as another type, and not as an object of their fields. */

/** A decimal is sent as a string, since a number would lose digits. The exponent is left out, as `1e999999999` would stall arithmetic. */
const DECIMAL: TypeNode = { kind: 'string', pattern: '^-?\\d+(?:\\.\\d+)?$', maxLength: 1000 };

/** The alias or class whose `@decodeWith` tag says how this alternative is sent. */
export function findDecodeWithTag({ type, aliases }: WrittenType): ts.Node | undefined {
  const classes = type.getSymbol()?.declarations?.filter(ts.isClassLike) ?? [];
  return [...aliases.toReversed(), ...classes].find((node) => decoderName(node) !== undefined);
}

/**
 * Reads a type whose `holder`, a class or an alias, has a `@decodeWith` tag.
 * @param read Reads the parameter of the function that the tag names, which is what the model sends.
 */
export function readDecoded(
  context: ReadContext,
  holder: ts.Node,
  type: ts.Type,
  site: Site,
  read: (type: ts.Type, parameter: ts.Node) => TypeNode,
): ValueNode {
  const { checker, resolver, options } = context;
  const name = decoderName(holder)!;
  const refuse = (why: string): never => fail({ ...site, node: holder }, `has the tag "@decodeWith ${name}", ${why}`);
  const [first = '', ...path] = name.split('.');
  const named = checker.resolveName(first, holder, ts.SymbolFlags.Value | ts.SymbolFlags.Alias, true);
  for (const declaration of named?.declarations ?? []) resolver.follow(declaration);
  const root = named && resolver.target(checker.getExportSymbolOfSymbol(named));
  const symbol = path.reduce((outer, key) => outer && checker.getTypeOfSymbol(outer).getProperty(key), root);
  for (const declaration of symbol?.declarations ?? []) resolver.follow(declaration);
  const signatures = symbol ? checker.getTypeOfSymbol(symbol).getCallSignatures() : [];
  const signature = signatures.find(({ parameters }) => parameters.length > 0);
  if (!signature) return refuse('which must name a function or static method with a parameter.');
  const className = (holder as ts.NamedDeclaration).name?.getText() ?? 'value';
  if (!checker.isTypeAssignableTo(signature.getReturnType(), type)) refuse(`which does not return a ${className}.`);
  const reference = options.refer<never>(root!, path, true);
  const decode = context.orFromBase(reference, () => refuse('which is out of reach. Export it.'));
  const parameter = signature.parameters[0]!;
  const sent = read(checker.getTypeOfSymbol(parameter), parameter.valueDeclaration!);
  return { kind: 'value', className, decode, sent };
}

/** `URL`, and the decimals of decimal.js, Prisma, bignumber.js and big.js. Each has a constructor that takes text. */
export function readKnownValueClass(context: ReadContext, type: ts.Type): ValueNode | undefined {
  const { checker, resolver, options } = context;
  const symbol = type.getSymbol();
  const home = symbol?.declarations?.[0]?.getSourceFile();
  if (context.use !== 'input' || !symbol || !home) return undefined;
  if (!isInstalled(home.fileName) && !resolver.program.isSourceFileDefaultLibrary(home)) return undefined;
  const className = sourceName(symbol);
  if (className === 'URL' && type.getProperty('searchParams')) {
    const url = new Code('() => globalThis.URL') as never;
    return { kind: 'value', className, sent: { kind: 'string', format: 'url' }, class: url };
  }
  if (!/^(?:Decimal|BigNumber|Big)$/.test(className) || !type.getProperty('toFixed')) return undefined;
  const value = symbol.valueDeclaration
    ? symbol
    : checker.resolveName(className, home.statements[0], ts.SymbolFlags.Value, true);
  const target =
    value && checker.getTypeOfSymbol(value).getConstructSignatures().length > 0
      ? options.refer<Class>(value)
      : undefined;
  return target && { kind: 'value', className, sent: { ...DECIMAL }, class: target };
}

/** Whether the class needs a decoder, because `new` with no arguments and setting its public fields would not build it. */
export function isValueClass(type: ts.Type, hasFields: boolean): boolean {
  const members = type
    .getProperties()
    .flatMap(({ declarations = [] }) => declarations.filter((one) => ts.isClassElement(one) || ts.isParameter(one)));
  if (!hasFields) return members.length > 0;
  const constructor = type.getSymbol()?.members?.get(ts.InternalSymbolName.Constructor)?.declarations?.[0] as
    ts.ConstructorDeclaration | undefined;
  const isHidden = (one: ts.Declaration): boolean =>
    hasModifier(one, ts.ModifierFlags.NonPublicAccessibilityModifier) ||
    !!ts.getNameOfDeclaration(one)?.getText().startsWith('#');
  const isField = (name: string): boolean =>
    type.getProperty(name)?.declarations?.every((one) => !isHidden(one) && !ts.isAccessor(one)) ?? false;
  const needsMore = constructor?.parameters.some(
    (one) => !(one.questionToken ?? one.initializer ?? one.dotDotDotToken) && !isField(one.name.getText()),
  );
  const hasHiddenState = members.some((one) => (ts.isPropertyDeclaration(one) || ts.isParameter(one)) && isHidden(one));
  return !!constructor && (isHidden(constructor) || (!!needsMore && hasHiddenState));
}
