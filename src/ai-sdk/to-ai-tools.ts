import { ConfigError } from '../core/errors';
import { checkOptions } from '../core/options';
import type { JsonSchema } from '../core/types';
import type { Store } from '../log/store';
import { objectRoot } from '../model/root-schema';
import { openStore } from '../store/open';
import {
  type Approver,
  type Caller,
  CALLER_KEYS,
  checkCaller,
  HOST_OPTIONS,
  ToolHost,
  type ToolHostOptions,
} from '../tool-host';
import type { ToolDefinition } from '../tool/definition';
import { declaredBy } from '../tool/toolbox';
import { CallRunner } from './calls';
import { toModelOutput } from './results';
import { AI_SCHEMA, type AiCallOptions, type AiModelOutput } from './types';

export interface ToAiToolsOptions<C = unknown> extends Caller<C>, ToolHostOptions {
  /**
   * Decides on the calls whose approval is the app's, and on any other that the framework runs without having asked its
   * user. Without this, such calls are refused.
   */
  readonly approve?: Approver<NoInfer<C>>;
}

/** A tool as the AI SDK takes it. */
export interface AiTool {
  description: string;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- Each framework has a schema type of its own.
  inputSchema: any;
  needsApproval?: (input: unknown, options: AiCallOptions) => Promise<boolean>;
  /** Mastra calls this with the call's id just before it asks its user, so the request is saved here. */
  beforeApproval?: (input: unknown, options: AiCallOptions) => Promise<void>;
  /** Resolves to the result as text or JSON data. For a call that failed, rejects with the text for the model. */
  execute: (input: unknown, options?: AiCallOptions) => Promise<unknown>;
  toModelOutput: (result: unknown) => AiModelOutput;
}

/**
 * Turns toolsets into the `tools` of `generateText` or `streamText`. Calls are repaired, checked and approved as in a run.
 * Dispose of the record to release the container that it made.
 * @param toolsets Classes, instances, single tools, and lists of single tools.
 */
export function toAiTools<C = unknown>(
  toolsets: readonly object[],
  options: ToAiToolsOptions<C> = {},
): Record<string, AiTool> & AsyncDisposable {
  checkOptions('toAiTools', options, [...CALLER_KEYS, ...HOST_OPTIONS]);
  if (!Array.isArray(toolsets)) throw new ConfigError('toAiTools takes a list: toAiTools([Orders]).');
  checkCaller(options);
  // A toolbox takes single tools only in a list.
  const members = toolsets.map((member: object) =>
    member && 'invoke' in member && 'parameters' in member ? [member] : member,
  );
  const host = new ToolHost('toAiTools', members, { ...options, store: sharedStore(options.store) });
  const definitions = members.flatMap((member) => {
    const declared = declaredBy(member);
    if (declared) return declared;
    throw new ConfigError("toAiTools cannot wait for a server's tools. Pass await source.listTools() in its place.");
  });
  const calls = new CallRunner(host, options, options.approve as Approver | undefined);
  const tools = Object.fromEntries(definitions.map((definition) => [definition.name, aiToolOf(definition, calls)]));
  return Object.defineProperty(tools, Symbol.asyncDispose, { value: () => host.close() }) as ReturnType<
    typeof toAiTools
  >;
}

const storesByLocation = new Map<string | undefined, Store>();

/** A record is made for each request, so each store is opened once for all of them, and is never closed. */
function sharedStore(given: Store | string | undefined): Store {
  if (typeof given === 'object') return given;
  if (!storesByLocation.has(given)) storesByLocation.set(given, openStore(given));
  return storesByLocation.get(given)!;
}

function aiToolOf(definition: ToolDefinition, calls: CallRunner): AiTool {
  return {
    description: definition.description,
    inputSchema: uncheckedSchema(objectRoot(definition.parameters)),
    ...(definition.behaviour.needsApproval && {
      needsApproval: (input, options) => calls.mustAskUser(definition, input, options),
      beforeApproval: async (input, options) => void (await calls.askRule(definition, input, options)),
    }),
    execute: (input, options = {}) => calls.execute(definition, input, options),
    toModelOutput,
  };
}

/**
 * A schema that lets any input through to `execute`, which can repair it. The AI SDK reads it as its own `Schema`, and
 * Mastra as a Standard Schema.
 */
function uncheckedSchema(schema: JsonSchema): object {
  const copy = (): JsonSchema => structuredClone(schema);
  const validate = (value: unknown): object => ({ value });
  const standard = { version: 1, vendor: 'toolhand', validate, jsonSchema: { input: copy, output: copy } };
  return { [AI_SCHEMA]: true, jsonSchema: copy(), validate: undefined, '~standard': standard };
}
