import { charsetOf, decodeText } from '../../core/encoding';
import { nodeCrypto } from '../../core/ids';
import type { Part, ToolResultItem } from '../../core/items';
import { say } from './prompts';

export const TEXT_FILE = /^data:(?:text\/[^,;]+|application\/(?:[^,;]+\+)?(?:json|xml|yaml))(?:;[^,;]+)*?(;base64)?,/i;

/** A text file as a text part, since the APIs take few kinds of file. Any other part is returned as it is. */
export function inlineText(part: Part): Part {
  const match = part.type === 'file' && TEXT_FILE.exec(part.url);
  if (!match) return part;
  const data = part.url.slice(match[0].length);
  const bytes = match[1] ? Buffer.from(data, 'base64') : percentDecoded(data);
  const charset = charsetOf(bytes, match[0]);
  if (!charset) return part;
  const text = say.textFile(part.name, decodeText(bytes, charset.name));
  return { type: 'text', text: charset.isGuess ? `${text}\n${say.guessedCharset(charset.name)}` : text };
}

/** Unlike `decodeURIComponent`, this takes bytes that are not UTF-8. */
function percentDecoded(data: string): Buffer {
  const byte = (escape: string): string => String.fromCharCode(parseInt(escape.slice(1), 16));
  const oneCharacterPerByte = Buffer.from(data).toString('latin1');
  return Buffer.from(oneCharacterPerByte.replace(/%[\da-f]{2}/gi, byte), 'latin1');
}

/** The type and base64 data of a `data:` URL. */
export function inlineData(url: string): { mimeType: string; base64: string } | undefined {
  const match = /^data:([^,;]*)[^,]*;base64,/i.exec(url);
  return match ? { mimeType: match[1]!, base64: url.slice(match[0].length) } : undefined;
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

/** Neither API has a mark for a failed call, and some servers refuse an empty result. */
export function resultText({ content, failed }: ToolResultItem): string {
  return failed ? say.failed(content) : isBlank(content) ? say.empty : content;
}

/** A call's id, if the server takes it. Otherwise a hash of it in nine letters and digits, which every server takes. */
export function fitId(id: string, valid: RegExp): string {
  if (valid.test(id)) return id;
  return nodeCrypto().createHash('sha512').update(id).digest('base64').replace(/\W/g, '').slice(0, 9);
}
