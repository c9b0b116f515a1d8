import { type ChatOptions, type ChatUser, checkPrepared, type Prepared, type PrepareRequest } from './options';
import { HttpError, RefusedByApp } from './errors';

/* Applies the handler's `body` schema and calls its `prepare`. */

/** The body is stored with the run. */
const MAX_BODY_BYTES = 64 * 1024;

interface Asker {
  readonly options: ChatOptions;
  readonly user: ChatUser;
}

/** Checks a body and calls `prepare`. Throws if either refuses. The result always has the context to run with. */
export async function prepare(
  { options, user }: Asker,
  sent: unknown,
  trigger: PrepareRequest['trigger'],
): Promise<Prepared> {
  const body = await checked(options, sent);
  const prepared = (await options.prepare?.({ user, body, trigger })) ?? {};
  // By its shape, since a framework may have replaced the global `Response` class.
  if ('headers' in prepared && 'status' in prepared) throw new RefusedByApp(prepared);
  checkPrepared(prepared);
  return { ...prepared, context: prepared.context ?? user.context };
}

/**
 * The context with which a stored run goes on.
 * @param stored The body of its message.
 * @param fallback For a run whose body does not fit, because the app started it or the schema has changed since.
 */
export async function contextToResume(asker: Asker, stored: unknown, fallback?: unknown): Promise<unknown> {
  if (!asker.options.prepare) return asker.user.context;
  const prepared = await prepare(asker, stored ?? fallback ?? {}, 'resume').catch((error: unknown) => {
    if (error instanceof HttpError && stored !== undefined && fallback) return prepare(asker, fallback, 'resume');
    throw error;
  });
  return prepared.context;
}

async function checked({ body: schema }: ChatOptions, sent: unknown): Promise<unknown> {
  if (!schema) return undefined;
  if (Buffer.byteLength(JSON.stringify(sent)) > MAX_BODY_BYTES)
    throw new HttpError(413, 'What is sent beside the message is over the limit of 64 KiB.');
  const result = await schema['~standard'].validate(structuredClone(sent));
  if (!result.issues) return result.value;
  const problems = result.issues.slice(0, 10).map(({ path = [], message }) => {
    const keys = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment));
    return `${['body', ...keys].join('.')}: ${message}`;
  });
  throw new HttpError(422, problems.join('\n'));
}
