import { ConfigError } from '../core/errors';
import { memo } from '../core/memo';
import { checkOptions } from '../core/options';
import { checkIdleTimeout } from '../model/idle';
import type { AiSdkModel, Model, ModelChoice } from '../model/model';
import type { AiSdkOptions } from './ai-sdk/options';
import { Fallback } from './fallback';
import { openai } from './openai/openai';

/** A model of any AI SDK provider, with options. Without options, such a model can be given as it is. */
export function aiSdk(model: AiSdkModel, options: AiSdkOptions = {}): Model {
  checkOptions('aiSdk()', options, ['maxRetries', 'cache', 'idleTimeoutMs']);
  checkIdleTimeout(options.idleTimeoutMs);
  const { maxRetries = 0, cache = true } = options;
  if (!Number.isInteger(maxRetries) || maxRetries < 0) {
    throw new ConfigError(`maxRetries must be a whole number from 0 up, not ${String(maxRetries)}.`);
  }
  if (typeof cache !== 'boolean' && cache !== '1h') throw new ConfigError("cache must be true, false or '1h'.");
  if (!isAiSdkModel(model))
    throw notAModel(model, "aiSdk() takes an AI SDK model, such as anthropic('claude-sonnet-5-5').");
  const { Adapter } = require('./ai-sdk/adapter') as typeof import('./ai-sdk/adapter');
  return new Adapter(model, options);
}

/**
 * Asks each model in turn until one answers. It moves on after a `ModelError`, but not when the request is too long,
 * nor once text or arguments have streamed.
 */
export function fallback(...choices: readonly ModelChoice[]): Model {
  if (choices.length === 0 || choices.some((choice) => !choice)) {
    throw new ConfigError('fallback() takes one or more models, and none of them may be missing.');
  }
  return new Fallback(choices.map(toModel));
}

const wrap = memo((model: AiSdkModel) => aiSdk(model));

/** The model that a choice stands for. Throws a `ConfigError` if it is none. */
export function toModel(choice: ModelChoice | undefined): Model {
  if (choice === undefined || typeof choice === 'string') return openai(choice);
  if (typeof (choice as Partial<Model> | null)?.respond === 'function') return choice as Model;
  if (isAiSdkModel(choice)) return wrap(choice);
  throw notAModel(choice, 'A model is a name, openai(), an AI SDK model, or an object with a name and respond().');
}

function isAiSdkModel(value: unknown): value is AiSdkModel {
  const { specificationVersion: version, doGenerate, doStream } = (value ?? {}) as Record<string, unknown>;
  return (version === 'v3' || version === 'v4') && typeof doGenerate === 'function' && typeof doStream === 'function';
}

/** Never quotes the value, which may be a client or options that hold a key. */
function notAModel(value: unknown, expected: string): ConfigError {
  const { specificationVersion: version, modelId, doStream, then } = (value ?? {}) as Record<string, unknown>;
  const name = String(modelId);
  if (typeof value === 'function') return new ConfigError(`A function is not a model. Call it with the model's name.`);
  if (typeof then === 'function') return new ConfigError('A promise is not a model. Await it first.');
  if (Array.isArray(value)) return new ConfigError('A list is not a model. Write fallback(first, second).');
  if (!version || !modelId)
    return new ConfigError(`${expected} This is none: its type is ${value === null ? 'null' : typeof value}.`);
  if (typeof doStream !== 'function') return new ConfigError(`${name} is an AI SDK model, but not a language model.`);
  return new ConfigError(
    `${name} is an AI SDK model of version ${version as string}, and toolhand takes v3 and v4. Install a release of its provider for AI SDK 6 or 7.`,
  );
}
