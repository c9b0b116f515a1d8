import { ToolError } from '../core/errors';
import type { Approval, WaitTerms } from '../core/events';
import { say } from '../core/prompts';
import { persistedFields } from '../state/persist';
import { type Approver, askApp, type Caller, toJsonText, type ToolHost } from '../tool-host';
import { approvalTerms } from '../tool/approval';
import type { RunContext, ToolContext } from '../tool/context';
import type { BoundTool, ToolDefinition } from '../tool/definition';
import { callDirectly } from '../tool/direct';
import { thrown } from '../tool/outcome';
import { callKey, StoredApproval, userApprovalOf } from './approvals';
import { resultOf } from './results';
import type { AiCallOptions } from './types';

const MAX_UNASKED = 1_000;

/** Makes the calls of one record of tools. */
export class CallRunner {
  /**
   * The calls of each group that must keep its order. `all` settles once they have ended, and `exclusive` once those that
   * may not overlap have.
   */
  private readonly groups = new WeakMap<object, { all: Promise<unknown>; exclusive: Promise<unknown> }>();
  /** The latest calls that Mastra was told need no approval. It runs them unasked, whatever the store holds for their id. */
  private readonly unasked = new Set<string>();

  constructor(
    private readonly host: ToolHost,
    private readonly caller: Caller,
    private readonly approve: Approver | undefined,
  ) {}

  async mustAskUser(definition: ToolDefinition, input: unknown, call: AiCallOptions): Promise<boolean> {
    // The AI SDK asks again after the user has approved, and version 6 denies the call unless it gets the same answer.
    if (userApprovalOf(call) !== undefined) return true;
    const mustAsk = await this.askRule(definition, input, call);
    if (call.toolCallId !== undefined) return mustAsk;

    // Only Mastra gives no call id here.
    const key = callKey([definition.name, input]);
    this.unasked.delete(key);
    if (!mustAsk) this.unasked.add(key);
    if (this.unasked.size > MAX_UNASKED) this.unasked.delete(this.unasked.values().next().value!);
    return mustAsk;
  }

  /**
   * Whether the call needs the user's approval. If it does and has an id, the request is saved. The user is not asked about
   * a call that cannot run, such as one with bad arguments. `execute` refuses it.
   */
  askRule(definition: ToolDefinition, input: unknown, call: AiCallOptions): Promise<boolean> {
    const ask = async (tool: BoundTool, ctx: ToolContext): Promise<boolean> => {
      const { shape, behaviour } = tool.definition;
      const decoded = await shape.decode(toJsonText(input ?? {}));
      if (!decoded.ok || (behaviour.enabled && !(await behaviour.enabled(ctx)))) return false;
      const terms = await approvalTerms(tool, decoded.value, ctx);
      if (!terms || terms.unseen || terms.from === 'app') return false;
      if (call.toolCallId !== undefined) await storedApprovalOf(definition, input, call, ctx).saveRequest(terms);
      return true;
    };
    const work = (): Promise<boolean> => this.withTool(definition, call, ask);
    return this.inOrder(definition, call.messages ?? this, work).catch((error: unknown) => {
      this.host.report(error, { toolName: definition.name });
      // The rule or the store has failed, so it is not known whether the call needs approval. Asking is the safe choice.
      return true;
    });
  }

  async execute(definition: ToolDefinition, input: unknown, call: AiCallOptions): Promise<unknown> {
    const isMastra = Boolean(call.suspend);
    const run = async (tool: BoundTool, ctx: ToolContext): Promise<unknown> => {
      const approvalId = userApprovalOf(call);
      // Mastra does not say whether its user was asked, so only the store can tell.
      const mayBeApproved = isMastra ? Boolean(definition.behaviour.needsApproval) : approvalId !== undefined;
      let terms: WaitTerms | undefined;
      const approve = async (request: Approval): Promise<boolean | 'cannot ask'> => {
        if (!mayBeApproved || request.from === 'app')
          return this.approve ? askApp(this.approve, request, ctx) : 'cannot ask';
        if (isMastra && this.unasked.has(callKey([definition.name, input]))) throw new ToolError(say.noValidApproval);
        terms = request;
        return true; // `onAdmitted` has the last word.
      };
      // The approval is used up whether or not the rule still asks for it, since the call itself may change what the rule says.
      const onAdmitted = async (): Promise<void> => {
        if (!mayBeApproved) return;
        const status = await storedApprovalOf(definition, input, call, ctx).use(approvalId, terms);
        if (status !== 'valid') throw new ToolError(status === 'used' ? say.approvalUsed : say.noValidApproval);
      };
      const outcome = await callDirectly(tool, toJsonText(input ?? {}), ctx, { whole: true, approve, onAdmitted });
      if (outcome.kind === 'failed') throw new ToolError(outcome.output);
      return resultOf(outcome, ctx);
    };
    try {
      // The AI SDK gives the calls of one reply the same array of messages. Mastra gives those of one run the same context.
      const group = isMastra ? call.requestContext : call.messages;
      return await this.inOrder(definition, group, () => this.withTool(definition, call, run));
    } catch (error) {
      if (error instanceof ToolError) throw error;
      // The AI SDK shows the model any error's message, and this one was not written for it.
      const { output, hidden } = thrown(error);
      this.host.report(error, { toolName: definition.name, reference: hidden!.reference });
      throw new ToolError(output);
    }
  }

  private withTool<T>(
    { name }: ToolDefinition,
    { abortSignal = new AbortController().signal }: AiCallOptions,
    work: (tool: BoundTool, ctx: ToolContext) => Promise<T>,
  ): Promise<T> {
    return this.host.serve(this.caller, abortSignal, async (ctx, toolbox) => work((await toolbox.find(name))!, ctx));
  }

  /** Both frameworks start all the calls of a reply at once. As in a run, only those that say so may overlap. */
  private inOrder<T>({ behaviour }: ToolDefinition, group: object | undefined, work: () => Promise<T>): Promise<T> {
    if (!group) return work();
    const { all, exclusive } = this.groups.get(group) ?? { all: Promise.resolve(), exclusive: Promise.resolve() };
    // A context that has `@Persist` fields can serve only one call at a time.
    const mayOverlap = (behaviour.readOnly || behaviour.concurrent) && !persistedFields(this.caller.context).length;
    const result = (mayOverlap ? exclusive : all).then(work);
    // A group can last as long as the process, so it keeps no results.
    const ended = Promise.allSettled([all, result]).then(() => {});
    this.groups.set(group, { all: ended, exclusive: mayOverlap ? exclusive : ended });
    return result;
  }
}

function storedApprovalOf(
  { name }: ToolDefinition,
  input: unknown,
  call: AiCallOptions,
  ctx: RunContext,
): StoredApproval {
  return new StoredApproval(ctx.environment.store!, callKey([ctx.userId, name, call.toolCallId, input]));
}
