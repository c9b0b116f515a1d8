import { relative } from 'node:path';
import type { BaseAgent } from '../agent/agent';
import { type AgentDefinition, agentOf, classesOf } from '../agent/definition';
import { App, contextFrom, type Exports, optionsOf, reachedFrom, valuesIn } from '../app/app';
import { agentGroup, distinctTools, toolsIn, typeOf } from '../app/tools';
import type { StampedClass } from '../compiler/classes/extract';
import { dependenciesOf } from '../container/dependencies';
import { lineage } from '../core/marks';
import { nameOf } from '../core/stamp';
import type { Class } from '../core/types';
import { checkFields } from '../run/active-agent';
import { readArtifactTool } from '../run/built-in-tools';
import type { RunnerOptions } from '../run/options';
import { RunContext } from '../tool/context';
import type { ToolDefinition } from '../tool/definition';
import { directContext, withScope } from '../tool/direct';
import { unwrap } from '../tool/function-tool';
import { isToolSource } from '../tool/toolbox';
import { mistakesInApprovalRule, mistakesInGuardrails } from './check-rules';
import { missingToolsOfSkills } from './check-skills';
import type { Finding, Findings } from './findings';
import { computesInstructions } from './snapshot';
import { counted, describeError } from './terminal';

const OFFLINE = { offline: true };
const MAX_TOOL_TOKENS = 3_000;

/** Merges the exports of several files, so that each file's classes can use the providers of the others. */
export function mergeExports(loaded: ReadonlyMap<string, Exports>): Exports {
  const all = [...loaded].map(([file, exported]) => optionsOf(relative('.', file), exported));
  const merged = Object.assign({}, ...all) as RunnerOptions;
  const providers = merged.container ? undefined : all.flatMap((options) => options.providers ?? []);
  return { default: [...loaded.values()].flatMap(valuesIn), options: { ...merged, providers } };
}

/** The checks that need the app's files to be loaded. They call no tool, and build only agents that have no dependencies. */
export class AppCheck {
  readonly app: App;
  /** The file that exports each thing, or that first led to it. */
  private readonly files = new Map<unknown, string>();
  private readonly team = new Set<AgentDefinition>();

  constructor(
    private readonly loaded: ReadonlyMap<string, Exports>,
    merged: Exports,
    private readonly findings: Findings,
  ) {
    this.app = new App('the app', merged);
    for (const [file, exported] of loaded)
      for (const value of valuesIn(exported)) if (!this.files.has(value)) this.files.set(value, file);
    // An agent that only a NestJS module lists has no file that exports it.
    for (const agent of this.app.agents) if (!this.files.has(agent)) this.files.set(agent, [...loaded.keys()][0]!);
  }

  async run(): Promise<void> {
    const { app, files, team } = this;
    for (const type of app.agents) {
      await this.attempt(type, () => {
        for (const agent of reachedFrom(type)) {
          team.add(agent);
          if (!files.has(agent.type)) files.set(agent.type, files.get(type)!);
        }
      });
    }
    for (const agent of team) await this.checkAgent(agent);
    // A base class is never built itself, so its dependencies need not resolve.
    const bases = new Set(this.classes().flatMap((type) => lineage(type).slice(1)));
    for (const toolset of app.toolsets) {
      await this.attempt(toolset, async () => {
        for (const { declared } of await toolsIn(app, toolset, OFFLINE)) this.checkTool(toolset, declared);
      });
      if (typeof toolset === 'function' && !bases.has(toolset as Class))
        await this.checkProvider(toolset, toolset as Class);
    }
    for (const tool of app.tools) await this.attempt(tool, () => this.checkTool(tool, unwrap(tool).definition));
  }

  /** Warns of each declared agent or toolset that these checks could not reach. */
  checkReach(declared: readonly StampedClass[]): void {
    const provided = (this.app.runner.services.options.providers ?? []).flatMap((one) =>
      'useClass' in one ? one.useClass : [],
    );
    const exported = [...this.files.keys()].filter((value): value is Class => typeof value === 'function');
    const reached = new Set([...this.classes(), ...provided, ...exported].flatMap(lineage).map(nameOf));
    for (const { name, decorator, file, line } of declared) {
      if (reached.has(name) || (decorator !== 'Agent' && decorator !== 'Toolset')) continue;
      const message = `${name} is neither exported nor used by an exported agent, so it was not checked in full. Export it.`;
      this.findings.add({ severity: 'warning', file, line, message });
    }
  }

  /** What each `instructions()` method gives for the context of its agent's file, or else for the only one exported. */
  async instructions(): Promise<Map<AgentDefinition, string>> {
    const texts = new Map<AgentDefinition, string>();
    const contexts = new Set([...this.loaded.values()].flatMap(({ context }) => (context ? [context] : [])));
    const onlyContext = contexts.size === 1 ? [...contexts][0] : undefined;
    for (const agent of [...this.team].filter(computesInstructions)) {
      const { context = onlyContext } = this.loaded.get(this.files.get(agent.type)!)!;
      await this.attempt(agent.type, async () => {
        const { environment } = directContext(await contextFrom(context), { userId: 'local' });
        const ctx = new RunContext(environment, { agent: agent.name });
        const evaluate = async (build: (type: Class) => unknown): Promise<string> =>
          ((await build(agent.type)) as BaseAgent).instructions(ctx);
        texts.set(agent, await withScope(ctx, this.app.runner.services.injector, evaluate));
      });
    }
    return texts;
  }

  private classes(): Class[] {
    const used = [...this.team].flatMap(({ type, toolsets }) => [type, ...toolsets]);
    return [...used, ...this.app.toolsets].map(typeOf);
  }

  private async checkAgent(agent: AgentDefinition): Promise<void> {
    const { type, options, handoffs, delegates, hostedTools } = agent;
    await this.attempt(type, async () => {
      const { tools } = await agentGroup(this.app, agent, OFFLINE);
      for (const { toolset, declared } of tools) if (toolset) this.checkTool(type, declared);
      const names = tools.map(({ definition }) => definition.name);
      for (const finding of missingToolsOfSkills(agent, names)) this.findings.add(finding);
    });
    await this.attempt(type, () => dependenciesOf(type).length || checkFields(agent, new (type as new () => object)()));
    if (hostedTools.length)
      await this.attempt(type, () => this.app.runner.services.model(options.model).verify?.(hostedTools));
    await this.attempt(type, () => this.checkGuardrails(agent));
    for (const needed of classesOf(agent)) await this.checkProvider(type, needed);
    const targets = [...handoffs.filter(({ hidden }) => !hidden), ...delegates.filter((one) => !one.description)];
    for (const target of targets) {
      if (agentOf(target.agent).description) continue;
      const message = `${nameOf(target.agent)} has no description. Add a JSDoc comment that tells other agents when to use it.`;
      this.report('warning', target.agent, message);
    }
  }

  /** A tool source's tools are not known here, and a guardrail may be meant for one of them. */
  private async checkGuardrails(agent: AgentDefinition): Promise<void> {
    const toolsets = [...this.team].flatMap((member) => member.toolsets);
    if (!agent.guardrails.tool.length || toolsets.some(isToolSource)) return;
    const groups = await Promise.all([...this.team].map((member) => agentGroup(this.app, member, OFFLINE)));
    const tools = distinctTools(groups).map(({ declared }) => declared);
    // Any agent may be offered readArtifact during a run.
    for (const mistake of mistakesInGuardrails(agent, [...tools, readArtifactTool()]))
      this.report('error', agent.type, mistake);
  }

  private report(severity: Finding['severity'], subject: object, message: string): void {
    this.findings.locate(severity, message, this.files.get(subject)!);
  }

  private checkProvider(subject: object, needed: Class): Promise<void> {
    return this.attempt(subject, () => this.app.runner.services.injector.verify?.(needed));
  }

  private checkTool(subject: object, tool: ToolDefinition): void {
    this.checkSize(subject, tool);
    for (const mistake of mistakesInApprovalRule(tool)) this.report('error', subject, mistake);
    // The build step has already warned of the tools whose source it has read.
    if (tool.description || this.findings.isInSource(tool.origin.split('.')[0]!)) return;
    const message = `${tool.origin} has no description. Give it one that tells the model when to use it.`;
    this.findings.add({ severity: 'warning', file: this.files.get(subject)!, message });
  }

  private checkSize(subject: object, { origin, parameters }: ToolDefinition): void {
    const schema = JSON.stringify(parameters);
    if (schema.length <= MAX_TOOL_TOKENS) return;
    const tokens = (require('../inspector/tokenizer') as typeof import('../inspector/tokenizer')).tokensIn(schema);
    if (tokens <= MAX_TOOL_TOKENS) return;
    const message = `${origin} has a schema of ${counted(tokens, 'token')}, which every request with it pays for. Take only the fields that it needs, as with Pick.`;
    this.report('warning', subject, message);
  }

  private async attempt(subject: object, work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.findings.locate('error', describeError(error), this.files.get(subject)!, nameOf(typeOf(subject)));
    }
  }
}
