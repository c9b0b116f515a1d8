import { ConfigError, ModelError, type ToolhandError } from '../../core/errors';
import { modelError } from '../../model/failure';
import type { Failure } from '../../model/retry';
import { environmentKeys, redactError, redactUnknownKey, secretsOf } from '../../model/secrets';
import { classifyReported } from '../shared/transient';
import type { Dialect } from './dialect';
import type { LanguageModel } from './spec';

/** The fields of the AI SDK's errors, and of those that a stream reports. */
interface ProviderError {
  readonly name?: string;
  readonly error?: unknown;
  readonly code?: unknown;
  readonly statusCode?: number;
  readonly isRetryable?: boolean;
  readonly responseHeaders?: Record<string, string>;
  readonly responseBody?: string;
  readonly data?: unknown;
  readonly cause?: ProviderError;
  requestBodyValues?: unknown;
}

const CONFIG_ERROR = /^AI_(LoadAPIKey|LoadSetting|InvalidArgument)Error$/;

const fieldsOf = (error: unknown): ProviderError => error ?? {};

/** Node's `fetch` gave up after five minutes. The reply is probably still being written, so a retry would pay twice. */
const waitedTooLong = ({ cause }: ProviderError): boolean => cause?.code === 'UND_ERR_HEADERS_TIMEOUT';

export function classify(error: unknown): Failure {
  const fields = fieldsOf(error);
  if (fields.isRetryable === undefined) return classifyReported(fields.error ?? error);
  // Gemini says in the body how long to wait.
  const delay = /"retryDelay":\s*"([\d.]+)s"/.exec(fields.responseBody ?? '')?.[1];
  return {
    retryable: fields.isRetryable && !waitedTooLong(fields),
    headers: { 'retry-after': delay, ...fields.responseHeaders },
  };
}

/** An error that names the model and its host, and holds neither a key nor the conversation. */
export async function failureOf(
  error: unknown,
  model: LanguageModel,
  { baseURL, provider }: Dialect,
): Promise<ToolhandError> {
  const fields = fieldsOf(error);
  const { name = '', code, statusCode, responseBody } = fields;
  // Content that the provider cannot send counts as refused, so that the runner leaves it out of later requests.
  const status = name === 'AI_UnsupportedFunctionalityError' || code === 'ERR_INVALID_URL' ? 415 : statusCode;
  const sent = fields.requestBodyValues;
  if (sent) fields.requestBodyValues = undefined;
  const secrets = secretsOf(baseURL ?? new URL('about:blank'), await headersOf(model));
  // Bedrock, Vertex and Azure may add the key inside their `fetch`, where it cannot be read.
  const hidesKey = provider === 'aws' || (/^(google|azure)$/.test(provider) && !secrets.some(Boolean));
  const mayQuoteKey =
    hidesKey && (statusCode ?? fields.data ?? fields.isRetryable) !== undefined && !(error instanceof ModelError);
  const harmless = mayQuoteKey ? `${model.modelId} ${JSON.stringify(sent ?? '')}` : '';
  secrets.push(...environmentKeys());
  const failure = modelError(error, {
    where: `${model.modelId} at ${baseURL?.host ?? provider}`,
    status,
    // A body that is not in the provider's shape leaves only the status text, which HTTP/2 lacks.
    detail: statusCode && statusCode >= 400 && !fields.data ? `${statusCode} ${responseBody ?? ''}`.trim() : undefined,
    codes: responseBody,
    hint: hintFor(fields),
    redact: (text) => redactError(mayQuoteKey ? redactUnknownKey(text, harmless) : text, secrets),
  });
  // The cause holds the whole response, which cannot be searched for a key that is not known.
  if (mayQuoteKey) delete failure.cause;
  return CONFIG_ERROR.test(name) ? new ConfigError(failure.message) : failure;
}

function hintFor(error: ProviderError): string | undefined {
  if (error.statusCode === 401) return "Check the provider's API key.";
  if (waitedTooLong(error)) return 'Stream the run if a reply can take more than five minutes.';
  if (![error.name, error.cause?.name].includes('AI_TypeValidationError')) return undefined;
  return "The provider's package does not know this kind of reply. Update it.";
}

async function headersOf({ config }: LanguageModel): Promise<[string, unknown][]> {
  try {
    const headers: unknown = await (typeof config?.headers === 'function' ? config.headers() : config?.headers);
    return Object.entries(headers ?? {});
  } catch {
    return []; // There is no key.
  }
}
