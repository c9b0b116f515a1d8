import { messageOf, ModelError } from '../../core/errors';
import { modelError } from '../../model/failure';

const HINTS: Partial<Record<number, string>> = {
  401: 'Check OPENAI_API_KEY or the apiKey option.',
  404: "Check the model's name, and that the base URL ends just before /chat/completions, usually in /v1.",
};

/** A reply that failed although its HTTP status was good. It becomes a `ModelError`. */
export class ReplyError extends ModelError {
  /** @param error The provider's own description, as on the client's errors. */
  constructor(
    message: string,
    readonly error?: unknown,
  ) {
    super(message);
  }
}

/** The error that a provider reports inside a reply. */
export function reported(error: unknown): ReplyError {
  const { message } = error as { message?: unknown };
  return new ReplyError(
    typeof error === 'string' ? error : typeof message === 'string' ? message : JSON.stringify(error),
    error,
  );
}

/** A stream that ended early. It is worth retrying. */
export class CutOff extends ReplyError {
  constructor() {
    super('the stream ended before the reply was complete.');
  }
}

/** For a body that is not of this API, such as the web page that a wrong base URL gives. */
export function notAReply(body: string): ReplyError {
  return new ReplyError(
    `the server sent something that is not a reply. Check baseURL and api. It sent: ${body || 'nothing'}`,
  );
}

export interface ClientError {
  readonly headers?: Headers;
  readonly status?: number;
  readonly error?: { readonly code?: unknown; readonly type?: unknown; readonly metadata?: { readonly raw?: unknown } };
}

/** llama.cpp refuses an image with a 500, though the fault is in the request and no retry can help. */
export function statusOf(error: unknown): number | undefined {
  const { status } = (error ?? {}) as ClientError;
  return status === 500 && /(image|audio) input is not supported/.test(messageOf(error)) ? 415 : status;
}

/** The `ModelError` for an error of the client, or for a `ReplyError`. */
export function requestError(error: unknown, where: string, redact: (text: string) => string): ModelError {
  const { error: body } = (error ?? {}) as ClientError;
  const status = statusOf(error);
  // A router puts the upstream provider's message in `metadata.raw`.
  const raw = body?.metadata?.raw;
  return modelError(error, {
    where,
    status,
    detail: typeof raw === 'string' ? raw : undefined,
    codes: `${String(body?.code)} ${String(body?.type)}`,
    hint: HINTS[status ?? 0],
    redact,
  });
}
