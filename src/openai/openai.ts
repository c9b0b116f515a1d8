import { ConfigError } from '../core/errors';
import type { HostedTool, Model, ModelReply, ModelRequest } from '../model/model';
import type { Endpoint } from './endpoint';
import type { OpenAIOptions } from './options';

export type { OpenAIOptions };

const DEFAULT_MODEL = 'gpt-5.6-terra';

/**
 * A model on OpenAI or on any compatible server. The environment is read on first use.
 * @param name Defaults to `OPENAI_MODEL`, or else `gpt-5.6-terra`.
 */
export function openai(name?: string, options: OpenAIOptions = {}): Model {
  if (name !== undefined && typeof name !== 'string') {
    throw new ConfigError(
      "openai() takes the model's name first. For the default model write openai(undefined, options).",
    );
  }
  let endpoint: Endpoint | undefined;
  const open = (): Endpoint => {
    if (endpoint) return endpoint;
    const { Endpoint } = require('./endpoint') as typeof import('./endpoint');
    return (endpoint = new Endpoint(name || process.env.OPENAI_MODEL?.trim() || DEFAULT_MODEL, options));
  };
  return {
    provider: 'openai',
    get name(): string {
      return open().name;
    },
    get maxTools(): number | undefined {
      return open().maxTools;
    },
    verify: (hostedTools: readonly HostedTool[]): void => void open().verify(hostedTools),
    respond: async (request: ModelRequest): Promise<ModelReply> => await open().respond(request),
  };
}
