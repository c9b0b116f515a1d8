import type { Attributes } from '@opentelemetry/api';
import type { Usage } from '../core/items';
import type { Model, ModelRequest } from '../model/model';
import type { RunContext } from '../tool/context';

/** OpenTelemetry's names for providers, where they differ from ours. */
const PROVIDER_NAMES = new Map([
  ['aws', 'aws.bedrock'],
  ['azure', 'azure.ai.openai'],
  ['google', 'gcp.gen_ai'],
  ['mistral', 'mistral_ai'],
  ['x-ai', 'x_ai'],
]);

/** Whose run it is. Its `metadata` is left out, since an app may keep anything there. */
export function idAttributes({ runId, sessionId, userId, tenantId }: RunContext): Attributes {
  return {
    'toolhand.run.id': runId,
    'gen_ai.conversation.id': sessionId,
    'user.id': userId,
    'toolhand.tenant.id': tenantId,
  };
}

export function modelAttributes({ name, provider = 'unknown' }: Model): Attributes {
  return {
    'gen_ai.provider.name': PROVIDER_NAMES.get(provider) ?? provider,
    'gen_ai.request.model': name,
  };
}

export function requestAttributes({ baseURL = '' }: Model, { settings, output, onText }: ModelRequest): Attributes {
  const url = URL.canParse(baseURL) ? new URL(baseURL) : undefined;
  return {
    'server.address': url?.hostname,
    'server.port': url && Number(url.port || (url.protocol === 'http:' ? 80 : 443)),
    'gen_ai.request.stream': onText && true,
    'gen_ai.request.temperature': settings.temperature,
    'gen_ai.request.top_p': settings.topP,
    'gen_ai.request.max_tokens': settings.maxOutputTokens,
    'gen_ai.output.type': output && 'json',
  };
}

export function usageAttributes(usage: Partial<Usage> = {}): Attributes {
  return {
    'gen_ai.usage.input_tokens': usage.inputTokens,
    'gen_ai.usage.output_tokens': usage.outputTokens,
    'gen_ai.usage.cache_read.input_tokens': usage.cachedTokens || undefined,
    'gen_ai.usage.cache_creation.input_tokens': usage.cacheWriteTokens || undefined,
    'gen_ai.usage.reasoning.output_tokens': usage.reasoningTokens || undefined,
  };
}
