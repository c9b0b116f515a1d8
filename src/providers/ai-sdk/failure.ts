import { ConfigError, messageOf, type ToolhandError } from '../../core/errors';
import { modelError } from '../../model/failure';
import type { Failure } from '../../model/retry';
import { redact, secretsOf } from '../../model/secrets';
import type { Dialect } from './dialect';
import type { LanguageModel } from './spec';

/** The fields of the AI SDK's errors, and of those that a stream reports. */
interface ProviderError {
  readonly name?: string;
  readonly type?: string;
  readonly statusCode?: number;
  readonly isRetryable?: boolean;
  readonly responseHeaders?: Record<string, string>;
  readonly responseBody?: string;
  readonly cause?: ProviderError & { readonly code?: string };
  requestBodyValues?: unknown;
}

const SET_UP_WRONGLY = /^AI_(LoadAPIKey|LoadSetting|InvalidArgument)Error$/;
const KEY_VARIABLE = /API_KEY$|AUTH_TOKEN$|^AWS_(SECRET|SESSION|BEARER)/;

/** AWS keys are added inside the provider's `fetch`, where they cannot be read, and a refusal of a signature quotes them. */
const AWS_SECRET = /(?<=x-amz-security-token:|Bearer )[\w+/=.-]{8,}|\b(ABSK|bedrock-api-key-)[\w+/=]{20,}/gi;

const fieldsOf = (error: unknown): ProviderError => error ?? {};

/** Node's `fetch` waited five minutes for a reply that is probably still being written, and paid for. */
const waitedTooLong = ({ cause }: ProviderError): boolean => cause?.code === 'UND_ERR_HEADERS_TIMEOUT';

export function judge(error: unknown): Failure {
  const fields = fieldsOf(error);
  // Gemini says in the body how long to wait.
  const delay = /"retryDelay":\s*"([\d.]+)s"/.exec(fields.responseBody ?? '')?.[1];
  return {
    retryable: (fields.isRetryable ?? fields.type === 'overloaded_error') && !waitedTooLong(fields),
    headers: { 'retry-after': delay, ...fields.responseHeaders },
  };
}

/** What in the history a refusal may be about, if the request can do without it. */
export function suspectOf(error: unknown): 'echo' | 'media' | undefined {
  const { name, statusCode = 0 } = fieldsOf(error);
  if (name === 'AI_UnsupportedFunctionalityError') return 'media';
  if (![400, 404, 413, 415, 422].includes(statusCode)) return undefined;
  const message = messageOf(error);
  if (/bound to a different|(thinking|thought).{0,40}signature|signature.{0,40}thinking/i.test(message)) return 'echo';
  return statusCode === 413 || /image|vision|modal|media|mime|document|pdf|file/i.test(message) ? 'media' : undefined;
}

/** An error that names the model and its host, and holds neither a key nor the conversation. */
export async function failureOf(error: unknown, model: LanguageModel, { baseURL, provider }: Dialect): Promise<ToolhandError> {
  const fields = fieldsOf(error);
  const { name = '', statusCode: status, responseBody } = fields;
  if (fields.requestBodyValues) fields.requestBodyValues = undefined;
  const secrets = secretsOf(baseURL ?? new URL('about:blank'), await headersOf(model));
  for (const [variable, value] of Object.entries(process.env)) if (KEY_VARIABLE.test(variable)) secrets.push(value!);
  const failure = modelError(error, {
    where: `${model.modelId} at ${baseURL?.host ?? provider}`,
    status,
    codes: responseBody,
    hint: hintFor(fields),
    redact: (text) => redact(text, secrets).replace(AWS_SECRET, 'REDACTED'),
  });
  return SET_UP_WRONGLY.test(name) ? new ConfigError(failure.message) : failure;
}

function hintFor(error: ProviderError): string | undefined {
  if (error.statusCode === 401) return "Check the provider's API key.";
  if (waitedTooLong(error)) return 'Stream the run if a reply can take more than five minutes.';
  if (![error.name, error.cause?.name].includes('AI_TypeValidationError')) return undefined;
  return "The provider's package does not know this kind of reply. Update it.";
}

async function headersOf({ config }: LanguageModel): Promise<[string, unknown][]> {
  try {
    const headers: unknown = await (typeof config?.headers === 'function' ? Reflect.apply(config.headers, config, []) : config?.headers);
    return Object.entries(headers ?? {});
  } catch {
    return []; // There is no key.
  }
}
