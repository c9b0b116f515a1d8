import { isUtf8 } from 'node:buffer';
import type { Part } from '../../core/items';

const TEXT_FILE = /^data:(?:text\/[^,;]+|application\/(?:[^,;]+\+)?(?:json|xml|yaml))(?:;[^,;]+)*?(;base64)?,/i;

/** A text file as a text part, since the APIs take few kinds of file. Any other part is returned as it is. */
export function inlineText(part: Part): Part {
  const match = part.type === 'file' && TEXT_FILE.exec(part.url);
  if (!match) return part;
  const data = part.url.slice(match[0].length);
  const { unescape } = require('node:querystring') as typeof import('node:querystring');
  const bytes = match[1] ? Buffer.from(data, 'base64') : Buffer.from(unescape(data));
  if (!isUtf8(bytes)) return part;
  return { type: 'text', text: `File ${JSON.stringify(part.name)}:\n${new TextDecoder().decode(bytes)}` };
}

/** A call's id within the API's limit. Another provider's ids may be longer. */
export function fitId(id: string, limit: number): string {
  if (id.length <= limit) return id;
  const { createHash } = require('node:crypto') as typeof import('node:crypto');
  return `call_${createHash('sha256').update(id).digest('hex').slice(0, 32)}`;
}
