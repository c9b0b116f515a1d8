import type {
  CallToolRequestParams,
  CallToolResult,
  ClientCapabilities,
  InputRequiredResult,
  Server,
  ServerContext,
} from '@modelcontextprotocol/server';
import type { Approval } from '../../core/events';
import { say } from '../../core/prompts';
import { jsonSchemaShape } from '../../schema/foreign-shape';
import { describeProblem } from '../../schema/shape';
import type { RunContext } from '../../tool/context';
import type { BoundTool } from '../../tool/definition';
import { callDirectly } from '../../tool/direct';
import { failed, type Finished, returned } from '../../tool/outcome';
import { askApp, toJsonText } from '../../tool-host';
import type { Elicitations, Subject } from './elicitations';
import { APPROVAL_FORM, approvalMessage, formFor, questionMessage } from './forms';
import type { McpServerOptions } from './options';
import { sayOfMcp } from '../prompts';
import { serverSdk } from '../sdk';
import { contentOf, describe, progressTo, withStructuredContent } from './wire';

/** One `tools/call` request, and what is needed to answer it. */
export interface ServedCall {
  readonly server: Server;
  readonly exchange: ServerContext;
  readonly params: CallToolRequestParams;
  readonly tool: BoundTool;
  readonly ctx: RunContext;
  readonly elicitations: Elicitations;
  readonly approve: McpServerOptions['approve'];
}

/** Gives `undefined` for a tool that is not enabled. */
export async function serveCall(call: ServedCall): Promise<CallToolResult | InputRequiredResult | undefined> {
  const { server, exchange, params, tool, ctx } = call;
  const written = toJsonText(params.arguments ?? {});
  const outcome = (exchange.mcpReq.inputResponses && (await answerTo(call, written))) || (await run(call, written));
  if ('resultType' in outcome) return outcome;
  if (outcome.kind === 'failed' && outcome.reason === 'unknown_tool') return undefined;

  const { outputSchema } = describe(tool.definition);
  const sent =
    outputSchema && outcome.kind === 'returned' ? await withStructuredContent(tool.definition, outcome) : outcome;
  const result: CallToolResult = { content: [{ type: 'text', text: sent.output }] };
  if (sent.kind === 'failed') {
    if (sent !== outcome) {
      const { error, reference } = sent.hidden!;
      ctx.environment.report(error, { toolName: params.name, reference });
    }
    return { ...result, isError: true };
  }
  const { media = [], artifacts = [] } = sent;
  for (const { name, version } of media) result.content.push(contentOf((await ctx.artifacts.load(name, version))!));
  // There is no session, so the artifacts that the call saved would be lost if they were not sent now.
  for (const name of new Set(artifacts)) {
    if (/^(user|temp):/.test(name) || media.some((one) => one.name === name)) continue;
    result.content.push(contentOf((await ctx.artifacts.load(name))!));
  }
  if (!('structuredContent' in sent)) return result;
  return server.projectCallToolResult({ ...result, structuredContent: sent.structuredContent }, outputSchema);
}

async function run(call: ServedCall, written: string): Promise<Finished | InputRequiredResult> {
  const { exchange, tool, ctx, elicitations, approve: decide } = call;
  const takesQuestions = canElicit(call) && 'user';
  let request: InputRequiredResult | undefined;
  const approve = async (approval: Approval): Promise<boolean | 'cannot ask'> => {
    if (decide) return askApp(decide, approval, ctx);
    const { toolName, from, details, expiresAt } = approval;
    if (from === 'app') return 'cannot ask';
    const json = JSON.stringify(approval.arguments);
    // An answer counts only for the details that were shown with the form.
    const shown = details === undefined ? json : `${json}\n${JSON.stringify(details)}`;
    const subject = subjectOf(call, 'approval', shown);
    const filled = await elicitations.take(subject, exchange);
    if (filled !== undefined) return filled && filled.approve === true;
    // Refusing ends this call. The client gets the form instead, and repeats the call with the answer.
    request = await elicitations.ask(subject, approvalMessage(toolName, shown), APPROVAL_FORM, expiresAt);
    return false;
  };
  const outcome = await callDirectly(tool, written, ctx, {
    whole: true,
    takesQuestions,
    approve: decide || takesQuestions ? approve : undefined,
    progress: progressTo(exchange),
  });
  if (outcome.kind !== 'waiting') return request ?? outcome;
  const { question } = outcome;
  const { form } = formFor(question.schema);
  return elicitations.ask(subjectOf(call, 'question', written), questionMessage(question), form, question.expiresAt);
}

/** If the request answers a question, that answer is the result. The method is not run a second time. */
async function answerTo(call: ServedCall, written: string): Promise<Finished | InputRequiredResult | undefined> {
  const { exchange, tool, elicitations } = call;
  if (!exchange.mcpReq.inputResponses!.question) return undefined;
  const subject = subjectOf(call, 'question', written);
  const filled = await elicitations.take(subject, exchange);
  if (!filled) return failed('rejected', filled === false ? say.dismissed() : sayOfMcp.lateAnswer);
  const shape = tool.definition.answer?.() ?? jsonSchemaShape({});
  const { form, answerIn } = formFor(shape.schema);
  const answer = answerIn(filled);
  const decoded = answer === undefined ? undefined : await shape.decode(toJsonText(answer));
  if (decoded?.ok) return returned(decoded.value);
  const problems = decoded?.problems.map(describeProblem) ?? [];
  // A form's id begins with its deadline, and the second try keeps that deadline.
  const expiresAt = parseInt(exchange.mcpReq.requestState<string>()!);
  return elicitations.ask(subject, ['That answer does not fit.', ...problems].join('\n'), form, expiresAt);
}

function subjectOf({ ctx: { tenantId, userId }, params }: ServedCall, kind: Subject['kind'], args: string): Subject {
  return { kind, tenantId, userId, toolName: params.name, arguments: args };
}

function canElicit({ server, exchange }: ServedCall): boolean {
  const envelope = exchange.mcpReq.envelope as Record<string, ClientCapabilities | undefined> | undefined;
  const offer = (envelope?.[serverSdk().CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities())?.elicitation;
  // A client that declares elicitation and names no mode supports forms.
  return offer !== undefined && (offer.form !== undefined || offer.url === undefined);
}
