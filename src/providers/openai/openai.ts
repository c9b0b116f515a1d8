import { ConfigError } from '../../core/errors';
import type { HostedTool, Model, ModelReply, ModelRequest } from '../../model/model';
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
  // The client's options vary by version, but with these misspelt a request and its key would go to the wrong host.
  const misspelt = Object.keys(options).find(
    (key) => /^(base_?(url|path)|url|host|endpoint|api_?key)$/i.test(key) && key !== 'baseURL' && key !== 'apiKey',
  );
  if (misspelt) throw new ConfigError(`openai() has no option ${misspelt}. Write baseURL or apiKey.`);
  let endpoint: Endpoint | undefined;
  const open = (): Endpoint => {
    if (endpoint) return endpoint;
    const { Endpoint } = require('./endpoint') as typeof import('./endpoint');
    return (endpoint = new Endpoint(name || process.env.OPENAI_MODEL?.trim() || DEFAULT_MODEL, options));
  };
  return {
    get name(): string {
      return open().name;
    },
    get provider(): string {
      return open().provider;
    },
    get baseURL(): string {
      return open().baseURL;
    },
    get contextWindow(): number | undefined {
      return open().contextWindow;
    },
    get maxTools(): number | undefined {
      return open().maxTools;
    },
    timesOut: true,
    verify: (hostedTools: readonly HostedTool[]): void => void open().verify(hostedTools),
    respond: async (request: ModelRequest): Promise<ModelReply> => await open().respond(request),
  };
}
