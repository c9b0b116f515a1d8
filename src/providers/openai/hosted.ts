import { ConfigError } from '../../core/errors';
import type { HostedTool } from '../../model/model';

export interface WebSearchOptions {
  /** Search only these domains and their subdomains, such as `nodejs.org`. */
  readonly allowedDomains?: readonly string[];
  /** How much of the context window the results may take. */
  readonly contextSize?: 'low' | 'medium' | 'high';
  /** Roughly where the user is. `country` is a two-letter code and `timezone` an IANA name. */
  readonly location?: {
    readonly city?: string;
    readonly region?: string;
    readonly country?: string;
    readonly timezone?: string;
  };
}

export interface FileSearchOptions {
  /** From 1 to 50. */
  readonly maxResults?: number;
  /** Leave out results that score under this, from 0 to 1. */
  readonly minScore?: number;
  /** A filter on the files' attributes in OpenAI's form, such as `{ type: 'eq', key: 'year', value: 2026 }`. */
  readonly filters?: Readonly<Record<string, unknown>>;
}

export interface CodeInterpreterOptions {
  /** Uploaded files that the code can read. */
  readonly fileIds?: readonly string[];
  readonly memoryLimit?: '1g' | '4g' | '16g' | '64g';
  /** The id of a container to use instead of a new one. */
  readonly container?: string;
}

/** Lets the model search the web. OpenAI runs it, on the Responses API. */
export function webSearch({ allowedDomains, contextSize, location }: WebSearchOptions = {}): HostedTool {
  return {
    hosted: {
      type: 'web_search',
      filters: allowedDomains && { allowed_domains: allowedDomains },
      search_context_size: contextSize,
      user_location: location && { type: 'approximate', ...location },
    },
  };
}

/** Lets the model search the files in OpenAI vector stores. OpenAI runs it, on the Responses API. */
export function fileSearch(vectorStoreIds: string | readonly string[], options: FileSearchOptions = {}): HostedTool {
  const ids = [vectorStoreIds].flat();
  if (ids.length === 0 || !ids.every((id) => id && typeof id === 'string')) {
    throw new ConfigError("fileSearch needs the id of a vector store, or a list of them, as in fileSearch('vs_123').");
  }
  return {
    hosted: {
      type: 'file_search',
      vector_store_ids: ids,
      max_num_results: options.maxResults,
      ranking_options: options.minScore === undefined ? undefined : { score_threshold: options.minScore },
      filters: options.filters,
    },
  };
}

/** Lets the model run Python in a sandbox. OpenAI runs it, on the Responses API. */
export function codeInterpreter({ container, fileIds, memoryLimit }: CodeInterpreterOptions = {}): HostedTool {
  if (container && (fileIds || memoryLimit)) {
    throw new ConfigError(
      'In codeInterpreter, fileIds and memoryLimit set up a new container. Remove them or container.',
    );
  }
  const created = { type: 'auto', file_ids: fileIds, memory_limit: memoryLimit };
  return { hosted: { type: 'code_interpreter', container: container ?? created } };
}
