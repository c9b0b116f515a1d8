import { isName, MAX_NAME_LENGTH } from '../log/names';
import { isDeeperThan, isRecord } from '../schema/parse';
import { HttpError } from './errors';

/* Reads what a browser sends, none of which is trusted. Each `as` function answers 400 for a value of another type. */

const MAX_DEPTH = 200;

export type Fields = Readonly<Record<string, unknown>>;

/** Guards against CSRF: another site's form cannot send this type, and its scripts can only if CORS allows it. */
export function checkJson(request: Request): void {
  if (/^application\/json\s*(?:;|$)/i.test(request.headers.get('content-type') ?? '')) return;
  throw new HttpError(415, `A ${request.method} needs the header content-type: application/json.`);
}

/** Stops reading at the limit, whatever length the request claims. */
export async function readBody(request: Request, maxBytes: number): Promise<Fields> {
  checkJson(request);
  const tooLarge = (): HttpError => new HttpError(413, `The body is over the limit of ${maxBytes} bytes.`);
  if (Number(request.headers.get('content-length')) > maxBytes) throw tooLarge();
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  let body: unknown;
  try {
    for await (const piece of request.body?.values({ preventCancel: true }) ?? []) {
      if ((bytes += (piece as Uint8Array).length) > maxBytes) throw tooLarge();
      pieces.push(piece as Uint8Array);
    }
    body = JSON.parse(Buffer.concat(pieces).toString());
  } catch (error) {
    throw error instanceof HttpError ? error : new HttpError(400, 'The body is not JSON.');
  }
  if (isDeeperThan(MAX_DEPTH, body)) throw new HttpError(400, `The body is nested more than ${MAX_DEPTH} deep.`);
  return asObject(body, 'The body');
}

function wrong(name: string, wanted: string): never {
  throw new HttpError(400, `${name} must be ${wanted}.`);
}

export function asObject(value: unknown, name: string): Fields {
  return isRecord(value) ? value : wrong(name, 'an object');
}

export function asList(value: unknown, name: string): Fields[] {
  return Array.isArray(value) ? value.map((one) => asObject(one, `Each of ${name}`)) : wrong(name, 'a list');
}

export function asText(value: unknown, name: string): string {
  return typeof value === 'string' ? value : wrong(name, 'text');
}

export function asOptionalText(value: unknown, name: string): string | undefined {
  return value === undefined || value === null ? undefined : asText(value, name);
}

export function asBoolean(value: unknown, name: string): boolean {
  return typeof value === 'boolean' ? value : wrong(name, 'true or false');
}

/** An id or a title. Half a surrogate pair would be stored as another character, and PostgreSQL holds no NUL. */
export function asName(value: unknown, name: string): string {
  if (isName(value) && !/[\p{Cc}\p{Cs}]/u.test(value)) return value;
  return wrong(name, `text of 1 to ${MAX_NAME_LENGTH} characters, with no control character`);
}

export function asOptionalName(value: unknown, name: string): string | undefined {
  return value === undefined || value === null ? undefined : asName(value, name);
}
