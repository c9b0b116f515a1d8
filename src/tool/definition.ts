import { ConfigError } from '../core/errors';
import { nodeCrypto } from '../core/ids';
import type { ObjectNode } from '../core/metadata';
import type { Awaitable, JsonSchema } from '../core/types';
import type { CallRecord } from '../log/thread';
import type { ToolSpec } from '../model/model';
import type { Shape } from '../schema/shape';
import type { RunContext, ToolContext } from './context';
import type { ApprovalNeed } from './need';
import type { Outcome } from './outcome';

/* eslint-disable @typescript-eslint/no-explicit-any -- A decorator cannot see the types of the method that it marks. */

/** How a tool runs. A toolset can give defaults for all of these. */
export interface ToolBehaviour<C = any, Arguments = any, Method extends string = never> {
  /**
   * It changes nothing. It may run in parallel with adjacent calls, is retried after a crash, and cannot write state.
   */
  readonly readOnly?: boolean;
  /** It may run in parallel with adjacent calls that are `concurrent` or `readOnly`. */
  readonly concurrent?: boolean;
  /** Running it twice with one `idempotencyKey` is safe, so it is run again after a crash. */
  readonly idempotent?: boolean;
  /**
   * Whether a call waits for a person's decision. On `@Tool` this can name a method of the toolset that takes the
   * tool's parameters, which `tsc` checks.
   */
  readonly needsApproval?: ApprovalNeed | Method | ((args: Arguments, ctx: RunContext<C>) => Awaitable<ApprovalNeed>);
  /** While this gives false, the model neither sees the tool nor can call it. */
  readonly enabled?: (ctx: RunContext<C>) => Awaitable<boolean>;
  /** The conversation goes on while it runs, and its result comes as a turn of its own. This needs a session. */
  readonly background?: boolean;
  /** Default 120,000. */
  readonly timeoutMs?: number;
  /** A longer result is kept as an artifact, and the model gets its start. Default 20,000. */
  readonly maxResultChars?: number;
  /** The tool stays out of the request until the model finds it through tool search. */
  readonly deferred?: boolean;
  /** The tool's earlier names, with any prefix. Calls that wait, and old results, are still found by them. */
  readonly formerly?: string | readonly string[];
}

/** The same for a tool that is a method, whose approval rule may be the method named `Rule`. */
export type MethodBehaviour<Rule extends string> = ToolBehaviour<any, any, Rule>;

/* eslint-enable @typescript-eslint/no-explicit-any */

export const BEHAVIOUR_OPTIONS = [
  'readOnly',
  'concurrent',
  'idempotent',
  'background',
  'needsApproval',
  'enabled',
  'timeoutMs',
  'maxResultChars',
  'deferred',
  'formerly',
];

/** A tool's metadata, without an instance to call it on. It is built once for each class. */
export interface ToolDefinition extends ToolSpec {
  /** Where it was declared, for errors: `BasketTools.addToBasket`. */
  readonly origin: string;
  /** What its toolset is for. */
  readonly topic?: string;
  readonly behaviour: MethodBehaviour<string>;
  /** If its approval rule is its toolset's: the parameters of all the toolset's tools, which the rule may read. */
  readonly ruleSchemas?: () => readonly JsonSchema[];
  /** Calls the method that `needsApproval` names. `unseen` are the arguments that it could not be given. */
  readonly review?: (target: unknown, args: unknown, ctx: ToolContext) => Promise<{ need: unknown; unseen: string[] }>;
  /** Set if its arguments, as a whole, are an instance of a class. */
  readonly argumentsClass?: ObjectNode;
  /** One of toolhand's own tools, which change nothing outside the conversation. */
  readonly isBuiltIn?: boolean;
  readonly shape: Shape;
  /** Its result's shape, when the return type gives one. */
  readonly returns?: () => Shape;
  /** The shape of `T`, when it can return a `Question<T>`. */
  readonly answer?: () => Shape;
  /** Set for a tool on a remote server. Rejects if the server cannot be reached now. */
  readonly ping?: (ctx: RunContext) => Promise<void>;
  run(target: unknown, args: unknown, ctx: ToolContext): unknown;
}

/** A definition with the object that it runs on. */
export interface BoundTool {
  readonly definition: ToolDefinition;
  readonly target: unknown;
  /**
   * Replaces `run` for a delegate or a script. Such a call has no timeout or transaction of its own, and may pause.
   * @param hooked Runs its argument inside the `aroundTool` hooks.
   */
  readonly conduct?: (call: CallRecord, args: unknown, hooked: (work: () => unknown) => unknown) => Promise<Outcome>;
}

export function isToolName(name: unknown): boolean {
  return typeof name === 'string' && /^[\w-]{1,64}$/.test(name);
}

export function toToolName(text: string): string {
  return text.replace(/[^\w-]+/g, '_').slice(0, 64);
}

/** Converts names to valid tool names. A valid name is kept. One that is too long or would clash gets a hash suffix. */
export function validNames(
  names: readonly string[],
  clean = (name: string) => name.replace(/[^\w-]/gu, '_'),
): string[] {
  const plain = names.map((name) => clean(name));
  const uses = new Map<string, number>();
  for (const name of plain) uses.set(name, (uses.get(name) ?? 0) + 1);
  return plain.map((name, index) => {
    if (isToolName(name) && (name === names[index] || uses.get(name) === 1)) return name;
    return `${name.slice(0, 55)}_${nodeCrypto().createHash('sha256').update(names[index]!).digest('hex').slice(0, 8)}`;
  });
}

/** Checks a definition, and gives it the schema of its shape. */
export function define(definition: Omit<ToolDefinition, 'parameters'>): ToolDefinition {
  const { name, origin, behaviour, shape } = definition;
  if (!isToolName(name)) {
    throw new ConfigError(`${origin} is named "${name}". Give it a name of 1 to 64 ASCII letters, digits, _ or -.`);
  }
  for (const option of ['timeoutMs', 'maxResultChars'] as const) {
    if (!((behaviour[option] ?? 1) > 0)) throw new ConfigError(`${option} of ${origin} must be above 0, or Infinity.`);
  }
  if (behaviour.enabled !== undefined && typeof behaviour.enabled !== 'function') {
    throw new ConfigError(`enabled of ${origin} must be a function, such as () => false.`);
  }
  if (typeof behaviour.needsApproval === 'string' && !definition.review) {
    throw new ConfigError(`needsApproval of ${origin} names a method, which only @Tool can do. Give it a function.`);
  }
  if (!namesOf(definition).every(isToolName)) {
    throw new ConfigError(`formerly of ${origin} must be a tool's name, or a list of them.`);
  }
  return { ...definition, parameters: shape.schema };
}

/** The tool's name, and then its earlier ones. */
export function namesOf({ name, behaviour }: Pick<ToolDefinition, 'name' | 'behaviour'>): string[] {
  return [name].concat(behaviour.formerly ?? []);
}

/** Throws if two tools have one name, since a model could reach only one of them. */
export function checkNames(definitions: readonly ToolDefinition[]): void {
  const origins = new Map<string, string>();
  for (const definition of definitions) {
    for (const name of new Set(namesOf(definition))) {
      const origin = name === definition.name ? definition.origin : `${definition.origin} (by formerly)`;
      if (origins.has(name)) {
        throw new ConfigError(
          `${origins.get(name)} and ${origin} are both named ${name}. Give one a name or a prefix.`,
        );
      }
      origins.set(name, origin);
    }
  }
}

export async function enabledOf(tools: readonly ToolDefinition[], ctx: RunContext): Promise<ToolDefinition[]> {
  const enabled: ToolDefinition[] = [];
  for (const tool of tools) if (!tool.behaviour.enabled || (await tool.behaviour.enabled(ctx))) enabled.push(tool);
  return enabled;
}
