import { inspect } from 'node:util';
import { messageOf, ModelError } from '../../core/errors';

/** A reply that arrived with a good status and failed all the same. It becomes a `ModelError`. */
export class Fault extends ModelError {
  /** @param error The provider's own description, as on the client's errors. */
  constructor(
    message: string,
    readonly error?: unknown,
  ) {
    super(message);
  }
}

/** The fault that a provider reports inside a reply. */
export function reported(error: unknown): Fault {
  const { message } = error as { message?: unknown };
  return new Fault(
    typeof error === 'string' ? error : typeof message === 'string' ? message : JSON.stringify(error),
    error,
  );
}

export function cutOff(): Fault {
  return new Fault('the stream ended before the reply was complete.');
}

/** For a body that is not of this API, such as the web page that a wrong base URL gives. */
export function notAReply(body: string): Fault {
  return new Fault(
    `the server sent something that is not a reply. Check baseURL and api. It sent: ${body || 'nothing'}`,
  );
}

const MAX_DETAIL_CHARS = 2000;

const TOO_LONG = new RegExp(
  [
    'context_length_exceeded|exceed_context_size|context_window_exceeded',
    'maximum (context|prompt|model) length',
    '(exceed|longer than|greater than|larger than|overflow)[^.]{0,40}context.(length|window|size|limit)',
    'context.(length|window|size|limit)[^.]{0,40}(exceed|is only)',
    '(prompt|input) (is )?too long',
    'input token count.{0,20} exceeds|input tokens exceed',
    'reduce the length of the (messages|prompt|input)',
    '`inputs` tokens \\+ `max_new_tokens`',
  ].join('|'),
  'i',
);

interface ClientError {
  readonly status?: number;
  readonly error?: { readonly code?: unknown; readonly type?: unknown; readonly metadata?: { readonly raw?: unknown } };
  readonly cause?: unknown;
}

/**
 * Turns whatever a request threw into an error that is safe to log.
 * @param where Names the model and its host.
 * @param redact Removes the request's secrets from a text.
 */
export function modelError(error: unknown, where: string, redact: (text: string) => string): ModelError {
  const { status, error: body } = (error ?? {}) as ClientError;
  // A router puts the words of the provider behind it in `metadata.raw`.
  const parts = [messageOf(error), body?.metadata?.raw, rootCause(error)];
  const detail = redact(parts.filter((part) => typeof part === 'string').join(' ')).slice(0, MAX_DETAIL_CHARS);
  const hint = status === 401 ? ' Check OPENAI_API_KEY or the apiKey option.' : '';
  const logged = inspect(error, { depth: null, maxStringLength: null });
  return new ModelError(`The request to ${where} failed: ${detail}${hint}`, {
    status,
    // A rate limit on tokens can be worded like a full window.
    contextTooLong: status !== 429 && TOO_LONG.test(`${String(body?.code)} ${String(body?.type)} ${detail}`),
    ...(redact(logged) === logged && { cause: error }),
  });
}

/** The client says only "Connection error."; the reason lies a few causes down. */
function rootCause(error: unknown): string | undefined {
  let root = (error as ClientError | undefined)?.cause;
  for (let depth = 0; depth < 4; depth++) root = (root as ClientError | undefined)?.cause ?? root;
  return root ? `(${messageOf(root) || String((root as NodeJS.ErrnoException).code)})` : undefined;
}
