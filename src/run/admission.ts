import type { EventBody } from '../core/events';
import { nodeCrypto } from '../core/ids';
import { say } from '../core/prompts';
import { nearest } from '../schema/nearest';
import { needsApproval, shownArguments } from '../tool/approval';
import { admit, type Admitted, type Outcome, thrown } from '../tool/call';
import type { ToolDefinition } from '../tool/definition';
import type { ActiveAgent } from './active-agent';
import type { Entry } from './catalog';
import { blockedBy, guardrailsOf } from './guard';
import type { Call } from '../log/conversation';

/** What is to become of a call. */
export type Admission =
  | ({ readonly kind: 'run'; readonly entry: Entry } & Admitted)
  | { readonly kind: 'ask'; readonly request: EventBody }
  | { readonly kind: 'refuse'; readonly outcome: Outcome };

const refuse = (output: string): Admission => ({ kind: 'refuse', outcome: { output, failure: 'model' } });

/** Puts a call through every check, in full each time: much can change between a pause and its resume. */
export async function examineCall(agent: ActiveAgent, call: Call): Promise<Admission> {
  const { cancellation } = agent.run;
  const entry = agent.catalog.find(call.call.name);
  const { readOnly, idempotent } = entry?.definition.behaviour ?? {};
  const interrupted: Admission = { kind: 'refuse', outcome: { output: say.interrupted, failure: 'tool' } };
  if (call.started && !readOnly && !idempotent && !entry?.delegate) return interrupted;
  try {
    const admission = await cancellation.race(check(agent, call, entry));
    // A call that started before a crash may have done its work, whatever keeps it from running again.
    return call.started && admission.kind === 'refuse' && !call.child ? interrupted : admission;
  } catch (error) {
    cancellation.throwIfAborted();
    return { kind: 'refuse', outcome: thrown(error) };
  }
}

async function check(
  { run, ctx, catalog, definition }: ActiveAgent,
  call: Call,
  entry: Entry | undefined,
): Promise<Admission> {
  const { callId, written, parsed, approval, decision } = call;
  const toolName = call.call.name;
  if (decision && !decision.approved) return refuse(say.rejected(decision.reason));
  if (entry && approval && approval.fingerprint !== fingerprintOf(entry.definition))
    return refuse(say.changedSinceApproval);

  call.parsed = undefined;
  const admitted = entry && (await admit(entry.definition, ctx, written, parsed));
  if (!admitted) return refuse(say.unknownTool(toolName, nearest(toolName, await catalog.callable(ctx))));
  if ('output' in admitted) return { kind: 'refuse', outcome: admitted };

  const guardrails = guardrailsOf('tool', run.setup.entry, definition);
  if (guardrails.length) {
    const subject = { callId, toolName, arguments: entry.definition.shape.view(admitted.args).arguments };
    const reason = await blockedBy<'tool'>(guardrails, subject, ctx);
    if (reason !== undefined) return refuse(say.blocked(reason));
  }
  const mayAsk = entry.definition.behaviour.needsApproval && !decision && !call.started;
  const view = mayAsk && entry.definition.shape.view(admitted.args);
  if (!view || !(await needsApproval(entry.definition, view, ctx))) {
    return { kind: 'run', entry, args: admitted.args, repaired: admitted.repaired };
  }
  const shown = shownArguments(view);
  const fingerprint = fingerprintOf(entry.definition);
  return { kind: 'ask', request: { type: 'approval_requested', callId, toolName, arguments: shown, fingerprint } };
}

function fingerprintOf({ parameters }: ToolDefinition): string {
  return nodeCrypto().createHash('sha256').update(JSON.stringify(parameters)).digest('base64url');
}
