import { ts } from 'ts-morph';
import type { TypeNode } from '../../core/metadata';
import { mayBeUndefined, withoutRest } from '../syntax/checker';
import type { ReadContext, ReadNested, Site } from './context';

/** Reads an array, a tuple, a `Date`, a `Set` or a `Map`. Gives `undefined` for any other type. */
export function readBuiltIn(
  context: ReadContext,
  read: ReadNested,
  type: ts.TypeReference,
  site: Site,
  written?: ts.TypeNode,
): TypeNode | undefined {
  const { checker, use } = context;
  const { elementType, elements, typeArguments } = (written ?? {}) as {
    elementType?: ts.TypeNode;
    elements?: readonly ts.TypeNode[];
    typeArguments?: readonly ts.TypeNode[];
  };
  const argument = (index: number): TypeNode =>
    read(
      checker.getTypeArguments(type)[index]!,
      { ...site, path: `${site.path}[${elements ? index : ''}]`, depth: site.depth + 1 },
      elementType ?? withoutRest((elements ?? typeArguments)?.[index]),
    );
  // In a list, JSON has `null` for `undefined`.
  const item = (index: number): TypeNode =>
    use === 'result' && mayBeUndefined(checker.getTypeArguments(type)[index]!)
      ? unionOf([argument(index), { kind: 'null' }])
      : argument(index);

  if (checker.isArrayType(type)) return { kind: 'array', items: item(0) };
  if (checker.isTupleType(type)) {
    const { fixedLength, minLength, elementFlags } = type.target as ts.TupleType;
    if (elementFlags.length > fixedLength + 1) context.refuse(type, site, 'Put the rest element last.');
    const items = Array.from({ length: fixedLength }, (_, index) => argument(index));
    const rest = elementFlags.length > fixedLength ? argument(fixedLength) : undefined;
    return { kind: 'tuple', items, required: minLength, rest };
  }

  const home = type.getSymbol()?.declarations?.[0]?.getSourceFile();
  const isStandard = home && context.resolver.program.isSourceFileDefaultLibrary(home);
  const name = isStandard && type.symbol.name.replace(/^Readonly/, '');
  if (name === 'Date') return { kind: 'date' };
  if (use === 'result' && isSentAsString(checker, type)) return { kind: 'string' };
  if (name !== 'Set' && name !== 'Map') return undefined;
  const isSet = name === 'Set';
  if (use === 'input') context.refuse(type, site, `Use ${isSet ? 'an array' : 'a Record'}.`);
  if (use === 'result') return isSet ? { kind: 'array', items: item(0) } : mapAsJson(argument(0), () => item(1));
  return isSet ? { kind: 'set', items: argument(0) } : { kind: 'map', keys: argument(0), values: argument(1) };
}

export function unionOf(options: readonly TypeNode[]): TypeNode {
  return options.length === 1 ? options[0]! : { kind: 'union', options };
}

/** Whether its `toJSON` returns a string, as that of a `URL` does. */
function isSentAsString(checker: ts.TypeChecker, type: ts.Type): boolean {
  const toJSON = type.getProperty('toJSON');
  const json = toJSON && checker.getTypeOfSymbol(toJSON).getCallSignatures()[0]?.getReturnType();
  return !!json && !!(json.flags & ts.TypeFlags.StringLike);
}

/** A Map is sent as an object while all its keys are strings, as they are in an empty one, and otherwise as pairs. */
function mapAsJson(keys: TypeNode, values: () => TypeNode): TypeNode {
  const options = keys.kind === 'union' ? keys.options : [keys];
  const isText = (key: TypeNode): boolean => key.kind === 'string' || ('value' in key && typeof key.value === 'string');
  const mayBeText = options.some((key) => isText(key) || key.kind === 'unknown');
  const object: TypeNode = { kind: 'object', fields: [], rest: mayBeText ? values() : undefined };
  if (options.every(isText)) return object;
  return unionOf([{ kind: 'array', items: { kind: 'tuple', items: [keys, values()], required: 2 } }, object]);
}
