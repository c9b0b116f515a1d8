import { ToolError } from '../core/errors';
import type { Approval, WaitTerms } from '../core/events';
import { say } from '../core/prompts';
import { persistedFields } from '../state/persist';
import { type Approver, askApp, type Caller, toJsonText, type ToolHost } from '../tool-host';
import { approvalTerms } from '../tool/approval';
import type { RunContext, ToolContext } from '../tool/context';
import type { BoundTool, ToolDefinition } from '../tool/definition';
import { callDirectly } from '../tool/direct';
import { hide } from '../tool/outcome';
import { hasConditions, StoredApproval, userApprovalOf } from './approvals';
import { resultOf } from './results';
import type { AiCallOptions } from './types';

/** Makes the calls of one record of tools. */
export class CallRunner {
  /**
   * The calls of each step of the AI SDK's loop, which all get the same array of messages. `all` settles once they have
   * ended, and `exclusive` once those that may not overlap have.
   */
  private readonly steps = new WeakMap<object, { all: Promise<unknown>; exclusive: Promise<unknown> }>();

  constructor(
    private readonly host: ToolHost,
    private readonly caller: Caller,
    private readonly approve: Approver | undefined,
  ) {}

  async mustAskUser(definition: ToolDefinition, input: unknown, call: AiCallOptions): Promise<boolean> {
    // The AI SDK asks again after the user has approved, and version 6 denies the call unless it gets the same answer.
    if (userApprovalOf(call) !== undefined) return true;
    return this.askRule(definition, input, call, async (stored, terms) => {
      // Mastra gives no call id here. Its terms are saved in `beforeMastraAsks`.
      if (call.toolCallId !== undefined && hasConditions(terms)) await stored.saveTerms(terms);
    });
  }

  /** Mastra does not tell a tool that its call was approved, so the saved terms are also the proof that it asked. */
  async beforeMastraAsks(definition: ToolDefinition, input: unknown, call: AiCallOptions): Promise<void> {
    await this.askRule(definition, input, call, (stored, terms) => stored.saveTerms(terms));
  }

  async execute(definition: ToolDefinition, input: unknown, call: AiCallOptions): Promise<unknown> {
    const run = async (tool: BoundTool, ctx: ToolContext): Promise<unknown> => {
      const approvalId = userApprovalOf(call);
      const stored = (): StoredApproval => storedApprovalOf(definition, input, call, ctx);
      const approve = async (request: Approval): Promise<boolean | 'cannot ask'> => {
        if (call.suspend && request.from !== 'app') {
          if (await stored().takeTerms(request)) return true;
          throw new ToolError(say.noValidApproval);
        }
        if (approvalId === undefined || request.from === 'app')
          return this.approve ? askApp(this.approve, request, ctx) : 'cannot ask';
        const status = await stored().statusOf(approvalId, request);
        if (status === 'valid') return true;
        if (status === 'lapsed') await stored().use(approvalId, true);
        throw new ToolError(status === 'used' ? say.approvalUsed : say.lapsed);
      };
      // The approval is used up whether or not the rule still asks for it, since the call itself may change what the rule says.
      const onAdmitted = async (): Promise<void> => {
        if (approvalId !== undefined && !(await stored().use(approvalId))) throw new ToolError(say.approvalUsed);
      };
      const outcome = await callDirectly(tool, toJsonText(input ?? {}), ctx, { whole: true, approve, onAdmitted });
      if (outcome.kind === 'failed') throw new ToolError(outcome.output);
      return resultOf(outcome, ctx);
    };
    try {
      return await this.inOrder(definition, call, () => this.withTool(definition, call, run));
    } catch (error) {
      if (error instanceof ToolError) throw error;
      // The AI SDK shows the model any error's message, and this one was not written for it.
      const { output, hidden } = hide(error, 'exception', say.crashed);
      this.host.report(error, { toolName: definition.name, reference: hidden!.reference });
      throw new ToolError(output);
    }
  }

  /**
   * Whether the call needs the user's approval. If it does, `save` gets the terms. The user is not asked about a call that
   * cannot run, such as one with bad arguments. `execute` refuses it.
   */
  private askRule(
    definition: ToolDefinition,
    input: unknown,
    call: AiCallOptions,
    save: (stored: StoredApproval, terms: WaitTerms) => Promise<void>,
  ): Promise<boolean> {
    const ask = async (tool: BoundTool, ctx: ToolContext): Promise<boolean> => {
      const { shape, behaviour } = tool.definition;
      const decoded = await shape.decode(toJsonText(input ?? {}));
      if (!decoded.ok || (behaviour.enabled && !(await behaviour.enabled(ctx)))) return false;
      const terms = await approvalTerms(tool, decoded.value, ctx);
      if (!terms || terms.unseen || terms.from === 'app') return false;
      await save(storedApprovalOf(definition, input, call, ctx), terms);
      return true;
    };
    return this.inOrder(definition, call, () => this.withTool(definition, call, ask)).catch((error: unknown) => {
      this.host.report(error, { toolName: definition.name });
      // The rule or the store has failed, so it is not known whether the call needs approval. Asking is the safe choice.
      return true;
    });
  }

  private withTool<T>(
    { name }: ToolDefinition,
    { abortSignal = new AbortController().signal }: AiCallOptions,
    work: (tool: BoundTool, ctx: ToolContext) => Promise<T>,
  ): Promise<T> {
    return this.host.serve(this.caller, abortSignal, async (ctx, toolbox) => work((await toolbox.find(name))!, ctx));
  }

  /** The AI SDK starts all the calls of a reply at once. As in a run, only those that say so may overlap. */
  private inOrder<T>({ behaviour }: ToolDefinition, { messages }: AiCallOptions, work: () => Promise<T>): Promise<T> {
    if (!messages) return work();
    const { all, exclusive } = this.steps.get(messages) ?? { all: Promise.resolve(), exclusive: Promise.resolve() };
    // A context that has `@Persist` fields can serve only one call at a time.
    const mayOverlap = (behaviour.readOnly || behaviour.concurrent) && !persistedFields(this.caller.context).length;
    const result = (mayOverlap ? exclusive : all).then(work);
    const ended = Promise.allSettled([all, result]);
    this.steps.set(messages, { all: ended, exclusive: mayOverlap ? exclusive : ended });
    return result;
  }
}

function storedApprovalOf(
  { name }: ToolDefinition,
  input: unknown,
  { toolCallId }: AiCallOptions,
  ctx: RunContext,
): StoredApproval {
  return new StoredApproval(ctx.environment.store!, [ctx.userId, name, toolCallId, input]);
}
