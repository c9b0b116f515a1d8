import { type AgentDefinition, speakersOf } from '../agent/definition';
import { type App, reachedFrom } from '../app/app';
import { agentGroup, distinctTools, type ListedTool, typeOf } from '../app/tools';
import type { Alternatives, SentTypes } from '../compiler/sent-types';
import { lineage } from '../core/marks';
import type { ToolStamp } from '../core/metadata';
import { nameOf, stampOf } from '../core/stamp';
import type { JsonSchema } from '../core/types';
import type { ChatHandler } from '../http/handler';
import { type Reveal, revealOf } from '../http/options';
import { type Member, objectText, type TypePrinter, typeName, unionText } from '../inspector/type-text';
import { readArtifactTool } from '../run/built-in-tools';
import { withdrawTool } from '../run/withdraw-tool';
import { shapeOf } from '../schema/type-shape';
import { persistedFields } from '../state/persist';

/* The types of what one chat handler sends to `useChat`. `http/view.ts` is what sends it. */

const NOTHING = objectText([]);
/** The last four come only from `useAgentChat`. */
const STATUSES = ['done', 'paused', 'stopped', 'failed', 'streaming', 'queued', 'sending', 'unsent'];
const METADATA = objectText([
  { name: 'status', type: unionText(STATUSES.map((status) => JSON.stringify(status))) },
  { name: 'code', type: 'string', isOptional: true, description: 'Why the run failed.' },
]);
const OTHERS_DECISION = '{ status: "waiting" | "approved" | "rejected" | "lapsed" }';
/** Finds, in a stamp's JSON, a type that the method gets in another form than the model sent it. */
const CONVERTED = /"kind":"(?:schema|value|bigint)"/;
const DECLARED = ['Message', 'Metadata', 'Data', 'Tools'];

/** The names that `ChatTypes` exports for a handler. */
export function exportedNames(prefix: string): string[] {
  return DECLARED.map((suffix) => prefix + suffix);
}

export class ChatTypes {
  private readonly reveal: Reveal;
  private readonly team: readonly AgentDefinition[];

  /** @param prefix Begins the name of each type. */
  constructor(
    private readonly prefix: string,
    handler: ChatHandler,
    private readonly printer: TypePrinter,
    private readonly sent: SentTypes,
  ) {
    this.reveal = revealOf(handler.options);
    this.team = reachedFrom(handler.agent);
  }

  async declarations(app: App): Promise<string[]> {
    const groups = await Promise.all(this.team.map((agent) => agentGroup(app, agent, { offline: true })));
    const builtIn = [readArtifactTool(), withdrawTool()].map((tool) => ({ definition: tool, declared: tool }));
    const tools = distinctTools([...groups, { tools: builtIn }]);
    const [message, metadata, data, toolTypes] = exportedNames(this.prefix);
    return [
      `export type ${message} = UIMessage<${metadata}, ${data}, ${toolTypes}>;`,
      `export type ${metadata} = ${METADATA};`,
      `export type ${data} = ${objectText(this.dataParts(tools))};`,
      `export type ${toolTypes} = ${objectText(this.toolParts(tools))};`,
    ];
  }

  /** Two agents of a team may each have a tool of the same name. */
  private toolParts(tools: readonly ListedTool[]): Member[] {
    const hosted = this.team.flatMap(({ hostedTools }) => hostedTools.map((tool) => tool.hosted.type));
    // A revealed name that no toolset declares belongs to a tool that is known only at run time, as an MCP server's are.
    const revealed = this.reveal.tools === true ? [] : (this.reveal.tools ?? []);
    const names = new Set([...tools.map(({ definition }) => definition.name), ...hosted, ...revealed]);
    return [...names].sort().map((name) => {
      const same = tools.filter(({ definition }) => definition.name === name);
      const union = (typesOf: (tool: ListedTool) => string[]): string =>
        unionText(same.length ? same.flatMap(typesOf) : ['unknown']);
      const members = [
        { name: 'input', type: union((tool) => this.inputOf(tool)) },
        { name: 'output', type: union((tool) => this.outputOf(tool)) },
      ];
      return { name, type: objectText(members) };
    });
  }

  private isRevealed({ definition }: ListedTool): boolean {
    const { tools = [] } = this.reveal;
    return tools === true || tools.includes(definition.name);
  }

  /** A user who must approve or answer a call sees its arguments, even if the tool is not revealed. */
  private inputOf(tool: ListedTool): string[] {
    const { parameters, behaviour, answer, name } = tool.declared;
    const mayWait = !!behaviour.needsApproval || !!answer;
    if (!mayWait && !this.isRevealed(tool)) return [NOTHING];
    const types = [this.print(parameters, name), ...(mayWait ? this.convertedInputOf(tool) : [])];
    return this.isRevealed(tool) ? types : types.map((type) => `Partial<${type}>`);
  }

  /** A call that waits shows its arguments as the method gets them, which differs where a schema or class converts. */
  private convertedInputOf(tool: ListedTool): string[] {
    const method = methodOf(tool);
    if (!method || !CONVERTED.test(JSON.stringify([method.stamp.parameters, method.stamp.definitions]))) return [];
    const members = method.stamp.parameters.flatMap((field, index) => {
      if (!field) return [];
      const type = this.printAll(this.sent.parameter(method.className, method.name, index), tool.declared.name);
      return { name: field.name, type: unionText(type), isOptional: field.optional };
    });
    const isWhole = members.length === 1 && !Object.hasOwn(tool.declared.parameters.properties ?? {}, members[0]!.name);
    return [isWhole ? members[0]!.type : objectText(members)];
  }

  private outputOf(tool: ListedTool): string[] {
    const { returns, answer, name } = tool.declared;
    if (!this.isRevealed(tool) && !answer) return ['null'];
    // A user always gets back the answer that they gave.
    if (!this.isRevealed(tool)) return [this.print(answer!().schema, name), 'null'];
    if (!returns) return ['unknown'];
    const { schema } = returns();
    const type = this.print(schema, name);
    return [...(type === 'never' ? [] : [type]), ...(schema.optional ? ['null'] : [])];
  }

  private dataParts(tools: readonly ListedTool[]): Member[] {
    const questions = tools.flatMap((tool) => this.questionOf(tool));
    const parts: Record<string, string[]> = {
      // A function tool can ask too, though nothing declares that it does.
      question: questions.length ? questions : ['unknown'],
      approval: [OTHERS_DECISION],
      'approval-details': tools.flatMap((tool) => this.approvalOf(tool)),
      progress: this.reveal.tools ? ['unknown'] : [],
      state: this.reveal.state?.length ? [objectText(this.reveal.state.map((key) => this.stateMember(key)))] : [],
      answer: speakersOf(this.team[0]!).flatMap((agent) => this.answerOf(agent)),
    };
    return Object.entries(parts).flatMap(([name, types]) => (types.length ? { name, type: unionText(types) } : []));
  }

  private questionOf(tool: ListedTool): string[] {
    const method = methodOf(tool);
    const { answer, name } = tool.declared;
    if (!answer) return [];
    return method ? this.printAll(this.sent.questionDetails(method.className, method.name), name) : ['unknown'];
  }

  private approvalOf(tool: ListedTool): string[] {
    const { behaviour, name } = tool.declared;
    const rule = behaviour.needsApproval;
    if (!rule || rule === true) return [];
    const method = methodOf(tool);
    const ruleMethod = typeof rule === 'string' ? rule : undefined;
    const details = method
      ? this.printAll(this.sent.approvalDetails(method.className, method.name, ruleMethod), name)
      : ['unknown'];
    const members = [
      { name: 'toolName', type: JSON.stringify(name) },
      { name: 'details', type: unionText(details) },
    ];
    return details.length ? [objectText(members)] : [];
  }

  /** Absent until a value has been stored. A key that no `@Persist` field has can hold anything. */
  private stateMember(name: string): Member {
    const context = this.team[0]!.contextClass;
    const field = persistedFields({}, context).find((one) => one.name === name || one.key === name);
    const types = field ? this.printAll(this.sent.field(nameOf(context!), field.name), name) : ['unknown'];
    return { name, type: unionText(types), isOptional: true };
  }

  private answerOf({ output }: AgentDefinition): string[] {
    if (!output) return [];
    const { schema } = output.request;
    const answer = output.wrapped ? (schema.properties as { value: JsonSchema }).value : schema;
    return [this.print(answer, 'answer', schema)];
  }

  private print(schema: JsonSchema, hint: string, root = schema): string {
    return this.printer.print(schema, this.prefix + typeName(hint), root);
  }

  private printAll(trees: Alternatives, hint: string): string[] {
    return trees.map((tree) => this.print(shapeOf(tree).schema, hint));
  }
}

/** The method behind a tool, if it is one of a toolset class. */
function methodOf(tool: ListedTool): { className: string; name: string; stamp: ToolStamp } | undefined {
  const { declared, toolset } = tool;
  const [, className, name] = /^([^\s.]+)\.(.+)$/.exec(declared.origin) ?? [];
  if (!toolset || !className || !name) return undefined;
  const stamp = lineage(typeOf(toolset))
    .map((type) => stampOf(type)?.tools?.[name])
    .find(Boolean);
  return stamp && { className, name, stamp };
}
