import { type Model, openai, type RunResult, type RunStream } from 'toolhand';
import { scriptedModel, type ScriptedReply } from 'toolhand/testing';

export const live = Boolean(process.env.OPENAI_API_KEY || process.env.OPENAI_BASE_URL);

export function announceModel(): void {
  console.log(
    live
      ? `Model: ${openai().name}`
      : "The model's replies are scripted; everything else is real. Set OPENAI_API_KEY or OPENAI_BASE_URL for a real model.",
  );
}

/** A real model if one is configured, and otherwise the sample's script. The first line of output says which. */
export function modelOr(script: ScriptedReply[]): Model {
  announceModel();
  return live ? openai() : scriptedModel(script);
}

/** With a real model, a prompt on the command line replaces the sample's own. */
export function promptsOr(...prompts: string[]): string[] {
  const given = process.argv.slice(2).join(' ');
  return live && given ? [given] : prompts;
}

/** Prints a run's messages, calls and results as they happen. */
export async function show<O>(stream: RunStream<O>): Promise<RunResult<O>> {
  let speaking = false;
  for await (const event of stream) {
    const indent = event.delegateCallId ? '    ' : '';
    if (speaking && event.type !== 'text_delta') console.log();
    if (event.type === 'text_delta') process.stdout.write((speaking ? '' : `${indent}${event.agent}: `) + event.delta);
    if (event.type === 'run_started') console.log(`\nUser: ${String(event.input.at(-1)?.content)}`);
    if (event.type === 'tool_started') console.log(`${indent}  > ${event.toolName} ${event.arguments}`);
    if (event.type === 'tool_finished') console.log(`${indent}  ${event.failure ? '!' : '<'} ${event.output}`);
    speaking = event.type === 'text_delta';
  }
  return stream.result;
}

/** Runs a sample, unless it was imported, as `toolhand dev` and the other commands do. */
export function main(sample: NodeJS.Module, work: () => Promise<void>): void {
  if (require.main !== sample) return;
  work().catch((error: Error) => {
    console.error(`${error.name}: ${error.message}`);
    process.exitCode = 1;
  });
}
