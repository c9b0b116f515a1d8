import { messageOf } from '../core/errors';
import { messages } from './messages';

/** The most characters that a call's arguments, or an agent's typed output, may have. */
export const MAX_CHARACTERS = 8_000_000;
/** The most levels of arrays and objects. */
export const MAX_DEPTH = 256;
/** The most digits of a `bigint`, whose parsing is worse than linear. */
export const MAX_DIGITS = 1000;
/** How many times JSON is taken out of a string that was itself inside such JSON. */
export const MAX_UNWRAPS = 3;

interface Json {
  readonly value: unknown;
  /** The JSON itself, without any fence. */
  readonly text: string;
  readonly error?: undefined;
}

export type Parsed = Json | { readonly error: string };

const [QUOTE, BACKSLASH] = [34, 92];
/** Matches an integer of 16 digits or more. The digits are written out before the lookbehind, which is much faster. */
const LONG_INTEGER = new RegExp(`${'\\d'.repeat(16)}(?<=(?:^|[\\s:,[-])\\d{16})`);
const NUMBER_OR_QUOTE = /"|-?\d[\d.eE+-]*/g;
/** The arguments of the newest reply. They are usually decoded next and in order, and each parse is then reused once. */
let recent: Json[] = [];

/** A call's arguments as the history holds them. Providers require a JSON object there, even if the model sent none. */
export function normalizeArguments(text: string): string {
  return objectIn(text).text;
}

/** {@link normalizeArguments} for all the calls of a reply. */
export function normalizeAllArguments(texts: readonly string[]): string[] {
  recent = texts.map(objectIn);
  return recent.map(({ text }) => text);
}

function objectIn(text: string): Json {
  let inner: unknown = text;
  for (let unwraps = 0; typeof inner === 'string' && unwraps <= MAX_UNWRAPS; unwraps++) {
    const read = parseJson(inner);
    if (read.error !== undefined) break;
    if (isRecord(read.value)) return read;
    inner = read.value;
  }
  return { value: {}, text: '{}' };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Like {@link parseJson}, but an integer beyond the safe range comes back as a `bigint` with all its digits. */
export function parseExactly(text: string, maxDepth = MAX_DEPTH): Parsed {
  const read = recent[0]?.text === text && maxDepth === MAX_DEPTH ? recent.shift()! : parseJson(text, maxDepth);
  if (read.error !== undefined || !LONG_INTEGER.test(read.text)) return read;
  // Before Node 21 a reviver cannot see a number's source, so long integers travel through it as marked strings.
  const mark = crypto.randomUUID();
  const value: unknown = JSON.parse(markLongIntegers(read.text, mark), (_key, item: unknown) =>
    typeof item === 'string' && item.startsWith(mark) ? BigInt(item.slice(mark.length)) : item,
  );
  return { value, text: read.text };
}

/** The reverse of {@link parseExactly}. */
export function stringifyExactly(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    const mark = crypto.randomUUID();
    const text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'bigint' ? mark + item : item));
    return text.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
  }
}

/** Parses JSON that is within the limits, bare or in a Markdown fence. */
function parseJson(source: string, maxDepth = MAX_DEPTH): Parsed {
  if (source.length > MAX_CHARACTERS) return { error: messages.tooLarge(MAX_CHARACTERS) };
  const text = unfence(source);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const escaped = escapeControls(text);
    return escaped === text ? { error: messages.notJson(messageOf(error)) } : parseJson(escaped, maxDepth);
  }
  const isTooDeep = text.length > maxDepth && isDeeperThan(maxDepth, value);
  return isTooDeep ? { error: messages.tooDeep(MAX_DEPTH) } : { value, text };
}

/** Escapes raw line breaks and tabs inside strings, which models often write and JSON forbids. */
function escapeControls(text: string): string {
  let escaped = '';
  let copied = 0;
  for (let start; (start = text.indexOf('"', copied)) >= 0;) {
    const end = endOfString(text, start) + 1;
    const content = text
      .slice(start, end)
      .replace(/\\[^]|[\n\r\t]/g, (found) => (found.length > 1 ? found : JSON.stringify(found).slice(1, -1)));
    escaped += text.slice(copied, start) + content;
    copied = end;
  }
  return escaped + text.slice(copied);
}

function unfence(source: string): string {
  const text = source.trim();
  if (!text.startsWith('```') || !text.endsWith('```')) return source.startsWith('\uFEFF') ? text : source;
  return text
    .slice(3, -3)
    .replace(/^[a-z]\w*/i, '')
    .trim();
}

/** Whether parsed JSON has more than `limit` levels of objects and arrays. */
export function isDeeperThan(limit: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (limit <= 0) return true;
  if (Array.isArray(value)) return value.some((item) => isDeeperThan(limit - 1, item));
  for (const key in value) if (isDeeperThan(limit - 1, value[key as keyof object])) return true;
  return false;
}

function endOfString(text: string, start: number): number {
  let index = start + 1;
  for (let code; index < text.length && (code = text.charCodeAt(index)) !== QUOTE; index++) {
    if (code === BACKSLASH) index++;
  }
  return index;
}

function markLongIntegers(text: string, mark: string): string {
  const tokens = new RegExp(NUMBER_OR_QUOTE);
  let marked = '';
  let copied = 0;
  for (let match; (match = tokens.exec(text));) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, match.index) + 1;
    else if (token.length <= MAX_DIGITS && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))) {
      marked += `${text.slice(copied, match.index)}"${mark}${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return marked + text.slice(copied);
}
