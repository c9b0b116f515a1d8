import { inspect } from 'node:util';
import { messageOf, ModelError } from '../core/errors';

const MAX_DETAIL_CHARS = 2000;

/** How servers say that a request does not fit the model's context window. */
const TOO_LONG = new RegExp(
  [
    'context_length_exceeded|exceed_context_size|context_window_exceeded|model_max_prompt_tokens_exceeded',
    'maximum (context|prompt|model) length',
    '(exceed|longer than|greater than|larger than|overflow)[^.]{0,40}context.(length|window|size|limit)',
    'context.(length|window|size|limit)[^.]{0,40}(exceed|is only)',
    '(prompt|input) (is )?too long',
    '(input|prompt) token count.{0,20} exceeds|input tokens exceed|exceeded model token limit',
    'reduce the length of the (messages|prompt|input)',
    '`inputs` tokens \\+ `max_new_tokens`',
  ].join('|'),
  'i',
);

/** What a provider knows about a failed request, beside the error itself. */
export interface FailedRequest {
  /** Names the model and its host. */
  readonly where: string;
  readonly status?: number;
  /** More of the server's response, if the error's message lacks it. */
  readonly detail?: string;
  /** The server's codes for the error, or its whole body. Searched for "too long" and never shown. */
  readonly codes?: string;
  /** A sentence on how to fix it. */
  readonly hint?: string;
  /** Removes the request's secrets from a text. */
  readonly redact: (text: string) => string;
}

/** Turns whatever a request threw into an error that is safe to log. It keeps the `cause` unless that holds a secret. */
export function modelError(error: unknown, failed: FailedRequest): ModelError {
  const { where, status, codes = '', hint, redact } = failed;
  const parts = [messageOf(error), failed.detail, rootCause(error)];
  const detail = redact(parts.filter(Boolean).join(' ')).slice(0, MAX_DETAIL_CHARS);
  const logged = inspect(error, { depth: null, maxStringLength: null, maxArrayLength: null });
  return new ModelError(`The request to ${where} failed: ${detail}${hint ? ` ${hint}` : ''}`, {
    status,
    // A rate limit on tokens can be worded like a full window.
    contextTooLong: status !== 429 && TOO_LONG.test(`${codes} ${detail}`),
    ...(redact(logged) === logged && { cause: error }),
  });
}

/** Clients say only "Connection error."; the reason lies a few causes down. */
function rootCause(error: unknown): string | undefined {
  let root = (error as Error | undefined)?.cause;
  for (let depth = 0; depth < 4; depth++) root = (root as Error | undefined)?.cause ?? root;
  return root ? `(${messageOf(root) || String((root as NodeJS.ErrnoException).code)})` : undefined;
}
