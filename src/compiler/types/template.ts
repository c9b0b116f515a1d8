import { ts } from 'ts-morph';
import { isInteger } from '../syntax/checker';

const ANY = '[\\s\\S]';

/** The pattern of the texts that a template literal type, or a `number` as a key, can have. */
export function patternOf(type: ts.Type, refuse: (part: ts.Type) => never): string {
  /** @param next The text up to the next placeholder, if there is one. */
  const placeholder = (part: ts.Type, next?: string): string => {
    if (part.flags & ts.TypeFlags.String) return next === undefined ? `${ANY}*` : textBefore(next);
    const isWhole = part.flags & ts.TypeFlags.BigInt || isInteger(part);
    if (!isWhole && !(part.flags & ts.TypeFlags.Number)) refuse(part);
    return next === '' ? '-?\\d' : isWhole ? '-?\\d+' : '-?\\d+(?:\\.\\d+)?';
  };
  const { texts = ['', ''], types = [type] } =
    type.flags & ts.TypeFlags.TemplateLiteral ? (type as ts.TemplateLiteralType) : {};
  const parts = types.map(
    (part, index) => placeholder(part, types[index + 1] && texts[index + 1]) + literally(texts[index + 1]!),
  );
  return `^${literally(texts[0]!)}${parts.join('')}$`;
}

/** As in TypeScript, a part ends at the first delimiter, or after one character if there is none. So no match backtracks. */
function textBefore(delimiter: string): string {
  if (delimiter === '') return ANY;
  return delimiter.length === 1 ? `[^${literally(delimiter)}]*` : `(?:(?!${literally(delimiter)})${ANY})*`;
}

function literally(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
