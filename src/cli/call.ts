import { text } from 'node:stream/consumers';
import { callInApp } from '../app/direct-call';
import { findTool, toolGroupsOf } from '../app/tools';
import { type Approval, causeOf } from '../core/events';
import { DIRECT_BLAME } from '../inspector/blame';
import { type AppFlags, attachments, withApp } from './open-app';
import { Prompt } from './prompt';
import { describeError, INTERRUPTED, interruption, print, printJson, remark } from './terminal';

interface CallFlags extends AppFlags {
  readonly approve?: boolean;
  readonly attach?: readonly string[];
  readonly json?: boolean;
}

export function call(file: string, name: string, json: string, flags: CallFlags): Promise<number> {
  return withApp(file, flags, async (app) => {
    const tool = findTool(await toolGroupsOf(app), name);
    const toolName = tool.definition.name;
    const args = json === '-' ? await text(process.stdin) : json;
    const controller = new AbortController();
    const { signal } = controller;
    void interruption().then(() => controller.abort());
    const canAsk = process.stdin.isTTY && process.stderr.isTTY && json !== '-';
    const approve = flags.approve ? () => true : canAsk ? (request: Approval) => ask(request, signal) : undefined;

    const progress = (data: unknown): void => remark(['dim', `… ${JSON.stringify(data)}`]);
    const options = { progress, approve, signal, files: attachments(flags.attach) };
    const outcome = await callInApp(app, tool, args, options);
    const { output, overflow } = outcome;
    const { reason, hidden } = outcome.kind === 'failed' ? outcome : {};
    const failure = reason && causeOf(reason);
    if (flags.json) printJson({ output, failure, reason, error: hidden && describeError(hidden.error) });
    else print(output);

    if (overflow) remark(['dim', 'The result is cut here as it would be for a model.']);
    if (reason === 'needs_approval') remark('Pass --approve to approve it.');
    else if (reason === 'unknown_tool') remark(`${toolName} is not enabled for this context.`);
    else if (reason) remark(['red', `failed (${DIRECT_BLAME[reason].label}): `], DIRECT_BLAME[reason].text);
    if (hidden?.error instanceof TypeError && !app.hasContext)
      remark(['dim', `If the tool needs a context, export one as "context" from ${file}.`]);
    return signal.aborted ? INTERRUPTED : failure ? 1 : 0;
  });
}

async function ask({ toolName, arguments: args, details }: Approval, signal: AbortSignal): Promise<boolean> {
  remark(['yellow', `${toolName} needs approval for `], JSON.stringify(args));
  if (details !== undefined) remark(JSON.stringify(details));
  const prompt = new Prompt();
  const decision = await prompt.decision(toolName, signal);
  prompt.close();
  return decision?.approved ?? false;
}
