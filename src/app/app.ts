import type { AgentClass } from '../agent/agent';
import { type AgentDefinition, agentOf, isAgent, teamOf } from '../agent/definition';
import type { Provider } from '../container/providers';
import { ConfigError } from '../core/errors';
import { classOf } from '../core/marks';
import { stampOf } from '../core/stamp';
import type { RunnerOptions } from '../run/options';
import { Runner } from '../runner';
import type { FunctionTool } from '../tool/function-tool';
import { isToolSource } from '../tool/toolbox';
import { isToolset } from '../tool/toolset';

/** The key of a function that releases what was started to complete a file's exports, such as a NestJS app. */
export const CLOSE = Symbol('close');

export interface Exports {
  readonly [name: string]: unknown;
  readonly [CLOSE]?: () => Promise<void>;
}

/** What a command adds to the file's own options. Hooks and `onError` join the file's, and the rest replace them. */
export interface AppSettings extends Pick<RunnerOptions, 'model' | 'store' | 'hooks' | 'onError' | 'debug'> {
  readonly userId?: string;
  readonly tenantId?: string;
}

type Sessions = Awaited<ReturnType<Runner['sessions']['list']>>;

/** The agents, toolsets and tools that a file exports, with the runner and the context that it asks for. */
export class App {
  /** The default export first, then in the order of the file. */
  readonly agents: readonly AgentClass[];
  /** Classes, instances and sources. */
  readonly toolsets: readonly object[];
  readonly tools: readonly FunctionTool[];
  /** The runner that has no tenant. */
  readonly root: Runner;
  /** The runner of `tenantId`, or `root` if there is no tenant. */
  readonly runner: Runner;
  readonly userId: string | undefined;
  readonly tenantId: string | undefined;

  constructor(
    readonly file: string,
    private readonly exported: Exports,
    settings: AppSettings = {},
  ) {
    const values = valuesIn(exported);
    this.agents = values.filter(isAgent);
    this.toolsets = values.filter(isUsableToolset);
    this.tools = values.filter(isFunctionTool);
    this.userId = settings.userId;
    this.tenantId = settings.tenantId;
    this.root = new Runner(merge(optionsOf(file, exported), settings));
    this.runner = this.runnerOf(this.tenantId);
  }

  runnerOf(tenantId: string | undefined): Runner {
    return tenantId === undefined ? this.root : this.root.tenant(tenantId);
  }

  get isEmpty(): boolean {
    return this.agents.length + this.toolsets.length + this.tools.length === 0;
  }

  get hasContext(): boolean {
    return this.exported.context !== undefined;
  }

  /** The exported agents and all that they reach, starting from the default export or one that no other reaches. */
  get team(): AgentDefinition[] {
    const reached = new Set(this.agents.flatMap((agent) => reachedFrom(agent).slice(1)));
    const leads = this.agents.filter((agent) => agent === this.exported.default || !reached.has(agentOf(agent)));
    return [...new Set([...leads, ...this.agents].flatMap(reachedFrom))];
  }

  /** The agent of that name, or else the one that a conversation starts with. */
  agent(name?: string): AgentDefinition {
    const { team } = this;
    const agent = team.find((one) => one.name === (name ?? one.name));
    if (agent) return agent;
    if (!team.length) throw new ConfigError(`${this.file} exports no agent. Export a class marked @Agent().`);
    const names = team.map((one) => one.name).join(', ');
    throw new ConfigError(`${this.file} has no agent named ${name}. Its agents are: ${names}.`);
  }

  context(): Promise<unknown> {
    return contextFrom(this.exported.context, this);
  }

  /** A page of the user's conversations, newest first, and the cursor of the next page if there is one. */
  async conversations(size: number, after?: string): Promise<{ sessions: Sessions; next?: string }> {
    const { userId } = this;
    const found = await this.runner.sessions.list({ ...(userId !== undefined && { userId }), after, limit: size + 1 });
    // Without a user, the list is everyone's.
    const sessions = found.slice(0, size).filter((session) => session.userId === userId);
    return { sessions, next: found[size] && found[size - 1]!.cursor };
  }

  async close(): Promise<void> {
    await this.root.close({ graceMs: 0 });
    await this.exported[CLOSE]?.();
  }
}

/** The context that a file's `context` export stands for. If that is a function, it is called with the user and tenant. */
export async function contextFrom(exported: unknown, { userId, tenantId }: AppSettings = {}): Promise<unknown> {
  return typeof exported === 'function' ? exported({ userId, tenantId }) : exported;
}

/** An agent, followed by all that it reaches through handoffs and delegates. */
export function reachedFrom(agent: AgentClass): AgentDefinition[] {
  return [...teamOf(agentOf(agent)).values()];
}

/** The exported objects and classes that are not settings, with the default export first and arrays flattened. */
export function valuesIn(exported: Exports): object[] {
  const { default: first, options: _options, providers: _providers, context: _context, ...rest } = exported;
  return [...new Set([first, ...Object.values(rest)].flat())].filter((one): one is object => Object(one) === one);
}

/** A generic base class is left out: its tools have no concrete types until it is subclassed. */
function isUsableToolset(value: object): boolean {
  if (typeof value === 'function') return isToolset(value) && !Object.keys(stampOf(value)?.templates ?? {}).length;
  return isToolset(classOf(value)) || isToolSource(value);
}

function isFunctionTool(value: object): value is FunctionTool {
  return 'invoke' in value && 'parameters' in value;
}

/** The file's `options`, with its `providers` among them. */
export function optionsOf(file: string, { options = {}, providers }: Exports): RunnerOptions {
  if (typeof options !== 'object' || !options || Array.isArray(options) || 'then' in options)
    throw new ConfigError(`The export "options" of ${file} must be an object: what you would pass to new Runner().`);
  const lists = [(options as RunnerOptions).providers, providers].filter((list) => list !== undefined);
  if (!lists.every(Array.isArray)) throw new ConfigError(`The providers that ${file} exports must be an array.`);
  return lists.length ? { ...options, providers: lists.flat() as Provider[] } : options;
}

/** A scripted model throws on closing if it has unused replies. That helps in a test, but not in a command. */
export function allowUnusedReplies(model: RunnerOptions['model']): void {
  if (typeof model === 'object' && model.provider === 'scripted') Object.assign(model, { close: undefined });
}

function merge(own: RunnerOptions, settings: AppSettings): RunnerOptions {
  const { model = own.model, store = own.store, debug = own.debug, hooks = [], onError } = settings;
  allowUnusedReplies(model);
  return {
    ...own,
    model,
    store,
    debug,
    hooks: [...(own.hooks ?? []), ...hooks],
    onError(error, source) {
      onError?.(error, source);
      return own.onError?.(error, source);
    },
  };
}
